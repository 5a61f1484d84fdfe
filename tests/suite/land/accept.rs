//! Landing a card by hand, and the base that it must never break.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_landed_card_is_done_its_branches_are_gone_and_the_owners_checkout_is_untouched() {
    let world = World::new();
    let board =
        shop(&world, &cards(1), json!({"verify": TRACED, "on_done": r#"git push -q origin "$KARR_BRANCH""#}));
    let origin = publish(&world, &board);
    world.tick();
    write(&board.path.join("README"), "a draft\n");
    let commit = tip(&board, "karr/1");
    assert_says(&kf(&board, &["accept", "1"]).ok().stdout, "shop#1 landed on origin/main");
    assert_eq!((tip(&origin, "main"), statuses(&origin)), (commit, "done".into()));
    let left = [
        board.refs("refs/heads/karr"),
        origin.refs("refs/heads/karr"),
        origin.refs("refs/karr-work"),
        origin.refs("refs/karr-work-notes"),
    ];
    assert_eq!(left.concat(), [""; 0]);
    assert_eq!(board.git(&["status", "--porcelain"]), " M README\n");
    assert_eq!(
        world.read("checked"),
        "README card1\n",
        "the very files that have passed are not checked again"
    );
}

#[test]
fn the_merge_is_checked_with_the_verify_of_today() {
    let world = World::new();
    let board = shop(&world, &cards(2), json!({"verify": TRACED}));
    ticks(&world, 2);
    board.settings(json!({"mode": "ticket", "workspace": "worktree", "verify": format!("{TRACED}; true")}));
    kf(&board, &["accept", "1", "2"]).ok();
    assert_eq!(world.read("checked"), "README card1\nREADME card2\nREADME card1\nREADME card1 card2\n");
    assert!(board.path.join("card2").exists() && board.git(&["status", "--porcelain"]).is_empty());
    assert_eq!(board.git(&["log", "-1", "--format=%s"]), "Merge card 2: Card 2\n");
}

#[test]
fn two_cards_that_fail_only_together_leave_the_base_green_and_the_second_gets_the_merge() {
    let world = World::new();
    let board = shop(&world, &cards(2), json!({"verify": NOT_BOTH, "max_attempts": 1}));
    let origin = publish(&world, &board);
    ticks(&world, 2);
    assert_says(
        &kf(&board, &["accept", "1", "2"]).exits(1).stderr,
        "shop#2 did not land: its merge with origin/main fails",
    );
    assert_eq!((files(&origin, "main"), statuses(&origin)), ("README card1".into(), "done todo".into()));
    assert!(body(&origin, 2).contains("they clash") && origin.card(2)["blocked"] == false);
    world.tick();
    assert_eq!(world.read("saw"), "README\ncard1\ncard2\n");
    assert!(world.read("prompt").starts_with("Card #2 is back. It could not be merged."));
}

#[test]
fn a_conflict_goes_back_with_the_merge_open_on_whichever_machine_runs_it() {
    let world = World::new();
    let work = r#"cat README > "$OUT/readme"; echo "card $KARR_TASK" > README"#;
    let board = shop(&world, &cards(2), json!({"command": agent(work)}));
    let origin = publish(&world, &board);
    ticks(&world, 2);
    kf(&board, &["accept", "1"]).ok();
    assert_eq!(evidence(&world, 2)["flags"], json!(["conflicts"]));
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "conflicts with origin/main in README");
    let two = clone(&world, &origin, "two");
    std::fs::copy(board.path.join(".karr"), two.path.join(".karr")).unwrap();
    world.kf(&["--config", &world.machine("m2", json!({"dirs": [two.path]}))]);
    assert_says(&world.read("readme"), "<<<<<<<");
    kf(&board, &["accept", "2"]).ok();
    assert_eq!(origin.git(&["show", "main:README"]), "card 2\n");
    assert_eq!(board.refs("refs/heads/karr"), [""; 0]);
}

#[test]
fn returns_by_a_landing_go_on_counting_towards_max_card_runs() {
    let world = World::new();
    let work = r#"echo $$ > README"#;
    let command = agent(work).replace(CLAIM, "");
    let board = shop(&world, &cards(1), json!({"command": command, "max_card_runs": 2, "max_attempts": 1}));
    for (round, is_blocked) in [("one", false), ("two", true)] {
        world.tick();
        board.commit_file("README", round);
        kf(&board, &["accept", "1"]).exits(1);
        assert_eq!(board.card(1)["blocked"], is_blocked, "{round}");
    }
}

/// A board with a delivered card, and an `accept` of it that is held in its check.
fn held_in_its_check(world: &World) -> (Repo, Repo, Running) {
    let board = shop(
        world,
        &cards(1),
        json!({"verify": format!("{TRACED}; if ls | grep -q later; then {PAUSE} fi")}),
    );
    let origin = publish(world, &board);
    world.tick();
    board.commit_file("later", "");
    board.git(&["push", "-q"]);
    let accept = board.command(BINARY).args(["accept", "1"]).start();
    until_busy(world);
    (board, origin, accept)
}

#[test]
fn a_base_that_moves_during_the_check_is_merged_and_checked_again() {
    let world = World::new();
    let (_, origin, accept) = held_in_its_check(&world);
    let two = clone(&world, &origin, "two");
    two.commit_file("meanwhile", "");
    two.git(&["push", "-q"]);
    world.go();
    accept.wait().ok();
    assert_eq!(files(&origin, "main"), "README card1 later meanwhile");
    assert!(world.read("checked").ends_with("README card1 later\nREADME card1 later meanwhile\n"));
}

#[test]
fn a_card_that_is_sent_back_during_its_check_does_not_land() {
    let world = World::new();
    let (_, origin, accept) = held_in_its_check(&world);
    kf(&clone(&world, &origin, "two"), &["revise", "1", "-m", "Wait"]).ok();
    world.go();
    assert_says(&accept.wait().exits(1).stderr, "somebody moved the card to todo");
    assert_eq!((files(&origin, "main"), statuses(&origin)), ("README later".into(), "todo".into()));
}

#[test]
fn an_interrupted_accept_is_taken_back_and_a_killed_one_is_finished_by_a_tick() {
    for (signal, base, status) in
        [(Signal::SIGINT, "README later", "review"), (Signal::SIGKILL, "README card1 later", "done")]
    {
        let world = World::new();
        let (_, origin, accept) = held_in_its_check(&world);
        accept.signal(signal);
        accept.wait().exits(128 + signal as i32);
        world.go();
        world.tick();
        assert_eq!((files(&origin, "main"), statuses(&origin)), (base.into(), status.into()));
    }
}

#[test]
fn a_person_need_not_wait_for_a_running_agent_or_end_a_pause() {
    let world = World::new();
    let board = shop(
        &world,
        &cards(2),
        json!({"command": agent(&format!("touch card$KARR_TASK; [ $KARR_TASK = 1 ] || {{ {PAUSE} }}"))}),
    );
    world.tick();
    let tick = world.foundation(&[]).start();
    until_busy(&world);
    world.kf(&["pause"]);
    kf(&board, &["accept", "1"]).ok();
    world.go();
    tick.wait().ok();
    assert_eq!(statuses(&board), "done review");
}

#[test]
fn a_card_lands_on_the_branch_that_it_was_cut_from() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    board.git(&["switch", "-qc", "experiment"]);
    board.commit_file("idea", "");
    kf(&board, &["accept", "1"]).ok();
    assert_eq!([files(&board, "main"), files(&board, "experiment")], ["README card1", "README idea"]);
}

#[test]
fn a_branch_that_has_moved_lands_only_with_tip_and_is_then_checked() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": TRACED}));
    world.tick();
    board.git(&["switch", "-q", "karr/1"]);
    board.commit_file("polish", "");
    board.git(&["switch", "-q", "main"]);
    let refused = kf(&board, &["accept", "1"]).exits(1).stderr;
    assert!(refused.contains("Add polish") && refused.contains("accept shop#1 --tip"), "{refused}");
    kf(&board, &["accept", "1", "--tip"]).ok();
    assert!(world.read("checked").ends_with("README card1 polish\n") && board.path.join("polish").exists());
    assert_eq!(board.card(1)["commit"], tip(&board, "main"));
}

#[test]
fn a_card_without_a_commit_lands_its_branch_and_one_from_the_checkout_is_just_closed() {
    let world = World::new();
    let waiting = json!({"status": "review", "claimed_by": "agent", "claimed_at": stamp(0)});
    let board = world.board("shop", &[waiting.clone(), waiting], json!({"command": "true"}));
    board.commit_file("README", "");
    board.git(&["switch", "-qc", "karr/1"]);
    board.commit_file("by-hand", "");
    board.git(&["switch", "-q", "main"]);
    kf(&board, &["accept", "1", "2"]).ok();
    assert_eq!((files(&board, "main"), statuses(&board)), ("README by-hand".into(), "done done".into()));
}

#[test]
fn a_board_without_a_review_column_lands_its_finished_cards() {
    let world = World::new();
    let command = format!(r#"{COMMIT}karr move "$KARR_TASK" done"#);
    let settings = |land| json!({"mode": "ticket", "workspace": "worktree", "command": command, "verify": "true", "land": land});
    let board = shop(&world, &cards(2), settings("review"));
    board.put_config(json!({"statuses": ["todo", "doing", "done"], "defaults": {"status": "todo"}}));
    world.tick();
    kf(&board, &["accept", "1"]).ok();
    board.settings(settings("auto"));
    world.tick();
    assert_eq!(files(&board, "main"), "README card1 card2");
}

#[test]
fn the_owners_hook_may_accept() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"on_drained": "karr-foundation accept 1"}));
    world.tick();
    assert_eq!((files(&board, "main"), statuses(&board)), ("README card1".into(), "done".into()));
}

#[test]
fn a_landed_card_that_was_moved_back_to_review_is_closed_again() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    kf(&board, &["accept", "1"]).ok();
    let landed = tip(&board, "main");
    board.karr(&["move", "1", "review", "--claim", "me"]);
    kf(&board, &["accept", "1"]).ok();
    assert_eq!((statuses(&board), tip(&board, "main")), ("done".into(), landed));
}

#[test]
fn an_owner_who_undoes_a_landing_by_a_reset_has_not_lost_the_work() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    kf(&board, &["accept", "1"]).ok();
    board
        .command("sh")
        .args([
            "-c",
            "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
        ])
        .run()
        .ok();
    assert_eq!(files(&board, board.card(1)["commit"].as_str().unwrap()), "README card1");
}

#[test]
fn an_accept_that_has_waited_for_a_killed_landing_ends_that_ones_check_first() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": "true"}));
    world.tick();
    board.commit_file("later", "by the owner\n");
    let verify = format!(r#"[ -e "$OUT/busy" ] || {{ echo $$ > "$OUT/pids"; {PAUSE} }}"#);
    board.settings(json!({"mode": "ticket", "workspace": "worktree", "command": "true", "verify": verify}));
    let accept = || board.command(BINARY).args(["accept", "1"]).start();
    let first = accept();
    until_busy(&world);
    let passes = || {
        let files = board.path.join(".git/karr-foundation/runs").read_dir().unwrap().flatten();
        files.filter(|file| file.path().extension().is_some_and(|kind| kind == "json")).count()
    };
    let second = accept();
    until(|| passes() == 2);
    first.signal(nix::sys::signal::SIGKILL);
    second.wait().ok();
    assert!(!alive(world.pids()[0]));
}
