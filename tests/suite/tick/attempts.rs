//! Which cards are charged for a run, and when they are blocked.

use crate::world::*;

const STUCK_REASON: &str = "auto-block: no progress after 2 attempts (foundation)";

/// Does `first` on the first run, and nothing on later ones.
fn only_once(first: &str) -> String {
    format!(r#"{COUNT} [ "$(wc -l < "$OUT/runs")" != 1 ] || {first}"#)
}

#[test]
fn a_card_that_somebody_else_holds_is_never_charged() {
    let world = World::new();
    let held = json!({"status": "in-progress", "claimed_by": "other", "claimed_at": stamp(0)});
    let board = world.board("shop", &[held, json!({})], json!({"command": FINISH_NEXT, "max_attempts": 1}));
    world.tick();
    assert_eq!(
        (board.statuses(), &board.card(1)["blocked"]),
        (vec!["in-progress".to_owned(), "done".to_owned()], &json!(false))
    );
}

#[test]
fn a_card_that_the_agent_claims_and_leaves_is_blocked_under_any_claim_name() {
    for claim in ["\"$KARR_CLAIM\"", "its-own-name"] {
        let world = World::new();
        let board = world.board(
            "shop",
            &cards(1),
            json!({"command": only_once(&format!("karr pick --claim {claim}"))}),
        );
        let remote = world.remote_for(&board);
        world.tick();
        assert_eq!((world.runs().len(), &remote.card(1)["block_reason"]), (3, &json!(STUCK_REASON)));
        assert_eq!(board.karr(&["log", "--json"]).json().as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_claim_that_the_agent_did_not_make_costs_no_attempt() {
    let world = World::new();
    let board =
        world.board("shop", &cards(1), json!({"command": only_once(&format!("{AS_PERSON}karr pick"))}));
    world.tick();
    assert_eq!((world.runs().len(), &board.state()["last_outcome"]), (2, &json!("progress")));
    world.tick();
    assert_eq!(
        (world.runs().len(), &board.state()["attempts"], &board.card(1)["blocked"]),
        (3, &json!({}), &json!(false))
    );
}

#[test]
fn another_machine_with_the_same_email_is_not_taken_for_our_agent() {
    let world = World::new();
    let command =
        format!("{}; karr pick --move done", only_once("karr --dir ../other pick --claim elsewhere"));
    let board = world.board("shop", &cards(4), json!({"command": command, "max_attempts": 1}));
    world.clone_of(&world.remote_for(&board), "other");
    world.tick();
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (3, &json!(false)));
}

#[test]
fn a_card_claimed_elsewhere_just_before_the_block_is_spared() {
    let world = World::new();
    let command = format!("{AS_PERSON}karr --dir ../other pick --claim other");
    let settings = json!({"mode": "ticket", "max_attempts": 1, "command": command});
    let board = world.board("shop", &cards(1), settings);
    world.clone_of(&world.remote_for(&board), "other");
    world.tick();
    assert!(
        board.log().contains("VETO task#1 -- other claimed the card") && board.card(1)["blocked"] == false
    );
}

#[test]
fn cards_handed_off_are_left_alone_even_when_review_is_workable() {
    let world = World::new();
    let command = r#"id=$(karr pick --status todo --json | sed -n 's/.*"id":\([0-9]*\).*/\1/p'); [ -z "$id" ] || karr handoff $id"#;
    let board =
        world.board("shop", &cards(3), json!({"command": command, "skip_statuses": [], "max_attempts": 1}));
    world.tick();
    assert!(board.cards().iter().all(|card| card["status"] == "review" && card["blocked"] == false));
}

#[test]
fn finishing_another_card_does_not_help_the_assigned_one() {
    let world = World::new();
    let board = world.board("shop", &cards(2), json!({"mode": "ticket", "command": "karr move 2 done"}));
    world.tick();
    assert_eq!(
        (&board.state()["last_outcome"], &board.state()["attempts"]),
        (&json!("stuck"), &json!({"1": 1}))
    );
    assert!(board.log().contains("STALL task#1 -- no report from the agent"));
}

#[test]
fn a_ticket_that_stalls_twice_is_blocked_also_under_an_expired_claim() {
    for card in [json!({}), json!({"claimed_by": "other", "claimed_at": stamp(7200)})] {
        let world = World::new();
        let board = world.board("shop", &[card], json!({"mode": "ticket", "command": COUNT}));
        (0..3).for_each(|_| drop(world.tick()));
        assert_eq!((world.runs().len(), &board.card(1)["block_reason"]), (2, &json!(STUCK_REASON)));
    }
}

#[test]
fn attempts_are_cleared_only_when_that_card_moves() {
    let world = World::new();
    let command = format!(r#"[ "$KARR_TASK" = 1 ] || {FINISH_TASK}"#);
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "max_attempts": 3, "command": command}));
    world.tick();
    board.put_card(2, json!({"priority": "high"}));
    world.tick();
    world.tick();
    assert_eq!(board.state()["attempts"], json!({"1": 2}));
    board.karr(&["edit", "1", "-a", "a hint"]);
    world.tick();
    assert_eq!(board.state()["attempts"], json!({"1": 1}));
}

#[test]
fn commits_cost_no_attempt_but_no_card_gets_runs_for_ever() {
    let world = World::new();
    let command = format!("{COUNT} git commit -q --allow-empty -m step");
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "max_card_runs": 3, "command": command}));
    (0..4).for_each(|_| drop(world.tick()));
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (3, &json!(true)));
    board.karr(&["edit", "1", "--unblock"]);
    (0..4).for_each(|_| drop(world.tick()));
    assert_eq!(world.runs().len(), 6);
}

#[test]
fn a_card_that_a_person_blocks_and_unblocks_starts_afresh() {
    let world = World::new();
    let command = format!("{COUNT} git commit -q --allow-empty -m step");
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "max_card_runs": 2, "command": command}));
    world.tick();
    board.karr(&["edit", "1", "--block", "needs a better description"]);
    world.tick();
    board.karr(&["edit", "1", "--unblock"]);
    world.tick();
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (2, &json!(false)));
}

#[test]
fn an_agent_that_only_takes_notes_is_stopped() {
    let world = World::new();
    let board =
        world.board("shop", &cards(1), json!({"command": format!("{COUNT} karr edit 1 -a thinking")}));
    world.tick();
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (6, &json!(true)));
}

#[test]
fn a_card_that_keeps_timing_out_is_blocked() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "max_runtime": 1, "max_card_runs": 2, "cooldown_base": 0, "command": "sleep 600"});
    let board = world.board("shop", &cards(1), settings);
    world.tick();
    assert_eq!((&board.state()["attempts"], &board.card(1)["blocked"]), (&json!({}), &json!(false)));
    world.tick();
    assert_eq!(
        board.card(1)["block_reason"],
        "auto-block: not finished after 2 runs; the last run timed out after 1s (foundation)"
    );
}

#[test]
fn somebody_elses_change_does_not_turn_an_outage_into_an_attempt() {
    let world = World::new();
    let command = format!("{AS_PERSON}karr create other; echo 'API Error: 429'");
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "max_attempts": 1, "command": command}));
    world.tick();
    assert_eq!(
        (&board.state()["last_error_class"], &board.card(1)["blocked"]),
        (&json!("rate-limit"), &json!(false))
    );
}

#[test]
fn a_remote_that_goes_away_during_the_run_costs_the_card_nothing() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"mode": "ticket", "max_attempts": 1, "command": "mv ../shop.git ../away.git"}),
    );
    world.remote_for(&board);
    world.tick();
    assert!(
        board.card(1)["blocked"] == false && board.log().contains("this run does not count against the card")
    );
}

#[test]
fn cards_waiting_in_review_collect_no_runs() {
    let world = World::new();
    let command = r#"karr handoff "$(karr pick --compact | sed 's/^Picked task \([0-9]*\).*/\1/')""#;
    let board = world.board("shop", &cards(3), json!({"command": command}));
    world.tick();
    assert_eq!(
        (&board.card(3)["status"], &board.state()["card_runs"]["1"]["runs"]),
        (&json!("review"), &json!(0))
    );
}
