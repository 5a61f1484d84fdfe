//! One card's trouble starves no other, and the base's trouble costs one card.

use super::*;

#[test]
fn a_card_whose_setup_fails_is_passed_over_then_waits_and_in_the_end_is_blocked() {
    let world = World::new();
    let setup = r#"echo "$KARR_TASK" >> "$OUT/set-up"; [ "$KARR_TASK" != 1 ]"#;
    let board = board(&world, 3, json!({"setup": setup, "command": FINISH_TASK}));
    world.tick();
    world.tick();
    assert_eq!((world.read("set-up").as_str(), &board.card(1)["blocked"]), ("1\n2\n3\n", &json!(false)));
    assert_eq!(board.statuses(), ["todo", "review", "review"]);
    assert_says(&world.kf(&["--dry-run"]).stdout, "`setup` failed");

    for _ in 0..2 {
        let mut failures = board.state()["setup_failures"].clone();
        failures["1"]["until"] = stamp(1).into();
        board.edit_state(json!({"setup_failures": failures}));
        world.tick();
    }
    assert_says(board.card(1)["block_reason"].as_str().unwrap(), "`setup` failed");
}

/// Its base is red, which has just cost card 1.
fn red_board(world: &World) -> Repo {
    let more =
        json!({"command": format!("{COUNT}{FINISH_TASK}"), "verify": "test -e green", "max_attempts": 1});
    let board = board(world, 3, more);
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#}]}));
    (0..3).for_each(|_| drop(world.tick()));
    assert_eq!(world.runs().len(), 1);
    board
}

#[test]
fn a_red_base_stops_the_board_until_it_moves_and_the_owner_is_told_once() {
    let world = World::new();
    let board = red_board(&world);
    assert_eq!(world.read("told").lines().filter(|line| line.contains("fails on the base too")).count(), 1);
    assert_says(&world.kf(&["digest"]).stdout, "fails on the base too");
    board.commit_file("green", "");
    world.tick();
    assert_eq!(board.statuses(), ["todo", "review", "todo"]);
}

#[test]
fn an_expedite_card_runs_on_a_red_base_and_wake_lets_the_others() {
    let world = World::new();
    let board = red_board(&world);
    board.put_card(3, json!({"class": "expedite"}));
    world.tick();
    world.tick();
    assert_eq!(world.runs(), ["1 1", "3 3"]);
    world.kf(&["wake", "shop"]);
    world.tick();
    assert_eq!(world.runs().len(), 3);
}

#[test]
fn a_card_that_fails_on_a_green_base_stops_no_other() {
    let world = World::new();
    let more =
        json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": "! test -e card1", "max_card_runs": 1});
    let board = board(&world, 2, more);
    world.tick();
    world.tick();
    assert_eq!((&board.card(1)["blocked"], &board.card(2)["status"]), (&json!(true), &json!("review")));
}

#[test]
fn the_repair_of_the_base_reaches_the_card_that_failed_on_it() {
    for failing in ["verify", "setup"] {
        let world = World::new();
        let more = json!({"command": format!("{COMMIT}{FINISH_TASK}"), "max_attempts": 1, failing: "touch log; test -e green"});
        let board = board(&world, 1, more);
        world.tick();
        board.commit_file("green", "");
        board.does("edit 1 --unblock");
        world.kf(&["wake", "shop"]);
        world.tick();
        assert_eq!(board.statuses(), ["review"], "{failing}");
    }
}

#[test]
fn correcting_the_check_ends_the_wait_for_a_red_base() {
    let world = World::new();
    let board = red_board(&world);
    board.settings(settings(json!({"command": FINISH_TASK, "verify": "true"})));
    world.tick();
    assert_eq!(board.card(2)["status"], "review");
}
