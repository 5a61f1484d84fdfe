//! Flags, exit codes, and settings files as people save them.

use crate::world::*;

#[test]
fn a_broken_config_exits_1_and_names_file_and_place() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": COUNT}));
    for (text, place) in [
        ("scan: []\ndirs: [unclosed\n", "line 2"),
        ("", "empty"),
        ("- shop\n", "key: value"),
        ("concurrent: 0", "concurrent"),
        ("concurrent: 1.5", "concurrent"),
        ("concurrent: many", "concurrent"),
        ("probe_every: 5min", "probe_every"),
        (&"# filler\n".repeat(200_000), "1 MB"),
    ] {
        write(&world.config_file, text);
        let complaint = world.foundation(&[]).run().exits(1).stderr;
        assert!(complaint.contains("config.yml") && complaint.contains(place), "{complaint}");
    }
}

#[test]
fn misuse_exits_2() {
    let world = World::new();
    world.foundation(&["--frobnicate"]).run().exits(2);
    world.foundation(&["--wait", "soon"]).run().exits(2);
    assert!(
        world.foundation(&["--verbose", "drian"]).run().exits(2).stderr.contains("Unknown command: 'drian'")
    );
}

#[test]
fn perls_spellings_of_flags_work() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": COUNT}));
    let shown = world.kf(&["--verbose", "--dry-run"]).stdout;
    assert!(shown.contains("shop: would run") && shown.contains("DRY-RUN"), "{shown}");
    for flags in [
        &["--dry-run", "--verbose"][..],
        &["--dry_run", "--ver"],
        &["--dry", "--note=x", "--note", "y", "--verb"],
    ] {
        assert_eq!(world.kf(flags).stdout, shown);
    }
    for help in ["-h", "--usage", "--man"] {
        assert!(world.kf(&[help]).stdout.contains("--force"));
    }
}

#[test]
fn a_dry_run_explains_every_board_and_touches_nothing() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), json!({"command": COUNT, "mode": "ticket"}));
    let wiki = world.board("wiki", &[], json!({"command": COUNT, "on_drained": COUNT}));
    let blog = world.board("blog", &[], json!({"command": COUNT}));
    let shown = world.kf(&["--dry-run"]).stdout;
    let lines: Vec<&str> = shown.lines().collect();
    assert!(lines[0].starts_with("shop: would run") && lines[0].ends_with("on card #1"), "{shown}");
    assert_eq!(
        lines[1..],
        ["wiki: would run the on_drained hook", "blog: skip -- no board change and no actionable tasks"]
    );
    assert!(world.runs().is_empty() && !world.state_dir().exists());
    for board in [shop, wiki, blog] {
        assert_eq!(board.git(&["status", "--porcelain", "--ignored"]), "?? .karr\n");
    }
}

#[test]
fn a_file_from_windows_with_a_typo_works_and_names_the_typo() {
    let world = World::new();
    let board = world.board("my shop", &cards(2), Value::Null);
    let karr = format!(
        "\u{feff}command: |\r\n  {COUNT}\r\n  {FINISH_NEXT}\r\ndrain: No\r\nmax_runtime: \"30\"\r\nmax_atempts: 3\r\n"
    );
    write(&board.path.join(".karr"), &karr);
    write(&world.config_file, "\u{feff}dirs: ~/../my shop\r\nconcurrent: '2'\r\n");
    assert!(world.tick().stderr.contains("unknown key 'max_atempts'; did you mean 'max_attempts'?"));
    assert_eq!(board.statuses(), ["done", "todo"]);
}

#[test]
fn a_broken_board_is_named_and_skipped_and_the_rest_go_on() {
    let world = World::new();
    write(&world.board("syntax", &cards(1), Value::Null).path.join(".karr"), "command: [unclosed\n");
    world.board("typo", &cards(1), json!({"mode": "tikket"}));
    world.board("config", &cards(1), Value::Null).put(&[("refs/karr/config", "statuses: [unclosed\n")]);
    let card = world.board("card", &cards(2), Value::Null);
    card.put(&[("refs/karr/tasks/1/data", "---\ntitle: [unclosed\n---\n")]);
    world.config(json!({"default_command": format!("{COUNT}{FINISH_NEXT}")}));
    let warnings = world.tick().stderr;
    for expected in ["syntax/.karr: line", "Unknown mode 'tikket'", "/config -- ", "/card: "] {
        assert!(warnings.contains(expected), "{warnings}");
    }
    assert_eq!(world.runs(), ["card"]);
    assert!(card.blob("refs/karr/tasks/1/data").contains("[unclosed"));
}

#[test]
fn the_flag_beats_the_default_command_which_beats_the_boards_own() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": r#"echo own >> "$OUT/who""#}));
    world.tick();
    world.config(json!({"default_command": r#"echo default >> "$OUT/who""#}));
    world.kf(&["--force"]);
    world.kf(&["--force", "--command", r#"echo flag >> "$OUT/who""#]);
    assert_eq!(world.read("who"), "own\ndefault\nflag\n");
}

#[test]
fn drain_false_beats_the_configs_ticket_mode() {
    let world = World::new();
    world.board("shop", &cards(2), json!({"drain": false, "command": format!("{COUNT}{FINISH_NEXT}")}));
    world.config(json!({"mode": "ticket"}));
    world.tick();
    assert_eq!(world.runs(), ["shop"]);
}

#[test]
fn claude_true_starts_claude_with_a_prompt_that_names_the_commands() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"claude": true, "claude_bin": r#"printf '%s\n' > "$OUT/args""#}),
    );
    world.tick();
    let arguments = world.read("args");
    assert!(
        arguments.starts_with("-p\n")
            && arguments.ends_with("\n--permission-mode\nbypassPermissions\n--max-turns\n30\n")
    );
    assert!(
        arguments.contains("karr pick")
            && arguments.contains("karr handoff")
            && arguments.contains("--block")
    );
    assert!(board.log().contains(r#"-p "$PROMPT" --permission-mode bypassPermissions --max-turns 30"#));
}

#[test]
fn perls_board_state_and_log_are_carried_on() {
    let world = World::new();
    let board = world.repo("shop");
    board.import(include_bytes!("../../fixtures/perl-board.fi"));
    let perl_log = "[2026-01-05T09:00:00] 15608: COMMON-ERROR exit=1\n";
    write(&board.path.join(".karr.log"), perl_log);
    write(
        &board.path.join(".karr.state"),
        r#"{"cooldown_until":"99.5","cooldown_level":"1","last_error":"exit=1","theirs":[1]}"#,
    );
    board.settings(json!({"command": "exit 7"}));
    world.config(json!({"dirs": board.path}));
    world.tick();
    let state = board.state();
    assert_eq!(state["hash"], "627d609e8a0c1c25a12aa37bf4689d37");
    assert_eq!((&state["cooldown_level"], &state["theirs"]), (&json!(2), &json!([1])));
    assert!(board.log().starts_with(perl_log) && board.log().contains(": COMMON-ERROR exit=7\n"));
}

#[test]
fn a_skipped_status_that_is_no_column_is_named() {
    let world = World::new();
    world.board("shop", &[], json!({"command": COUNT, "skip_statuses": "Review"}));
    assert!(world.tick().stderr.contains("skip_statuses: this board has no status 'Review'"));
}

#[test]
fn aliases_that_expand_are_refused_within_200_mb_of_address_space() {
    let world = World::new();
    let aliases = format!("a: &a [{}]\nb: [{}]\n", "x,".repeat(2000), "*a,".repeat(2000));
    write(&world.board("shop", &cards(1), Value::Null).path.join(".karr"), &aliases);
    let capped = world
        .command("sh")
        .args(["-c", r#"ulimit -v 195312; exec "$0""#, BINARY])
        .env("RAYON_NUM_THREADS", "2")
        .run();
    assert!(capped.ok().stderr.contains("aliases expand past the limit"));
}
