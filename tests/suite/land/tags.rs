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
fn an_agent_that_picks_its_own_cards_leaves_a_tagged_one_alone() {
    let world = World::new();
    let tagged = |name: &str| json!({"tags": [format!("agent:{name}")]});
    let board = world.board("shop", &[tagged("huge"), tagged("big"), json!({})], Value::Null);
    agents(&world, &format!(r#"if [ "$KARR_TASK" ]; then {FINISH_TASK} else {FINISH_NEXT} fi"#), json!({}));
    ticks(&world, 3);
    assert_eq!(
        (worked(&world), statuses(&board)),
        (vec!["2 big".into(), "3 small".into()], "todo done done".into())
    );
}
