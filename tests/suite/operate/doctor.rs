//! What `doctor` finds.

use super::*;

/// The findings of this level, each as `subject: message -> remedy`.
fn findings(doctor: &mut Command, level: &str) -> String {
    let done = doctor.args(["doctor", "--json"]).run();
    let report = done.json();
    assert_eq!(report["ok"], done.code == 0);
    let chosen = report["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == level);
    let line = |finding: &Value| {
        let [subject, message, remedy] =
            ["subject", "message", "remedy"].map(|key| finding[key].as_str().unwrap());
        format!("{subject}: {message} -> {remedy}\n")
    };
    chosen.map(line).collect()
}

fn faults(w: &World) -> String {
    findings(&mut with_bin(w, &[]), "fault")
}

#[test]
fn a_sound_machine_passes_and_nothing_runs_or_changes() {
    let w = World::new();
    let board = w.board("shop", &cards(1), json!({"command": COUNT, "verify": "cd . && karr list"}));
    w.remote_for(&board);
    has(&findings(&mut with_bin(&w, &[]), "warning"), &["timer: none is installed"]);
    with_bin(&w, &["timer", "cron", "--install"]).run().ok();
    let before = [files(&w.home), files(&board.path)];
    let report = with_bin(&w, &["doctor"]).run().ok().stdout;
    assert!(report.lines().all(|line| line.starts_with("ok ")), "{report}");
    has(&report, &["shop: ready; origin answers, but only a push shows", "timer: cron"]);
    assert!(w.runs().is_empty() && before == [files(&w.home), files(&board.path)]);
}

#[test]
fn a_remote_that_has_refused_a_push_or_may_be_two_repositories_is_not_called_ready() {
    let w = World::new();
    let board = w.board("shop", &cards(1), json!({"command": "true"}));
    let remote = w.remote_for(&board);
    remote.git(&["config", "receive.hideRefs", "refs/karr/tasks"]);
    board.refuses(1, "create Refused");
    board.git(&["remote", "set-url", "--push", "origin", &format!("file://{}", remote.dir())]);
    let warnings = findings(&mut with_bin(&w, &[]), "warning");
    has(&warnings, &["shop: its last push failed: rejected", "origin pushes to another URL"]);
}

#[test]
fn every_board_gets_its_own_fault() {
    let w = World::new();
    w.board("agent", &[], json!({"command": "FAST=1 no-such-agent go"}));
    w.board("check", &[], json!({"command": "true", "verify": "no-such-check"}));
    w.board("name", &[], json!({"agent": "nobody"}));
    w.board("value", &[], json!({"max_runtime": "soon"}));
    w.board("unborn", &[], json!({"command": "true", "mode": "ticket", "workspace": "worktree"}));
    w.board("remote", &[], json!({"command": "true"})).git(&["remote", "add", "origin", "../gone"]);
    w.board("anonymous", &[], json!({"command": "true"})).git(&["config", "user.email", ""]);
    w.repo("src/clone").commit_file(".karr", "command: no-such-stranger\n");
    w.config(json!({"scan": [w.root.join("src"), w.root.join("lost")], "hub": w.root.join("no-hub")}));
    let faults = faults(&w);
    let expected = [
        "agent: its agent starts `no-such-agent`",
        "check: `verify` starts `no-such-check`",
        "name: agent 'nobody' is not defined",
        "max_runtime",
        "unborn: a worktree needs a commit",
        "remote: cannot reach origin",
        "-> git config --global user.email",
        "clone: not trusted",
        "config: scan dir not found",
        "no-hub does not exist",
    ];
    has(&faults, &expected);
    assert_eq!(faults.lines().count(), expected.len(), "{faults}");
}

#[test]
fn a_local_board_needs_origin_only_if_its_branches_are_cut_from_there() {
    let w = World::new();
    let boards = [
        ("default", json!({"workspace": "worktree"})),
        ("fetched", json!({"workspace": "worktree", "base": "origin/main"})),
        ("own", json!({"workspace": "worktree", "base": "main"})),
        ("checkout", json!({})),
    ];
    for (name, mut settings) in boards {
        settings["command"] = json!("true");
        settings["mode"] = json!("ticket");
        let board = w.board(name, &[], settings);
        board.git(&["remote", "add", "origin", "../gone"]);
        board.git(&["config", "karr.remote", "."]);
    }
    let faults = faults(&w);
    has(&faults, &["default: cannot reach origin", "fetched: cannot reach origin"]);
    assert_eq!(faults.lines().count(), 2, "{faults}");
}

#[test]
fn a_missing_or_broken_config_is_a_finding() {
    let w = World::new();
    has(&faults(&w), &["does not exist -> run `karr-foundation init`"]);
    write(&w.config_file, "concurrent: many\n");
    has(&faults(&w), &["config.yml: concurrent"]);
}

#[test]
fn an_agent_is_looked_for_on_the_path_of_the_timer_that_is_installed() {
    for scheduler in ["cron", "systemd"] {
        let w = World::new();
        w.board("shop", &[], json!({"command": "late-agent"}));
        with_bin(&w, &["timer", scheduler, "--install"]).run().ok();
        fs::create_dir(w.root.join("100% new")).unwrap();
        fs::rename(program(&w, "late-agent", ""), w.root.join("100% new/late-agent")).unwrap();
        let from_new_shell = |args: &[&str]| {
            let mut command = with_bin(&w, args);
            command.env(
                "PATH",
                format!("{0}/bin:{0}/100% new:{1}", w.root.display(), std::env::var("PATH").unwrap()),
            );
            command
        };
        has(&findings(&mut from_new_shell(&[]), "fault"), &["but not on the timer's", "--install"]);
        from_new_shell(&["timer", scheduler, "--install"]).run().ok();
        assert_eq!(findings(&mut from_new_shell(&[]), "fault"), "");
    }
}

#[test]
fn a_timer_that_cannot_tick_is_a_fault() {
    let w = World::new();
    w.board("shop", &[], json!({"command": "true"}));
    write(
        &w.out.join("crontab"),
        "0 7 * * * karr-foundation digest\n*/5 * * * * /gone/karr-foundation >>log\n",
    );
    has(&faults(&w), &["cron starts /gone/karr-foundation, which it cannot find"]);
    with_bin(&w, &["timer", "systemd", "--install"]).run().ok();
    program(&w, "systemctl", "exit 3");
    has(&faults(&w), &["karr-foundation.timer is not running"]);
}

#[test]
fn what_only_the_shell_has_is_named_but_never_shown() {
    let w = World::new();
    let board = w.board("shop", &[], json!({"command": "true"}));
    let remote = w.remote_for(&board);
    // A stand-in for ssh that runs the command here, and only for a caller with an agent.
    program(
        &w,
        "ssh",
        r#"[ -n "$SSH_AUTH_SOCK" ] || exit 255; for last; do :; done; exec sh -c "git ${last#git-}""#,
    );
    board.git(&["remote", "set-url", "origin", &format!("localhost:{}", remote.dir())]);
    w.config(json!({"notify": [{"slack_env": "HOOK"}]}));
    let warnings = || {
        let secrets = [("ANTHROPIC_API_KEY", "sekrit"), ("HOOK", "sekrit"), ("SSH_AUTH_SOCK", "none")];
        findings(with_bin(&w, &[]).envs(secrets), "warning")
    };
    has(
        &warnings(),
        &["ANTHROPIC_API_KEY is set in this shell", "a timer has no HOOK", "only through your ssh agent"],
    );
    assert!(!warnings().contains("sekrit"));
    write(&w.out.join("crontab"), "ANTHROPIC_API_KEY=sekrit\nHOOK=sekrit\nSSH_AUTH_SOCK=none\n");
    with_bin(&w, &["timer", "cron", "--install"]).run().ok();
    assert_eq!(warnings(), "");
}

#[test]
fn claude_codes_default_mode_is_a_fault_exactly_for_root() {
    let w = World::new();
    w.board("shop", &[], json!({"claude": true}));
    program(&w, "claude", "");
    assert_eq!(faults(&w).contains("refuses to root"), nix::unistd::geteuid().is_root());
}
