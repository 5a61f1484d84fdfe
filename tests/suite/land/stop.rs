//! Seeing what runs, and ending it.

use super::*;

#[test]
fn stop_ends_one_of_two_runs_for_good_and_status_lists_the_other_with_its_cost() {
    let world = World::new();
    let answer = json!({"type": "assistant", "message": {"content": [], "usage": {"input_tokens": 500_000}}});
    let script = world.out.join("claude");
    write(&script, &format!("{COUNT}{CLAIM}{COMMIT}echo '{answer}'; {WAIT_FOR_GO}{HAND_OFF}"));
    let board = shop(&world, &cards(2), json!({"command": "", "agent": "big", "parallel": 2}));
    let big = json!({"kind": "claude-code", "command": format!("sh {}", script.display()), "price": {"input": 1, "cached": 1, "output": 1}});
    world.config(json!({"concurrent": 2, "agents": {"big": big}}));
    let tick = world.foundation(&[]).start();
    until(|| world.kf(&["status"]).stdout.matches("$0.50 so far").count() == 2);
    assert_says(&world.kf(&["stop", "shop#1"]).stdout, "Ended 1 run");
    let runs = world.kf(&["status", "--json"]).json()["boards"][0]["runs"].clone();
    assert_eq!(
        (runs.as_array().unwrap().len(), &runs[0]["card"], &runs[0]["agent"]),
        (1, &json!(2), &json!("big"))
    );
    assert_eq!(files(&board, "karr/1"), "README card1");
    world.go();
    tick.wait().ok();
    world.tick();
    assert_eq!(
        (world.runs().len(), &board.card(1)["blocked"], statuses(&board)),
        (2, &json!(true), "in-progress review".into())
    );
}

#[test]
fn stopping_a_board_ends_an_agent_that_picks_its_own_cards_and_blocks_the_one_that_it_holds() {
    for target in ["shop", "shop#1"] {
        let world = World::new();
        let board = world.board(
            "shop",
            &cards(2),
            json!({"command": format!("{COUNT}karr pick --move in-progress; {PAUSE}")}),
        );
        let tick = world.foundation(&[]).start();
        until_busy(&world);
        assert_says(&world.kf(&["status"]).stdout, "run:         #1, its command, for ");
        world.kf(&["stop", target]);
        tick.wait().ok();
        assert_eq!((world.runs().len(), world.processes()), (1, vec![]));
        assert_eq!([1, 2].map(|id| board.card(id)["blocked"].clone()), [true, false]);
        assert_says(&world.kf(&["stop", "shop"]).stdout, "Nothing is running");
    }
}
