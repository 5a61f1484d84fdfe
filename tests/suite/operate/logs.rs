//! What the agents said.

use super::*;

/// Two cards in ticket mode, whose agent and check each print one line.
fn tickets(w: &World, workspace: &str) -> Repo {
    let command = r#"echo "said $KARR_TASK"; karr move "$KARR_TASK" done > /dev/null 2>&1"#;
    let verify = r#"echo "checked $KARR_TASK""#;
    let settings = json!({"command": command, "verify": verify, "mode": "ticket", "workspace": workspace});
    let board = w.board("shop", &cards(2), settings);
    board.commit_file("README", "");
    board
}

/// The output, and of each event its first word.
fn outline(log: &str) -> String {
    let short =
        |line: &'_ str| if line.starts_with('[') { line.split(' ').nth(2).unwrap() } else { line }.to_owned();
    log.lines().map(short).collect::<Vec<_>>().join(", ")
}

#[test]
fn output_stands_after_its_event_and_a_card_can_be_singled_out_in_either_workspace() {
    for workspace in ["checkout", "worktree"] {
        let w = World::new();
        let board = tickets(&w, workspace);
        w.tick();
        w.tick();
        board.put_card(1, json!({}));
        w.tick();
        let pass = |id| format!("START, said {id}, END, START, checked {id}, END, DELIVERED");
        let logs = |args: &[&str]| outline(&w.kf(args).stdout).replace("TICKET, ", "");
        assert_eq!(logs(&["logs", "shop"]), [1, 2, 1].map(pass).join(", "), "{workspace}");
        assert_eq!(logs(&["logs", board.dir(), "--card", "1"]), [1, 1].map(pass).join(", "), "{workspace}");
        let none = w.kf(&["logs", "shop", "--card", "9"]);
        assert!(none.stdout.is_empty() && none.stderr.contains("#9"));
    }
}

#[test]
fn rotated_files_come_first_and_nothing_drives_the_terminal() {
    let w = World::new();
    let board = w.board("shop", &[], Value::Null);
    write(&board.path.join(".karr.log.2"), "\x1b[31mone\x1b[0m\n");
    write(&board.path.join(".karr.log.1"), &format!("{}\ntw", "x".repeat(200_000)));
    fs::write(board.path.join(".karr.log"), b"o\n\x07thr\xffee").unwrap();
    let expected = format!("one\n{}\ntwo\n\\u{{7}}thr\u{fffd}ee\n", "x".repeat(200_000));
    assert!(w.kf(&["logs", "shop"]).stdout == expected);
    has(&w.foundation(&["logs", "shpo"]).run().exits(1).stderr, &["did you mean 'shop'"]);
}

#[test]
fn following_loses_no_line_to_a_rotation() {
    let w = World::new();
    let command = format!("seq 1 100; {WAIT_FOR_GO} seq 101 600; karr pick --move done > /dev/null");
    w.board("shop", &cards(1), json!({"command": command, "log_max_size": 1000}));
    let (follower, tick) = (w.foundation(&["logs", "shop", "-f"]).start(), w.foundation(&[]).start());
    until(|| follower.stdout().contains("\n100\n"));
    w.go();
    tick.wait().ok();
    until(|| follower.stdout().contains("DELIVERED"));
    let numbers: Vec<u32> = follower.stdout().lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=600));
}

#[test]
fn following_reaches_into_a_worktree_and_ends_with_its_reader() {
    let w = World::new();
    tickets(&w, "worktree");
    let reader =
        w.command("sh").args(["-c", r#""$0" logs shop --card 2 -f | grep -m1 ^said"#, BINARY]).start();
    w.tick();
    w.tick();
    assert_eq!(reader.wait().ok().stdout, "said 2\n");
}
