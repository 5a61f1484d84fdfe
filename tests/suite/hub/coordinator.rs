//! The assignment, the chain header's limits, and when the coordination agent is called.

use super::*;
use crate::world::{COUNT, FINISH_TASK, WAIT_FOR_GO, cards, epoch, until, write};

/// A hub, a working agent `cheap`, and a coordinator `boss` that saves its prompt and then does `more`.
fn coordinated(world: &World, more: &str, settings: Value) -> Repo {
    let boss = format!(r#"{COUNT}printf '%s\n%s' "$KARR_ROLE $PWD" "$PROMPT" > "$OUT/prompt"; {more}"#);
    let agents = json!({
        "boss": {"role": "coordinator", "command": boss},
        "cheap": {"command": format!("{COUNT}{FINISH_TASK}"), "description": "Good at typos.\nBad at SQL."},
    });
    hub(world, with(json!({"mode": "ticket", "agents": agents}), settings))
}

fn assign(world: &World, text: &str) {
    write(&world.config_file.with_file_name("assignment.yml"), text);
}

fn park(world: &World, agent: &str) {
    let failing = json!({"state": "failing", "last_error": "api 429", "failing_since": 1, "next_attempt": epoch() + 600});
    write(&world.config_file.with_file_name("agents.state"), &json!({agent: failing}).to_string());
}

#[test]
fn three_unrouted_boards_get_one_call_and_a_board_without_work_gets_none() {
    let world = World::new();
    let boards = ["shop", "wiki", "blog"].map(|name| world.board(name, &cards(1), Value::Null));
    world.board("attic", &[json!({"status": "done"})], Value::Null);
    let hub = coordinated(&world, "true", json!({"routing": "Keep `cheap` off {the} database."}));
    assert_has(
        &world.kf(&["--dry-run"]).stdout,
        "would call the coordination agent 'boss' for 3 deviation(s)",
    );
    world.kf(&["--status"]);
    assert!(world.runs().is_empty());

    assert_has(&world.tick().stdout, "calling the coordination agent 'boss' for 3 deviation(s): ");
    world.tick();
    assert_eq!(world.runs(), ["hub"]);
    let prompt = world.read("prompt");
    assert!(prompt.starts_with(&format!("coordinator {}\n", hub.dir())));
    boards.iter().for_each(|board| assert_has(&prompt, &format!("\n{}: not listed", board.dir())));
    assert!(!prompt.contains(&format!("{}/attic", world.root.display())) && !prompt.contains("--config"));
    let beside = |name| world.config_file.with_file_name(name).display().to_string();
    let parts = [
        "- boss (this is you)",
        "- cheap: kind shell, available\nGood at typos.\nBad at SQL.",
        "off {the} database",
    ];
    parts
        .into_iter()
        .chain([&*beside("assignment.yml"), &*beside("agents.state")])
        .for_each(|part| assert_has(&prompt, part));
    assert_has(&hub.log(), "COORDINATION wanted: ");
    assert_has(&hub.log(), "COORDINATION done");
}

#[test]
fn what_the_coordinator_writes_takes_effect_at_the_next_tick() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), Value::Null);
    let file = world.config_file.with_file_name("assignment.yml");
    coordinated(
        &world,
        &format!("echo 'repos: {{{}: cheap}}' > '{}'", shop.dir(), file.display()),
        json!({}),
    );
    world.tick();
    assert_eq!(world.runs(), ["hub"]);
    world.tick();
    assert_eq!(world.runs(), ["hub", "shop 1"]);
}

#[test]
fn wait_keeps_a_board_from_the_later_agents_and_is_no_deviation() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), Value::Null);
    let agent = json!({"command": COUNT});
    hub(
        &world,
        json!({"agents": {"a": agent, "b": agent, "boss": with(agent.clone(), json!({"role": "coordinator"}))}}),
    );
    assign(&world, &format!("repos:\n  {}: [a, WAIT, b]\n", shop.dir()));
    park(&world, "a");
    world.tick();
    assert!(world.runs().is_empty());
    world.kf(&["wake", "--agent", "a"]);
    world.tick();
    assert_eq!(world.runs(), ["shop"]);
}

#[test]
fn a_rate_limited_coordinator_is_parked_and_its_deviation_is_kept() {
    let world = World::new();
    let shop = world.board("shop", &[], json!({"command": "true"}));
    let report = r#"{"type":"result","is_error":true,"api_error_status":429}"#;
    coordinated(&world, &format!(r#"[ -e "$OUT/go" ] || echo '{report}'"#), json!({}));
    plan(&world, json!([shell("a", &shop, "exit 3")]));
    assert_has(&world.kf(&["chain"]).stdout, "'boss' failed: rate limit");
    assert_eq!(
        [&world.agent_state("boss")["state"], &world.agent_state("boss")["last_error"]],
        ["failing", "api 429"]
    );
    assert_has(&world.kf(&["chain"]).stdout, "1 deviation(s) are kept");
    assert_eq!(world.runs().len(), 1);

    world.go();
    std::fs::remove_file(world.config_file.with_file_name("agents.state")).unwrap();
    assert_has(&world.tick().stdout, "for 1 deviation(s): step a: on_stall: plan");
    world.kf(&["chain"]);
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn a_kept_deviation_ends_with_its_chain() {
    let world = World::new();
    coordinated(&world, "true", json!({}));
    park(&world, "boss");
    plan(&world, json!([question("never-asked")]));
    assert_has(&world.kf(&["chain"]).stdout, "1 deviation(s) are kept");
    park(&world, "cheap");
    plan(&world, json!([with(question("go"), json!({"state": "done"}))]));
    world.kf(&["chain"]);
    assert!(world.runs().is_empty());
}

#[test]
fn an_unchanged_deviation_gets_three_calls_and_then_one_notification() {
    let world = World::new();
    let hub = coordinated(&world, "true", json!({"notify": {"command": TELL}}));
    hub.settings(json!({"cooldown_base": 0}));
    plan(&world, json!([{"id": "next", "kind": "plan"}]));
    for (calls, notices) in [(1, 0), (2, 0), (3, 0), (3, 1), (3, 1)] {
        world.kf(&["chain"]);
        assert_eq!((world.runs().len(), told(&world, "deviation").len()), (calls, notices));
    }
    plan(&world, json!([{"id": "next", "kind": "plan"}]));
    world.kf(&["chain"]);
    assert_eq!(world.runs().len(), 4);
}

#[test]
fn overlapping_ticks_call_the_coordinator_once() {
    let world = World::new();
    coordinated(&world, WAIT_FOR_GO, json!({"concurrent": 2}));
    plan(&world, json!([{"id": "next", "kind": "plan"}]));
    let first = world.foundation(&["chain"]).start();
    until(|| !world.runs().is_empty());
    world.kf(&["chain"]);
    world.go();
    first.wait().ok();
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn the_coordinators_commands_use_the_config_that_was_given() {
    let world = World::new();
    let boss = json!({"role": "coordinator", "command": r#"karr-foundation chain --show > "$OUT/shown""#});
    let (_, [here]) = fleet(&world, json!({"agents": {"boss": boss}}));
    here.plan(json!([{"id": "what-next", "kind": "plan"}]));
    here.kf(&["chain"]);
    assert_has(&world.read("shown"), "what-next");
}

#[test]
fn the_headers_limits_tighten_a_tick_and_a_bad_one_only_warns() {
    let world = World::new();
    let alone = format!(
        r#"mkdir "$OUT/busy" || echo overlap >> "$OUT/runs"; sleep 0.3; rmdir "$OUT/busy"; {FINISH_TASK}"#
    );
    let boards =
        ["shop", "wiki"].map(|name| world.board(name, &cards(3), json!({"agent": "one", "mode": "ticket"})));
    hub(&world, json!({"concurrent": 4, "agents": {"one": {"command": alone}}}));
    for limits in [json!({"concurrent": 1}), json!({"per_agent": {"one": 1, "stranger": "x"}})] {
        plan(&world, json!({"steps": [question("go")], "limits": limits}));
        assert_eq!(world.tick().stderr, "");
    }
    assert!(world.runs().is_empty());
    plan(&world, json!({"steps": [question("go")], "limits": {"concurrent": 1.5}}));
    assert_has(&world.tick().stderr, "limits.concurrent is ignored");
    assert_eq!(boards[1].statuses(), ["done"; 3]);
}

#[test]
fn the_coordinator_is_not_confined_even_where_all_boards_are() {
    let world = World::new();
    write(&world.home.join("notes"), "kept");
    world.board("shop", &cards(1), json!({"mode": "ticket"}));
    coordinated(&world, r#"cat ~/notes > "$OUT/saw""#, json!({"sandbox": "on"}));
    world.tick();
    assert_eq!(world.read("saw"), "kept");
}
