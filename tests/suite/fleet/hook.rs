//! `on_drained`.

use crate::world::*;

const NOTE_HOOK: &str = r#"echo "$KARR_ROLE" >> "$OUT/hook"; "#;

#[test]
fn the_hook_runs_once_on_a_drained_board_and_no_agent_does() {
    let world = World::new();
    let closed = [json!({"status": "done"}), json!({"blocked": true})];
    let board =
        world.board("shop", &closed, json!({"command": format!("{COUNT} exit 7"), "on_drained": NOTE_HOOK}));
    world.tick();
    world.tick();
    assert_eq!((world.read("hook").as_str(), world.runs().len()), ("hook\n", 0));
    assert_eq!(board.state()["last_on_drained"]["made_work"], 0);
}

#[test]
fn no_hook_follows_a_failed_run() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"command": format!("{FINISH_NEXT} exit 7"), "on_drained": NOTE_HOOK}),
    );
    world.tick();
    assert_eq!((board.statuses(), world.read("hook").as_str()), (vec!["done".to_owned()], ""));
}

#[test]
fn what_the_hook_prints_and_returns_is_held_against_nobody() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"agent": "big", "on_drained": "echo 'API Error: 429'; exit 9"}),
    );
    world.config(json!({"agents": {"big": {"command": FINISH_NEXT}}}));
    world.tick();
    let state = board.state();
    assert!(
        board.log().contains("ON-DRAINED exit=9")
            && board.cooling() == 0
            && world.agent_state("big").is_null()
    );
    assert_eq!((&state["last_exit"], state.get("last_error")), (&json!(0), None));
}

#[test]
fn a_hook_that_keeps_making_work_is_suppressed_until_forced() {
    let world = World::new();
    let hook = format!("{NOTE_HOOK} karr create more --status todo");
    let board = world.board(
        "shop",
        &[],
        json!({"command": FINISH_NEXT, "on_drained": hook, "on_drained_max_rounds": 2}),
    );
    (0..4).for_each(|_| drop(world.tick()));
    assert_eq!(
        (world.read("hook").lines().count(), board.log().matches("ON-DRAINED suppressed").count()),
        (2, 1)
    );
    world.kf(&["--force"]);
    assert_eq!(world.read("hook").lines().count(), 3);
}

#[test]
fn a_board_can_switch_the_configs_hook_off() {
    let world = World::new();
    world.board("quiet", &[], json!({"on_drained": ""}));
    world.board("plain", &[], Value::Null);
    world.config(json!({"default_command": "true", "on_drained": COUNT}));
    world.tick();
    assert_eq!(world.runs(), ["plain"]);
}
