//! `sandbox:`, and the hints that lead to it.

use super::*;

#[test]
fn the_lists_of_both_files_add_up_and_a_path_in_the_home_appears_in_the_private_one() {
    let (world, _) = shop(json!({"sandbox": {"read": ["~/.npmrc", "../data"], "env": "B"}}));
    world.config(json!({"sandbox": {"write": ["~/.cache/pip"], "env": ["A", "OUT"]}}));
    for file in ["home/.npmrc", "home/.cache/pip/old", "home/.cache/other", "data/rows"] {
        write(&world.root.join(file), "");
    }
    assert_allows(
        |script| inside(&world, script).envs([("A", "1"), ("B", "1"), ("C", "1")]).run().ok().stdout,
        &["cat ~/.npmrc", "touch ~/.cache/pip/new ~/.cache/own", "cat $OUT/../data/rows", "[ $A$B$C = 11 ]"],
        &["echo >> ~/.npmrc", "cat $OUT/../home/.cache/other", "rm $OUT/../data/rows"],
    );
    assert!(world.home.join(".cache/pip/new").exists() && !world.home.join(".cache/own").exists());
}

#[test]
fn a_path_that_is_closed_again_leaves_the_private_home_usable() {
    let (world, board) = shop(json!({"sandbox": {"write": "~/.cache"}}));
    write(&world.home.join(".cache/old"), "");
    inside(&world, "cat ~/.cache/old").run().ok();
    resettle(&board, json!({}));
    assert_allows(by_shell(&world), &["mkdir -p ~/.cache/new"], &["cat ~/.cache/old"]);
}

#[test]
fn a_bad_value_names_its_key_and_starts_nothing() {
    let (world, board) = shop(json!({}));
    for (value, key, cause) in [
        ("maybe", "sandbox", "`on`, `off`"),
        ("[~/.npmrc]", "sandbox", "`on`, `off`"),
        ("{reed: [/srv]}", "sandbox", "reed"),
        ("{read: [data]}", "sandbox.read", "no full path"),
        ("{read: [$HOME/.npmrc]}", "sandbox.read", "no full path"),
        ("{write: [/srv/*]}", "sandbox.write", "no *"),
        ("{write: {a: b}}", "sandbox.write", ""),
        ("{env: [TOKEN=made-up-value]}", "sandbox.env", "only its name"),
        ("{env: [HOME]}", "sandbox.env", "of its own"),
        ("{read: /srv}\nsandbox: {env: A}", "sandbox", "2 times"),
        ("{unix_sockets: /run/docker.sock}", "sandbox.unix_sockets", ""),
    ] {
        write(&board.path.join(".karr"), &format!("command: {}\nsandbox: {value}\n", json!(COUNT)));
        let said = world.foundation(&[]).run().stderr;
        assert!(said.contains(key) && said.contains(cause) && !said.contains("made-up"), "{value}: {said}");
    }
    board.settings(json!({"command": COUNT}));
    world.config(json!({"sandbox": "maybe"}));
    assert_says(&world.foundation(&[]).run().exits(1).stderr, "config.yml: sandbox");
    assert_eq!(world.runs(), [""; 0]);
}

#[test]
fn the_home_the_config_and_the_state_open_only_to_their_own_names_and_doctor_warns() {
    for (too_wide, exact, what) in [
        ("/", "~", "your whole home"),
        ("~/.config", "~/.config/karr-foundation", "the config"),
        ("~/.local", "~/.local/state/karr-foundation", "the state directory"),
    ] {
        let (world, board) = shop(json!({}));
        fs::create_dir_all(world.state_dir()).unwrap();
        let open = |path| {
            resettle(&board, json!({"sandbox": {"read": path}}));
        };
        open(too_wide);
        assert_says(&world.foundation(&[]).run().stderr, &format!("would open {what}"));
        assert_says(&world.foundation(&["doctor"]).run().exits(1).stdout, "sandbox.read");
        assert_eq!(world.runs().len(), 0);
        open(exact);
        world.tick();
        assert_says(&world.kf(&["doctor"]).stdout, &format!("opens {what} to confined commands"));
        assert_eq!(world.runs().len(), 1);
    }
}

#[test]
fn a_link_to_the_home_is_the_home() {
    let (world, _) = shop(json!({"sandbox": {"read": "../shortcut"}}));
    std::os::unix::fs::symlink(world.home.join(".config"), world.root.join("shortcut")).unwrap();
    assert_says(&inside(&world, "true").run().exits(1).stderr, "would open the config");
}

#[test]
fn a_checkout_that_holds_the_home_is_not_opened_unasked() {
    let world = World::new();
    world.board("home", &cards(1), json!({"command": COUNT, "sandbox": "on"}));
    assert_says(
        &world.foundation(&[]).run().stderr,
        "could write to your whole home; use `workspace: worktree`",
    );
    assert_eq!(world.runs().len(), 0);
}

#[test]
fn a_refusal_names_the_setting_that_then_allows_it() {
    for (script, setting) in [
        ("cat $OUT/../home/.ssh/id", "{read: [~/.ssh/id]}"),
        ("mkdir $OUT/../home/.cache/new", "{write: [~/.cache]}"),
        ("echo >> $OUT/../home/.cache/old", "{write: [~/.cache/old]}"),
        ("cat $OUT/../home/.cache/old\\ files,v2", "{read: ['~/.cache/old files,v2']}"),
        ("sh -c 'cat <\"$0\"' $OUT/../home/.cache/old\\ files,v2", "{read: ['~/.cache/old files,v2']}"),
        ("cat ~/.cache/old", "{read: [~/.cache/old]}"),
        ("exec 3<> /dev/ptmx", "{write: [/dev/ptmx, /dev/pts]}"),
    ] {
        let (world, board) = shop(json!({}));
        [".cache/old", ".cache/old files,v2"].iter().for_each(|name| write(&world.home.join(name), ""));
        assert_says(&inside(&world, script).run().stderr, &format!("`sandbox: {setting}` in .karr"));
        write(
            &board.path.join(".karr"),
            &format!("command: x\nmode: ticket\nworkspace: worktree\nsandbox: {setting}\n"),
        );
        assert_eq!(inside(&world, script).run().ok().stderr, "");
    }
}

#[test]
fn a_failure_that_is_no_refusal_gets_no_hint() {
    let (world, _) = shop(json!({}));
    for script in [
        "cat missing ~/missing",
        "echo 'Permission denied (publickey).' >&2; false",
        "./README",
        "mkdir s; touch s/t; s/t",
        "$PWD/README",
        "echo 'FAIL TestConnectionRevokeAccess / FilePermissions' >&2; false",
        "echo 'FAIL GET /api/admin: permission denied' >&2; false",
    ] {
        let said = inside(&world, script).run().stderr;
        assert!(!said.is_empty() && !said.contains("sandbox"), "{script}: {said}");
    }
}

#[test]
fn the_hint_reaches_the_owner_from_setup_from_the_agent_and_from_verify() {
    let (refused, hint) = (format!("cat {OWNERS}/.ssh/id"), "`sandbox: {read: [~/.ssh/id]}`");
    let (world, _) = shop(json!({"setup": refused}));
    assert_says(&world.tick().stderr, hint);

    let (world, _) = shop(json!({"command": refused}));
    assert_says(&world.foundation(&[]).run().stderr, hint);
    assert_says(&world.kf(&["logs", "shop"]).stdout, "SANDBOX the sandbox refused ~/.ssh/id");

    let (world, _) = shop(json!({"command": format!("{refused}; true")}));
    assert_says(&world.tick().stderr, hint);

    let (world, board) = shop(json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": refused}));
    world.tick();
    assert_says(board.card(1)["body"].as_str().unwrap(), hint);
}

#[test]
fn following_a_hint_ends_the_wait_of_a_card_and_of_a_red_base() {
    for key in ["setup", "verify"] {
        let mut settings = json!({"command": format!("{COMMIT}{FINISH_TASK}"), "max_attempts": 1});
        settings[key] = "cat ~/.ssh/id".into();
        let (world, board) = shop(settings.clone());
        world.tick();
        board.put_card(2, json!({"priority": "low"}));
        let waiting = if key == "setup" { 0 } else { 1 };
        world.tick();
        assert_eq!(board.statuses()[waiting], "todo");
        resettle(&board, overlay(settings, &json!({"sandbox": {"read": "~/.ssh/id"}})));
        world.tick();
        assert_eq!(board.statuses()[waiting], "review", "{key}");
    }
}

#[test]
fn a_writable_path_that_is_missing_or_takes_in_a_board_gets_a_warning() {
    let (world, board) = shop(json!({"sandbox": {"write": "~/cache"}}));
    assert_says(&world.tick().stderr, "cache does not exist");
    resettle(&board, json!({"sandbox": {"write": "."}}));
    assert_says(&world.kf(&["doctor"]).stdout, "change the .karr or the git hooks");
}
