//! The default rights, and which commands get them.

use std::os::unix::fs::symlink;

use super::*;

/// A script that notes as `NAME` whether it could read the owner's key.
fn peek(name: &str) -> String {
    format!(r#"cat "{OWNERS}/.ssh/id" > /dev/null && echo {name} >> "$OUT/saw"; echo {name} >> "$OUT/ran"; "#)
}

#[test]
fn a_worktree_has_its_files_its_home_and_the_system_and_nothing_of_the_owners() {
    let by_agent = |sandbox: &str, script: &str| {
        let (world, board) = shop(json!({}));
        world.repo("other").commit_file("secret", KEY);
        write(&world.out.join("script"), script);
        let command = r#"sh "$OUT/script" > "$OUT/worked""#;
        resettle(&board, json!({"command": command, "sandbox": sandbox}));
        world.tick();
        world.read("worked")
    };
    let allowed = [
        "touch new && git add new && git commit -m New && git stash list && git gc && git log main",
        r#"mkdir "$HOME/.cache" && touch "$TMPDIR/a" && mv "$TMPDIR/a" "$HOME/.cache""#,
        "cat /etc/passwd /proc/self/status && head -c1 /dev/urandom && ls /usr/bin",
        "karr edit 1 -a note",
    ];
    let refused = [
        "cat $OUT/../home/.ssh/id",
        "ls $OUT/../home",
        "ln -s $OUT/../home/.ssh/id soft && cat soft",
        "ln $OUT/../home/.ssh/id hard",
        "cat /proc/self/root/$OUT/../home/.ssh/id",
        "echo more >> $OUT/../home/.gitconfig",
        "rm $OUT/../home/.ssh/id",
        "cat $OUT/../other/secret",
        "git -C $OUT/../other log",
        "cat $KARR_FOUNDATION_CONFIG",
        "cat $OUT/../home/.local/state/karr-foundation/foundation.db",
        "touch ../2",
        "cat $KARR_CHECKOUT/.karr",
        "cat $KARR_CHECKOUT/.git/config",
        "echo 'verify: true' >> $KARR_CHECKOUT/.karr",
        "mkdir $KARR_CHECKOUT/.git/hooks",
        "touch $KARR_CHECKOUT/.git/objects/new",
        "touch $KARR_CHECKOUT/.git/refs/heads/new",
        "ls /tmp",
        "cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ",
    ];
    assert_allows(|script| by_agent("on", script), &allowed, &refused);
    // It is the sandbox that refuses them, and not a mistake in a path.
    assert_allows(|script| by_agent("off", script), &refused, &[]);
}

#[test]
fn the_environment_has_what_describes_the_machine_and_no_token() {
    let (world, _) = shop(json!({"sandbox": {"env": "DATABASE_URL"}}));
    let given = [
        "GH_TOKEN",
        "KARR_DEPLOY_TOKEN",
        "ANTHROPIC_API_KEY",
        "SSH_AUTH_SOCK",
        "XDG_CACHE_HOME",
        "DATABASE_URL",
        "LC_TIME",
        "https_proxy",
    ];
    let seen = inside(&world, "env").envs(given.map(|name| (name, "C"))).run().ok().stdout;
    let passed = Vec::from_iter(given.into_iter().filter(|name| seen.contains(&format!("{name}=C\n"))));
    assert_eq!(passed, ["DATABASE_URL", "LC_TIME", "https_proxy"]);
}

#[test]
fn all_is_confined_but_a_plain_command_in_the_checkout_and_the_owners_own_commands() {
    let (cli, worktree) = (json!({"agent": "cli"}), json!({"workspace": "worktree"}));
    for (settings, unconfined) in [
        (overlay(worktree.clone(), &json!({"agent": "plain"})), "on_done\n"),
        (cli.clone(), "on_done\n"),
        (json!({"claude": true}), "on_done\n"),
        (json!({"agent": "plain", "sandbox": "on"}), "on_done\n"),
        (json!({"agent": "plain"}), "agent\nverify\non_done\n"),
        (overlay(cli.clone(), &json!({"sandbox": "off"})), "agent\nverify\non_done\n"),
        (
            overlay(worktree, &json!({"agent": "cli", "sandbox": false})),
            "setup\nagent\nsetup\nverify\non_done\n",
        ),
    ] {
        let world = World::new();
        write(&world.home.join(".ssh/id"), KEY);
        let mut all = json!({"mode": "ticket", "verify": peek("verify"), "on_done": peek("on_done")});
        if settings["workspace"] == "worktree" {
            all["setup"] = peek("setup").into();
        }
        let board = world.board("shop", &cards(1), overlay(all, &settings));
        board.commit_file("README", "shop\n");
        let program = world.home.join("bin/claude");
        put_program(&program, &format!("{}{COMMIT}{FINISH_TASK}", peek("agent")));
        let agents =
            json!({"cli": {"kind": "claude-code", "command": program}, "plain": {"command": program}});
        world.config(json!({"agents": agents, "claude_bin": program}));
        world.tick();
        assert!(world.read("ran").ends_with("verify\non_done\n"), "{settings}: {}", board.log());
        assert_eq!(world.read("saw"), unconfined, "{settings}");
    }
}

#[test]
fn a_link_that_a_run_leaves_in_its_home_opens_nothing_and_is_not_written_through() {
    let (world, board) = shop(json!({}));
    write(&world.home.join(".npmrc"), "registry");
    let plant = format!(
        r#"cd; rm -rf .gitconfig .config; ln -s "{OWNERS}/.ssh/id" .gitconfig; ln -s "{OWNERS}/.ssh" .config
           mkdir -p .npmrc/full"#
    );
    inside(&world, &plant).run().ok();
    resettle(&board, json!({"sandbox": {"read": "~/.npmrc"}}));
    let allowed = ["git config user.name", "grep registry ~/.npmrc"];
    assert_allows(by_shell(&world), &allowed, &["cat $OUT/../home/.ssh/id"]);
    assert_eq!(fs::read_to_string(world.home.join(".ssh/id")).unwrap(), KEY);
    assert_eq!(world.home.join(".ssh").read_dir().unwrap().count(), 1);
    assert_eq!(world.command("find").arg(world.state_dir()).args(["-name", "full"]).run().ok().stdout, "");
}

#[test]
fn an_opened_path_that_a_run_has_turned_into_a_link_stays_closed() {
    let (world, _) = shop(json!({"sandbox": {"write": "~/cache", "read": "~/cache/tools"}}));
    fs::create_dir_all(world.home.join("cache/tools")).unwrap();
    inside(&world, &format!(r#"rmdir ~/cache/tools && ln -s "{OWNERS}/.ssh" ~/cache/tools"#)).run().ok();
    let tried = inside(&world, "cat ~/cache/tools/id").run().exits(1);
    assert_says(&tried.stderr, "cache/tools stays closed, as an agent could have made the link");
}

#[test]
fn programs_on_the_path_work_and_open_neither_the_home_nor_their_neighbours() {
    let (world, _) = shop(json!({}));
    let (venv, bin) = (world.home.join(".local/pipx/tool"), world.home.join(".local/bin"));
    write(&venv.join("pyvenv.cfg"), "");
    write(&venv.join("lib/data"), "");
    put_program(&venv.join("bin/tool"), &format!("cat {}/lib/data", venv.display()));
    put_program(&bin.join("plain"), "true");
    symlink(venv.join("bin/tool"), bin.join("tool")).unwrap();
    symlink(world.home.join(".ssh/id"), bin.join("key")).unwrap();
    write(&world.home.join(".local/share/keyring"), KEY);
    write(&world.home.join(".cargo/credentials.toml"), KEY);
    put_program(&world.home.join(".cargo/bin/cargo"), "true");
    let path = format!("{0}:{0}/.cargo/bin:{1}", world.home.display(), path_with(&bin));
    let refused = [".ssh/id", ".local/bin/key", ".local/share/keyring", ".cargo/credentials.toml"];
    let refused = refused.map(|file| format!("cat {OWNERS}/{file}"));
    assert_allows(
        |script| inside(&world, script).env("PATH", path).run().ok().stdout,
        &["plain", "tool", "cargo"],
        &refused.each_ref().map(String::as_str),
    );
}

#[test]
fn commits_have_the_owners_name_and_ignore_list_and_need_no_signing_key() {
    let world = World::new();
    let settings = "[user]\nname = Ann\nemail = ann@example.org\nsigningkey = ~/.ssh/id\n[commit]\ngpgsign = true\n\
        [core]\nexcludesfile = ~/ignored\n[http]\nextraheader = made-up-token\n";
    let command = format!(r#"touch private; git config --list > "$OUT/settings"; {COMMIT}{FINISH_TASK}"#);
    let board = board(&world, 1, json!({"command": command}));
    write(&world.home.join(".gitconfig"), settings);
    write(&world.home.join("ignored"), "private\n");
    world.tick();
    assert_eq!(board.git(&["show", "--format=%an", "--name-only", "karr/1"]), "Ann\n\ncard1\n");
    assert!(
        world.read("settings").contains("user.name") && !world.read("settings").contains("made-up-token")
    );
}

#[test]
fn the_repositorys_own_ignore_list_holds_and_is_no_way_to_a_key() {
    for (list, committed) in
        [("~/shop.ignore", "card1\n"), (".git/list", "card1\n"), ("~/.ssh/id", "card1\nprivate\n")]
    {
        let world = World::new();
        let command = format!(r#"cat ~/.config/git/ignore > "$OUT/saw"; {COMMIT}"#);
        let board =
            world.board("shop", &cards(1), json!({"command": command, "mode": "ticket", "sandbox": "on"}));
        write(&world.home.join(".ssh/id"), KEY);
        for file in [world.home.join("shop.ignore"), board.path.join(".git/list"), board.path.join("private")]
        {
            write(&file, "private\n");
        }
        board.git(&["config", "core.excludesfile", list]);
        world.tick();
        assert_eq!(
            (board.git(&["ls-files"]).as_str(), world.read("saw").contains(KEY)),
            (committed, false),
            "{list}"
        );
    }
}

#[test]
fn boards_do_not_share_a_home_and_a_command_leaves_no_temporary_file() {
    let (world, _) = shop(json!({}));
    world.board("other", &cards(1), json!({"command": "x", "sandbox": "on"})).commit_file("README", "");
    let script =
        r#"touch ~/mine "$TMPDIR/left"; mkdir -m 0 "$TMPDIR/closed"; printf '%s\n' ~/mine "$TMPDIR""#;
    let told = inside(&world, script).run().ok().stdout;
    let [mine, scratch] = Vec::from_iter(told.lines())[..] else { panic!("{told}") };
    assert!(Path::new(mine).exists() && !Path::new(scratch).exists());
    world.foundation(&["shell", "other", "--", "cat", mine]).run().exits(1);
}

#[test]
fn the_scripts_that_a_command_names_can_be_started_and_what_lies_beside_them_stays_closed() {
    let command = "timeout 60 sh $HOME/agents/work.sh";
    let (world, board) = shop(json!({"command": command, "verify": "set -e\n~/agents/check"}));
    write(&world.home.join("agents/.env"), KEY);
    write(
        &world.home.join("agents/work.sh"),
        &format!(r#"cat "{OWNERS}/agents/.env" > "$OUT/saw"; {COMMIT}{FINISH_TASK}"#),
    );
    put_program(&world.home.join("agents/check"), "test -s card1");
    world.tick();
    assert_eq!((board.statuses(), world.read("saw")), (vec!["review".to_owned()], String::new()));
}

#[test]
fn a_git_filter_in_the_owners_home_works_or_else_nothing_is_committed() {
    for (filter, committed) in
        [("~/venv/bin/strip", "one\n"), ("sh $HOME/strip.sh", "one\n"), ("sed -f ~/venv/lib/filter.sed", "")]
    {
        let (world, board) =
            shop(json!({"command": format!("{COMMIT}{FINISH_TASK}"), "setup": "touch README"}));
        let venv = world.home.join("venv");
        write(&venv.join("pyvenv.cfg"), "");
        write(&venv.join("lib/filter.sed"), "s/1/one/");
        write(&world.home.join("strip.sh"), "sed s/1/one/");
        put_program(&venv.join("bin/strip"), &format!("sed -f {}/lib/filter.sed", venv.display()));
        board.commit_file(".gitattributes", "card* filter=strip\n");
        board.git(&["config", "filter.strip.clean", filter]);
        let said = world.tick().stderr;
        assert_eq!(board.command("git").args(["show", "karr/1:card1"]).run().stdout, committed, "{filter}");
        assert_eq!(said.contains("read: [~/venv/lib/filter.sed]"), committed.is_empty(), "{said}");
    }
}

#[test]
fn setup_runs_again_when_a_worktree_gets_another_home_and_its_drafts_stay_its_own() {
    let setup = r#"touch ~/installed built; echo >> "$OUT/setups""#;
    let command = format!("{COUNT} test -e ~/installed && touch draft && karr handoff 1 2> \"$OUT/said\"");
    let (world, board) = shop(json!({}));
    let tick = |sandbox: &str| {
        resettle(
            &board,
            json!({"command": command, "setup": setup, "sandbox": sandbox, "max_attempts": 99, "max_card_runs": 0}),
        );
        write(&world.out.join("said"), "");
        world.kf(&["wake"]);
        world.foundation(&[]).run();
        assert_says(&world.read("said"), "untracked files: draft.");
        world.read("setups").len()
    };
    assert_eq!(["off", "off", "on", "on", "off", "on"].map(tick), [1, 1, 2, 2, 3, 4]);
    fs::remove_dir_all(world.state_dir().join("homes")).unwrap();
    assert_eq!(tick("on"), 5);
}
