//! Somebody else's word on a card ends its run and its delivery. The work is kept, and nothing is charged.

use super::*;

/// For a script that also plays the owner, who then acts at just the right moment.
fn unconfined(settings: Value) -> Value {
    overlay(settings, &json!({"sandbox": "off"}))
}

const SHIP: &str = r#"touch "$OUT/shipped""#;

#[track_caller]
fn assert_withdrawn(world: &World, board: &Repo, why: &str) {
    assert_says(&world.kf(&["logs", "shop"]).stdout, &format!("VETO task#1 -- {why}"));
    assert_eq!((files(board, "karr/1"), world.processes()), (vec!["README".into(), "card1".into()], vec![]));
    assert!(!world.out.join("shipped").exists() && board.cards().iter().all(|card| card["commit"].is_null()));
    assert_eq!((&board.state()["attempts"], board.cooling()), (&json!({}), 0));
}

#[test]
fn each_way_of_saying_no_ends_the_agent_even_after_its_handoff() {
    for (line, why) in [
        ("edit 1 --block no", "somebody blocked the card"),
        ("archive 1", "somebody archived the card"),
        ("delete 1 --yes", "somebody deleted the card"),
        ("move 1 done", "somebody finished the card"),
        ("move 1 backlog", "somebody moved the card to backlog"),
        ("edit 1 --claim ann", "ann claimed the card"),
    ] {
        let world = World::new();
        let command = format!("{COMMIT}env -u KARR_CLAIM karr move 1 done; {COUNT} sleep 600");
        let board = board(&world, 1, json!({"command": command, "on_done": SHIP}));
        let tick = world.foundation(&[]).start();
        until(|| world.runs().len() == 1);
        board.does(line);
        tick.wait().ok();
        assert_withdrawn(&world, &board, why);
    }
}

#[test]
fn a_note_is_no_veto_and_is_kept() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": format!("{COUNT}{WAIT_FOR_GO}{COMMIT}{FINISH_TASK}")}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    board.does("edit 1 -a hint --priority high");
    world.go();
    tick.wait().ok();
    assert_eq!((board.statuses(), body(&board, 1)), (vec!["review".into()], "hint".into()));
}

#[test]
fn a_run_cannot_undo_a_veto() {
    let world = World::new();
    let command = format!("{COMMIT}{AS_PERSON}karr edit 1 --block no; karr edit 1 --unblock; {FINISH_TASK}");
    let board = board(&world, 1, unconfined(json!({"command": command, "on_done": SHIP})));
    world.tick();
    assert_withdrawn(&world, &board, "somebody blocked the card");
    assert_eq!(board.card(1)["block_reason"], "no");
}

#[test]
fn a_block_on_the_remote_just_before_the_check_passes_ships_nothing() {
    let world = World::new();
    let verify = format!(r#"cd "$OUT/../other"; {AS_PERSON}karr edit 1 --block no"#);
    let command = format!("{COMMIT}{FINISH_TASK}");
    let board = board(&world, 1, unconfined(json!({"command": command, "verify": verify, "on_done": SHIP})));
    world.clone_of(&world.remote_for(&board), "other");
    world.tick();
    assert_withdrawn(&world, &board, "somebody blocked the card");
}

#[test]
fn a_block_on_the_remote_ends_a_run_that_never_asks() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": format!("{COMMIT}{COUNT} sleep 600")}));
    let other = world.clone_of(&world.remote_for(&board), "other");
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    other.does("edit 1 --block no");
    tick.wait().ok();
    assert_withdrawn(&world, &board, "somebody blocked the card");
}

#[test]
fn a_run_whose_lease_was_taken_delivers_nothing_and_leaves_that_lease_alone() {
    let world = World::new();
    let command = format!("{COMMIT}{COUNT}{WAIT_FOR_GO}{FINISH_TASK}");
    let board = board(&world, 1, json!({"command": command, "on_done": SHIP}));
    let remote = world.remote_for(&board);
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    // The same host name and claim, as on two machines that were set up from one image.
    let ours: Value = serde_json::from_str(&remote.blob("refs/karr-lease/1")).unwrap();
    remote.put(&[("refs/karr-lease/1", overlay(ours, &json!({"run": "another"})).to_string())]);
    world.go();
    tick.wait().ok();
    assert_withdrawn(&world, &board, "a run on ");
    assert_says(&remote.blob("refs/karr-lease/1"), "another");
    assert!(remote.refs("refs/karr-work").is_empty());
}

#[test]
fn a_lease_is_renewed_while_its_card_is_in_hand() {
    let world = World::new();
    // Each command may take this long, and the lease lasts little longer than one of them.
    let wait = format!("{COUNT}{WAIT_FOR_GO}");
    let board = board(&world, 1, json!({"max_runtime": 20, "command": format!("{wait}{FINISH_TASK}")}));
    let remote = world.remote_for(&board);
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    let first = remote.blob("refs/karr-lease/1");
    until(|| remote.refs("refs/karr-lease").is_empty() || remote.blob("refs/karr-lease/1") != first);
    assert_eq!(remote.refs("refs/karr-lease").len(), 1);
    world.go();
    tick.wait().ok();
    assert!(remote.refs("refs/karr-lease").is_empty());
}

#[test]
fn a_refusal_for_the_agents_claim_says_how_to_stop_it_and_a_veto_releases_that_claim() {
    let world = World::new();
    let board =
        board(&world, 1, json!({"command": format!("karr move 1 in-progress; {COMMIT}{COUNT} sleep 600")}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    assert_says(&board.refuses(1, "edit 1 --block no").stderr, "karr edit 1 --release --block WHY");
    board.karr(&["edit", "1", "--block", "no", "--claim", board.card(1)["claimed_by"].as_str().unwrap()]);
    tick.wait().ok();
    assert!(board.card(1)["claimed_by"].is_null());
}

#[test]
fn a_draining_run_cannot_take_up_a_card_that_somebody_has_just_stopped() {
    for (stop, undo) in [("edit 2 --block no", "edit 2 --unblock"), ("move 2 backlog", "move 2 todo")] {
        let world = World::new();
        let command = format!("{AS_PERSON}karr {stop}; karr {undo}; karr move 2 done; karr move 1 done");
        let board = world.board("shop", &cards(2), json!({"command": command}));
        world.tick();
        assert!(board.card(1)["status"] == "done" && board.card(2)["status"] != "done", "{stop}");
    }
}

#[test]
fn what_the_owner_does_to_the_branch_during_a_run_stands_and_the_next_run_goes_on_from_it() {
    for (change, expected) in [
        ("git branch -f karr/1 karr/1^", &["README", "good"][..]),
        ("git branch -D karr/1", &["README"]),
        (
            "git switch -q karr/1; touch owners; git add owners; git commit -qm Fix; git switch -q main",
            &["README", "bad", "good", "more", "owners"],
        ),
    ] {
        let world = World::new();
        let board = board(&world, 1, json!({"command": add("good") + &add("bad")}));
        world.tick();
        let command = format!(r#"{}(cd "$KARR_CHECKOUT"; {change}); {FINISH_TASK}"#, add("more"));
        board.settings(settings(unconfined(json!({"command": command, "on_done": SHIP}))));
        world.tick();
        assert!(board.statuses() == ["todo"] && !world.out.join("shipped").exists(), "{change}");
        board.settings(settings(json!({"command": FINISH_TASK})));
        world.tick();
        assert_eq!(files(&board, board.card(1)["commit"].as_str().unwrap()), expected);
    }
}

#[test]
fn a_delivery_waits_while_the_owner_has_its_branch_checked_out_and_the_digest_says_so() {
    let world = World::new();
    let command = format!(r#"{COUNT}{COMMIT} git -C "$KARR_CHECKOUT" switch -q karr/1; {FINISH_TASK}"#);
    let board = board(&world, 1, unconfined(json!({"command": command})));
    world.tick();
    assert_says(&world.kf(&["digest"]).stdout, "karr/1 cannot be moved while it is checked out");
    assert_eq!(board.statuses(), ["todo"]);
    board.git(&["switch", "-q", "main"]);
    world.tick();
    assert_eq!(
        (board.statuses(), files(&board, "karr/1").len(), world.runs().len()),
        (vec!["review".into()], 2, 1)
    );
}
