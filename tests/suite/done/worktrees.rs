//! A worktree for each card.

use super::*;

#[test]
fn a_card_is_worked_checked_and_shipped_on_its_own_branch_and_the_checkout_is_untouched() {
    let world = World::new();
    let on_done = r#"[ "$KARR_REPO" = "$PWD" ] && echo "$KARR_BRANCH ${KARR_CLAIM##*-}" > "$OUT/shipped""#;
    let board = board(
        &world,
        1,
        json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": "test -e card1", "on_done": on_done}),
    );
    write(&board.path.join("README"), "the owner's edit\n");
    world.tick();
    assert_eq!(
        (board.git(&["show", "karr/1:card1"]).as_str(), world.read("shipped").as_str()),
        ("1\n", "karr/1 1\n")
    );
    assert_eq!((board.git(&["status", "--porcelain"]).as_str(), worktrees(&world)), (" M README\n", 0));
}

#[test]
fn the_branch_is_cut_from_the_remotes_newest_default_branch() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": FINISH_TASK}));
    let other = world.clone_of(&world.remote_for(&board), "other");
    other.commit_file("news", "fresh\n");
    other.git(&["push", "-q", "origin", "main"]);
    world.tick();
    assert_eq!(board.git(&["show", "karr/1:news"]), "fresh\n");
}

#[test]
fn a_card_that_comes_back_finds_its_worktree_as_it_left_it_and_setup_runs_once() {
    let world = World::new();
    let command =
        format!("{TELL_PLACE} echo more >> draft; [ $(wc -l < draft) = 1 ] || {{ {COMMIT}{FINISH_TASK}}}");
    let board = board(&world, 1, json!({"command": command, "setup": COUNT}));
    world.tick();
    assert_says(&world.kf(&["--status"]).stdout, place(&world).to_str().unwrap());
    world.tick();
    assert_eq!((board.statuses(), world.runs().len()), (vec!["review".to_owned()], 1));
    assert_eq!(board.git(&["show", "karr/1:draft"]), "more\nmore\n");
}

#[test]
fn a_failing_on_done_blocks_the_card_and_keeps_the_worktree() {
    let world = World::new();
    let board = board(
        &world,
        2,
        json!({"command": format!("{COMMIT}{FINISH_TASK}"), "on_done": "[ $KARR_TASK = 2 ] || { echo push refused; exit 1; }"}),
    );
    world.tick();
    world.tick();
    assert_eq!(
        (&board.card(1)["block_reason"], worktrees(&world)),
        (&json!("on_done failed (exit=1: push refused)"), 1)
    );
}

#[test]
fn cards_run_side_by_side_with_their_own_logs_and_ship_one_at_a_time() {
    let world = World::new();
    let on_done = r#"mkdir "$OUT/shipping" && sleep 0.2 && rmdir "$OUT/shipping""#;
    let command =
        format!(r#"{COUNT} echo "hello from $((KARR_TASK * 11))"; {WAIT_FOR_GO}{COMMIT}{FINISH_TASK}"#);
    let board = board(&world, 4, json!({"parallel": 3, "command": command, "on_done": on_done}));
    world.config(json!({"concurrent": 8}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 3);
    world.tick();
    world.go();
    assert_eq!(tick.wait().ok().stderr, "");
    assert_eq!(
        (board.statuses(), worktrees(&world)),
        (["review", "review", "review", "todo"].map(str::to_owned).into(), 0)
    );
    let log = world.kf(&["logs", "shop", "--card", "2"]).stdout;
    assert!(log.contains("hello from 22") && !log.contains("hello from 11"), "{log}");
}

#[test]
fn an_existing_branch_and_a_worktree_deleted_by_hand_are_taken_up_again() {
    let world = World::new();
    let command = format!(r#"{TELL_PLACE} git commit -q --allow-empty -m step"#);
    let board = board(&world, 1, json!({"command": command, "setup": COUNT}));
    board.git(&["switch", "-qc", "karr/1"]);
    board.commit_file("begun", "");
    board.git(&["switch", "-q", "main"]);
    board.commit_file("later", "");
    world.tick();
    std::fs::remove_dir_all(place(&world)).unwrap();
    assert_eq!(world.tick().stderr, "");
    assert_eq!(
        (board.git(&["log", "--format=%s", "karr/1"]).as_str(), world.runs().len()),
        ("step\nstep\nAdd begun\nAdd README\n", 2)
    );
}

#[test]
fn a_branch_that_the_owner_has_checked_out_is_named_and_the_next_card_is_worked() {
    let world = World::new();
    board(&world, 2, json!({"command": COUNT})).git(&["checkout", "-q", "-b", "karr/1"]);
    assert!(world.tick().stderr.contains("karr/1 is checked out in"));
    assert_eq!(world.runs(), ["2 2"]);
}

#[test]
fn what_keeps_a_worktree_from_being_ready_is_named_and_costs_no_run() {
    let world = World::new();
    let board = world.board("shop", &cards(1), Value::Null);
    let complaint_with = |more: Value| {
        board.settings(settings(overlay(json!({"command": COUNT, "max_attempts": 1}), &more)));
        world.tick().stderr
    };
    assert!(complaint_with(json!({})).contains("no commit"));
    board.commit_file("README", "");
    assert!(complaint_with(json!({"base": "mian"})).contains("base 'mian' names no commit"));
    assert!(
        complaint_with(json!({"setup": "echo no npm; exit 3"})).contains("`setup` failed (exit=3: no npm)")
    );
    assert!(world.runs().is_empty() && board.card(1)["blocked"] == false);
    assert_eq!(complaint_with(json!({"setup": r#"touch "$OUT/set-up""#})), "");
    assert!(world.runs().len() == 1 && world.out.join("set-up").exists());
}

#[test]
fn clean_worktrees_do_not_pile_up_whoever_finishes_their_cards() {
    let world = World::new();
    let board = board(
        &world,
        13,
        json!({"parallel": 4, "command": format!("{COMMIT} [ $KARR_TASK = 1 ] || {FINISH_TASK}")}),
    );
    world.config(json!({"concurrent": 4}));
    world.tick();
    board.karr(&["move", "1", "done"]);
    (0..3).for_each(|_| assert_eq!(world.tick().stderr, ""));
    assert_eq!((worktrees(&world), board.refs("refs/heads/karr").len()), (0, 13));
}

#[test]
fn what_happens_during_setup_still_stops_the_agent() {
    for (setup, sign) in [("karr-foundation pause", "Paused"), ("karr archive 1", "archived:1")] {
        let world = World::new();
        board(&world, 1, json!({"command": COUNT, "setup": setup}));
        world.tick();
        assert!(world.runs().is_empty(), "{setup}");
        assert_says(&world.kf(&["status"]).stdout, sign);
    }
}

#[test]
fn a_card_waits_until_the_one_it_depends_on_has_passed_its_check() {
    let world = World::new();
    let verify = format!(r#"touch "$OUT/checking"; {WAIT_FOR_GO}"#);
    let board = board(
        &world,
        2,
        json!({"parallel": 2, "stack": 1, "command": format!("{COUNT}{FINISH_TASK}"), "verify": verify}),
    );
    board.put_card(2, json!({"depends_on": [1]}));
    world.config(json!({"concurrent": 2}));
    let tick = world.foundation(&[]).start();
    until(|| world.out.join("checking").exists());
    assert_says(&world.kf(&["--dry-run"]).stdout, "skip");
    world.tick();
    assert_eq!(world.runs(), ["1 1"]);
    world.go();
    tick.wait().ok();
    assert_eq!(board.statuses(), ["review"; 2]);
}

#[test]
fn the_delivery_is_the_last_commit_on_whatever_branch_it_was_made() {
    for stray in ["git checkout -qb fix", "git checkout -q --detach"] {
        let world = World::new();
        let board = board(&world, 1, json!({"command": format!("{stray}; {COMMIT}{FINISH_TASK}")}));
        world.tick();
        let commit = board.git(&["rev-parse", "karr/1"]);
        assert_eq!((board.git(&["show", "karr/1:card1"]).as_str(), worktrees(&world)), ("1\n", 0));
        assert_eq!([&board.card(1)["branch"], &board.card(1)["commit"]], ["karr/1", commit.trim()]);
        assert_says(&board.karr(&["show", "1"]).stdout, commit.trim());
        assert_says(
            &board.log(),
            &format!("DELIVERED task#1 -- review, on branch karr/1 at {}", &commit[..7]),
        );
    }
}
