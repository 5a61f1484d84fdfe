//! A card's tag chooses its agent.

use super::*;

fn agents(world: &World, command: &str, big: Value) {
    let agents = json!({"big": overlay(json!({"command": command}), &big), "small": {"command": command}});
    world.config(json!({"default_agent": "small", "agents": agents}));
}

fn worked(world: &World) -> Vec<String> {
    let history = world.kf(&["history", "--json"]).json();
    history
        .as_array()
        .unwrap()
        .iter()
        .map(|run| format!("{} {}", run["card"], run["agent"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_tagged_card_is_worked_by_that_agent_or_waits_without_holding_up_the_others() {
    let world = World::new();
    let tagged = |name: &str| json!({"tags": [format!("agent:{name}")]});
    shop(&world, &[tagged("huge"), tagged("big"), tagged("big"), json!({})], json!({"command": ""}));
    agents(&world, &agent("touch card$KARR_TASK"), json!({"budget": {"runs": 1}}));
    ticks(&world, 4);
    assert_eq!(worked(&world), ["2 big", "4 small"]);
    assert_says(&world.kf(&["--dry-run"]).stdout, "card #1 waits for its agent");
    assert_says(&world.kf(&["digest"]).stdout, "edit 1 --remove-tag agent:huge");
}

#[test]
fn one_tick_of_a_drain_works_tagged_and_other_cards_in_their_order_each_with_its_agent() {
    let world = World::new();
    let tagged = |name: &str, priority| json!({"tags": [format!("agent:{name}")], "priority": priority});
    let deck = [tagged("huge", "high"), tagged("big", "low"), json!({}), tagged("big", "high"), json!({})];
    let board = world.board("shop", &deck, Value::Null);
    agents(&world, &format!(r#"if [ "$KARR_TASK" ]; then {FINISH_TASK} else {FINISH_NEXT} fi"#), json!({}));
    world.tick();
    assert_eq!(worked(&world), ["4 big", "3 small", "5 small", "2 big"]);
    assert_eq!(statuses(&board), "todo done done done done");
}
