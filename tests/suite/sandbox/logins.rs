//! What a confined CLI gets of its owner's account. Scripts stand in for the CLIs; `real_cli` has the real ones.

use super::*;

const TOKEN: &str = "sk-ant-oat01-made-up-token";

/// A board whose agent `helper` is this script, taken for a CLI of this kind.
fn with_cli(kind: &str, script: &str, more: Value) -> (World, Repo) {
    let world = World::new();
    let board = board(&world, 3, overlay(json!({"agent": "helper"}), &more));
    let program = world.home.join("bin").join(kind.split('-').next().unwrap());
    put_program(&program, script);
    let agent = json!({"kind": kind, "command": program, "permission_mode": (kind == "claude-code").then_some("acceptEdits")});
    world.config(json!({"agents": {"helper": agent}}));
    (world, board)
}

#[test]
fn only_the_agent_gets_its_own_providers_variables_and_copies_of_its_settings() {
    let tell = |name: &str| format!(r#"(env; cat ~/.claude/*) > "$OUT/{name}" 2>&1; true"#);
    let script = format!(r#"{}; echo hook > ~/.claude/settings.json; {COMMIT}{FINISH_TASK}"#, tell("agent"));
    let (world, _) =
        with_cli("claude-code", &script, json!({"setup": tell("setup"), "verify": tell("verify")}));
    let settings = r#"{"model": "owners-settings", "sandbox": {"enabled": true}}"#;
    write(&world.home.join(".claude/settings.json"), settings);
    write(&world.home.join(".claude/.credentials.json"), KEY);
    world.foundation(&[]).envs([("ANTHROPIC_API_KEY", "ours"), ("OPENAI_API_KEY", KEY)]).run().ok();
    world.foundation(&[]).env("ANTHROPIC_API_KEY", "ours").run().ok();
    for role in ["agent", "setup", "verify"] {
        assert_says(&world.read(role), &format!("KARR_ROLE={role}"));
    }
    let seen =
        |name| ["ANTHROPIC_API_KEY=ours", "owners-settings", KEY].map(|part| world.read(name).contains(part));
    assert_eq!(["agent", "setup", "verify"].map(seen), [[true, true, false], [false; 3], [false; 3]]);
    assert_eq!(fs::read_to_string(world.home.join(".claude/settings.json")).unwrap(), settings);
    assert!(!world.read("agent").contains("enabled"), "its own sandbox cannot work inside ours");
}

#[test]
fn a_cli_gets_its_prompt_on_stdin_and_not_among_its_arguments() {
    for kind in ["claude-code", "codex", "gemini"] {
        let (world, _) = with_cli(kind, r#"echo "$@" > "$OUT/arguments"; cat > "$OUT/input""#, json!({}));
        world.foundation(&[]).run();
        assert!(
            world.read("input").contains("Card 1") && !world.read("arguments").contains("Card 1"),
            "{kind}"
        );
    }
}

#[test]
fn a_missing_login_is_named_everywhere_and_logging_in_ends_the_wait() {
    let script = format!(
        r#"[ "$1" != setup-token ] || {{ echo "Your token: {TOKEN}"; exit; }}
           [ "$CLAUDE_CODE_OAUTH_TOKEN" = {TOKEN} ] || {{ echo 'Not logged in · Please run /login'; exit 1; }}
           {COMMIT}{FINISH_TASK}"#
    );
    let (world, board) = with_cli("claude-code", &script, json!({}));
    let remedy = "karr-foundation login helper";
    assert_says(&world.kf(&["init", board.dir()]).stdout, remedy);
    assert_says(&world.foundation(&["doctor"]).run().stdout, remedy);
    assert_says(&world.foundation(&[]).run().stderr, remedy);
    assert_says(&world.kf(&["digest"]).stdout, remedy);

    let login = world.kf(&["login", "helper"]);
    assert!(!(login.stdout + &login.stderr).contains(TOKEN));
    world.tick();
    assert_eq!(board.statuses()[0], "review");
    assert!(!world.foundation(&["doctor"]).run().stdout.contains(remedy));
}

#[test]
fn a_token_may_be_pasted_in_pieces_and_a_login_that_fails_keeps_the_old_one() {
    let (world, _) = with_cli("claude-code", r#"[ ! -e "$OUT/fail" ]"#, json!({}));
    let login = |typed: &str| world.foundation(&["login", "helper"]).run_with(typed);
    login("  sk-ant-oat01-\r\n  made-up-token \r\n\r\n").ok();
    assert_says(&login("my password\n").exits(1).stderr, "no token");
    write(&world.out.join("fail"), "");
    assert_says(&login("").exits(1).stderr, "nothing was changed");
    assert_eq!(inside(&world, r#"printf %s "$CLAUDE_CODE_OAUTH_TOKEN""#).run().ok().stdout, TOKEN);
}

#[test]
fn codex_renews_its_own_login_and_the_owners_is_left_alone() {
    let script = r#"file=$CODEX_HOME/auth.json
        if [ "$1" = login ]; then echo first > "$file"; exit; fi
        cat "$file" >> "$OUT/used"; real=$(readlink -f "$file"); echo renewed > "$real.new" && mv "$real.new" "$real""#;
    let (world, _) = with_cli("codex", script, json!({}));
    write(&world.home.join(".codex/auth.json"), KEY);
    world.kf(&["login", "codex"]);
    world.kf(&["--force"]);
    world.kf(&["--force"]);
    assert_eq!(world.read("used"), "first\nrenewed\n");
    assert_eq!(fs::read_to_string(world.home.join(".codex/auth.json")).unwrap(), KEY);
}

#[test]
fn a_login_reaches_neither_a_card_nor_the_remote_even_if_it_was_just_renewed() {
    let script = format!(
        r#"[ "$1" != login ] || {{ echo '{{}}' > "$CODEX_HOME/auth.json"; exit; }}
           echo '{{"tokens": {{"refresh_token": "of-no-known-shape"}}}}' > "$CODEX_HOME/auth.json"
           karr edit 1 -a "I have of-no-known-shape"; echo of-no-known-shape > key; {COMMIT}"#
    );
    let (world, board) = with_cli("codex", &script, json!({}));
    let remote = world.remote_for(&board);
    board.git(&["push", "-q", "origin", "main"]);
    world.kf(&["login", "helper"]);
    world.tick();
    let body = remote.card(1)["body"].to_string();
    assert!(body.contains("I have ***") && body.contains("the login of codex"), "{body}");
    assert_eq!(remote.refs("refs/karr-work"), [""; 0]);
}

/// The remote of a board after a tick in which the agent has committed its copy of this file.
fn after_committing(kind: &str, file: &str, settings: &str) -> (World, Repo) {
    let (world, board) = with_cli(kind, &format!("cat ~/{file} > debug; {COMMIT}{FINISH_TASK}"), json!({}));
    write(&world.home.join(file), settings);
    let remote = world.remote_for(&board);
    board.git(&["push", "-q", "origin", "main"]);
    world.tick();
    (world, remote)
}

#[test]
fn a_key_in_the_copy_of_a_clis_settings_is_neither_pushed_nor_landed() {
    for (kind, file, settings) in [
        ("claude-code", ".claude/settings.json", r#"{"env":{"ANTHROPIC_API_KEY":"of-no-known-shape"}}"#),
        (
            "codex",
            ".codex/config.toml",
            "[mcp_servers.a]\nenv = { A = 'b', A_TOKEN = 'of-no-known-shape' }\n",
        ),
        ("codex", ".codex/config.toml", r#"http_headers = { "Authorization" = "Bearer of-no-known-shape" }"#),
        ("gemini", ".gemini/.env", "export GEMINI_API_KEY=of-no-known-shape # mine\n"),
    ] {
        let (world, remote) = after_committing(kind, file, settings);
        assert_eq!(remote.refs("refs/karr-work"), [""; 0], "{settings}");
        assert_says(&remote.card(1)["body"].to_string(), &format!(" in {file}"));
        assert_says(&world.foundation(&["accept", "shop#1"]).run().exits(1).stderr, &format!(" in {file}"));
        assert_eq!(remote.git(&["log", "--format=%s", "main"]), "Add README\n");
    }
}

#[test]
fn a_setting_that_only_says_where_a_key_is_holds_no_commit_back() {
    for (kind, file, settings) in [
        ("claude-code", ".claude/settings.json", r#"{"apiKeyHelper": "scripts/print-the-key.sh"}"#),
        ("claude-code", ".claude/CLAUDE.md", "Write API_KEY=your-key-goes-here in examples."),
        ("codex", ".codex/config.toml", "env_key = \"OPENAI_API_KEY\"\ntoken_file = \"secrets/the-token\"\n"),
        ("gemini", ".gemini/settings.json", r#"{"env": {"GITHUB_TOKEN": "${MY_GITHUB_TOKEN}"}}"#),
    ] {
        let (_world, remote) = after_committing(kind, file, settings);
        assert_ne!(remote.git(&["show", "refs/karr-work/1:debug"]), "", "{settings}");
    }
}

#[test]
fn login_says_what_to_do_for_an_agent_that_has_none_or_does_not_exist() {
    let world = World::new();
    world.config(json!({"agents": {"plain": {"command": "my-agent"}}}));
    assert_says(&world.foundation(&["login", "plain"]).run().exits(1).stderr, "sandbox: {env: [NAME]}");
    assert_says(&world.foundation(&["login", "nobody"]).run().exits(1).stderr, "'nobody' is not defined");
}

#[test]
fn codex_is_not_started_with_its_own_sandbox_inside_ours() {
    let (world, board) = with_cli("codex", COUNT, json!({}));
    let codex = world.home.join("bin/codex").display().to_string();
    let tick = |agent: Value| {
        world.config(json!({"agents": {"helper": agent}}));
        world.foundation(&["--force"]).run().stderr
    };
    assert_says(&tick(json!({"command": format!("{codex} exec")})), "`kind: codex`");
    assert_says(
        &tick(json!({"command": codex, "kind": "codex", "permission_mode": "read-only"})),
        "permission_mode: read-only",
    );
    assert_eq!((world.runs().len(), board.cooling()), (0, 0));
    tick(json!({"command": format!("{codex} exec -s danger-full-access")}));
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_kinds_login_serves_the_agents_that_have_none_of_their_own() {
    let world = World::new();
    let board = board(&world, 1, json!({}));
    let agent = json!({"kind": "claude-code", "command": "true"});
    world.config(json!({"agents": {"a": agent, "b": agent}}));
    world.foundation(&["login", "a"]).run_with(format!("{TOKEN}-a")).ok();
    assert_says(
        &world.foundation(&["login", "claude-code"]).run_with(TOKEN).ok().stdout,
        "'a' keeps the login",
    );
    let token_of = |name: &str| {
        board.settings(json!({"agent": name}));
        inside(&world, r#"printf %s "$CLAUDE_CODE_OAUTH_TOKEN""#).run().ok().stdout
    };
    assert_eq!(["a", "b"].map(token_of), [format!("{TOKEN}-a"), TOKEN.to_owned()]);
}

#[test]
fn a_plain_command_gets_the_key_of_the_cli_that_it_names_and_a_wrapper_is_told_how() {
    let script = format!(
        r#"[ -n "$ANTHROPIC_API_KEY" ] || {{ echo 'Not logged in · Please run /login'; exit 1; }}; {COMMIT}{FINISH_TASK}"#
    );
    let (world, board) =
        with_cli("claude-code", &script, json!({"command": "git status && timeout 60 claude -p x"}));
    put_program(&world.home.join("bin/wrapper"), "claude");
    let tick = || {
        world
            .foundation(&[])
            .env("PATH", path_with(&world.home.join("bin")))
            .env("ANTHROPIC_API_KEY", "k")
            .run()
    };
    tick();
    assert_eq!(board.statuses()[0], "review");
    resettle(&board, json!({"command": "wrapper"}));
    assert_says(&tick().stderr, "`sandbox: {env: [NAME]}`");
}

#[test]
fn a_cli_has_the_directory_of_its_installer_and_not_that_of_a_wrapper_or_of_the_owners_login() {
    for (program, is_open) in [
        (".local/share/claude/2/claude", true),
        ("work/claude", false),
        ("claude-notes/claude", false),
        (".claude/claude", false),
    ] {
        let (world, _) = with_cli("claude-code", "", json!({}));
        let program = world.home.join(program);
        put_program(&program, "");
        write(&program.with_file_name("beside"), "");
        world.config(json!({"agents": {"helper": {"kind": "claude-code", "command": program}}}));
        let tried = inside(&world, &format!("cat {}", program.with_file_name("beside").display())).run();
        assert_eq!(tried.code == 0, is_open, "{program:?}");
    }
}
