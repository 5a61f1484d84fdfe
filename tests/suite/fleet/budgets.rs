//! The ledger, and the budgets that rest on it.

use super::{TELL, boards, told};
use crate::tick::report;
use crate::world::*;

fn ledger(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap()
}

#[test]
fn history_has_every_run_with_its_card_and_cost() {
    let world = World::new();
    let costly = report(json!({"total_cost_usd": 0.25, "usage": {"input_tokens": 30, "output_tokens": 12}}));
    world.board("shop", &cards(2), json!({"command": format!("{FINISH_NEXT}{costly}")}));
    world.board("wiki", &cards(1), json!({"command": "exit 7"}));
    assert_eq!(world.kf(&["history", "--json"]).json(), json!([]));
    world.tick();
    let history = world.kf(&["history", "--json", "--board", "shop"]).json();
    let (started, seconds) = (&history[1]["started"], &history[1]["seconds"]);
    let second = json!({
        "id": 2, "board": "shop", "card": 2, "agent": null, "started": started, "seconds": seconds,
        "outcome": "progress", "class": null, "exit": 0, "tokens": 42, "cost_usd": 0.25, "cost_estimated": false,
    });
    assert!(history[1] == second && history[2].is_null() && seconds.is_number(), "{history}");
    assert!(world.kf(&["history"]).stdout.contains("common-error (failed with exit code 7)"));
    assert!(
        world
            .foundation(&["history", "--board", "shpo"])
            .run()
            .exits(1)
            .stderr
            .contains("did you mean 'shop'?")
    );
}

#[test]
fn a_scarce_budget_goes_round_the_boards_and_rolls() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.board(name, &cards(3), Value::Null);
    }
    let notify = json!([{"command": TELL, "on": "budget"}]);
    world.config(json!({"default_command": format!("{COUNT}{FINISH_TASK}"), "mode": "ticket", "budget": {"runs": 2}, "notify": notify}));
    world.tick();
    assert!(
        world
            .kf(&["--force", "--verbose"])
            .stdout
            .contains("budget is spent (2 of 2 runs in 1d), and frees at")
    );
    assert_eq!(told(&world), ["budget"]);
    ledger(&world).execute("UPDATE runs SET started = started - 86400000", []).unwrap();
    world.tick();
    assert_eq!(world.runs(), ["a 1", "b 1", "c 1", "a 2"]);
}

#[test]
fn overlapping_ticks_cannot_overspend() {
    let world = World::new();
    boards(&world, ["a", "b", "c", "d", "e", "f"]);
    world.config(json!({"default_command": COUNT, "mode": "ticket", "concurrent": 6, "budget": {"runs": 3}}));
    let ticks: Vec<Running> = (0..4).map(|_| world.foundation(&[]).start()).collect();
    ticks.into_iter().for_each(|tick| assert_eq!(tick.wait().ok().stderr, ""));
    assert_eq!(world.runs().len(), 3);
}

#[test]
fn a_boards_money_budget_stops_its_drain_and_no_other() {
    let world = World::new();
    let command = format!("{COUNT}{FINISH_NEXT}{}", report(json!({"total_cost_usd": 0.4})));
    world.board("capped", &cards(5), json!({"command": command, "budget": {"usd": "$1"}}));
    world.board("free", &cards(1), json!({"command": command}));
    world.tick();
    assert_eq!(world.runs(), ["capped", "capped", "capped", "free"]);
}

#[test]
fn an_agent_whose_budget_is_spent_hands_over() {
    let world = World::new();
    world.board("shop", &cards(3), json!({"agent": ["big", "small"]}));
    let big = format!("{FINISH_NEXT}{}", report(json!({"usage": {"input_tokens": 600, "output_tokens": 0}})));
    world.config(json!({"agents": {"big": {"command": big, "budget": {"tokens": "1k"}}, "small": {"command": FINISH_NEXT}}}));
    world.tick();
    let history = world.kf(&["history", "--json"]).json();
    assert_eq!(
        history.as_array().unwrap().iter().map(|run| &run["agent"]).collect::<Vec<_>>(),
        ["big", "big", "small"]
    );
}

#[test]
fn a_cap_that_cannot_count_is_a_warning() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": FINISH_NEXT, "budget": {"usd": 5}}));
    assert!(world.tick().stderr.contains("budget.usd cannot count the run"));
}

#[test]
fn a_cap_that_cannot_count_beside_one_that_can_notifies_once_and_is_logged() {
    let world = World::new();
    let board =
        world.board("shop", &cards(2), json!({"command": FINISH_NEXT, "budget": {"usd": 5, "runs": 9}}));
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#}]}));
    assert_eq!(world.tick().stderr, "");
    board.put_card(3, json!({}));
    assert_eq!(world.tick().stderr, "");
    assert_eq!(world.read("told").matches("budget.usd cannot count the run").count(), 1);
    assert_eq!(board.log().matches("NOTE the 'shop' board's budget.usd cannot count this run").count(), 3);
}

#[test]
fn a_ledger_from_a_newer_release_is_left_alone_and_a_budget_fails_closed() {
    let world = World::new();
    world.board("capped", &cards(1), json!({"command": COUNT, "budget": {"runs": 50}}));
    world.board("free", &cards(1), json!({"command": COUNT}));
    std::fs::create_dir_all(world.state_dir()).unwrap();
    ledger(&world).pragma_update(None, "user_version", 99).unwrap();
    let bytes = || std::fs::read(world.state_dir().join("foundation.db")).unwrap();
    let before = bytes();
    let warnings = world.tick().stderr;
    assert!(
        warnings.contains("the budget cannot be checked") && warnings.contains("newer release"),
        "{warnings}"
    );
    world.foundation(&["history"]).run().exits(1);
    assert!(world.runs() == ["free"] && bytes() == before);
}

#[test]
fn a_damaged_ledger_stops_what_has_a_budget() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": COUNT, "budget": {"runs": 50}}));
    write(&world.state_dir().join("foundation.db"), &"not a database ".repeat(100));
    assert!(world.tick().stderr.contains("damaged") && world.runs().is_empty());
}

/// A Claude Code agent that prints this captured stream and then does `then`.
fn replaying(world: &World, events: &[Value], then: &str, caps: Value) {
    write(&world.out.join("stream"), &events.iter().map(|event| format!("{event}\n")).collect::<String>());
    let agent = json!({"kind": "claude-code", "command": format!(r#"{COUNT} cat "$OUT/stream"; {then} :"#)});
    world.config(json!({"agents": {"claude": overlay(agent, &caps)}, "default_agent": "claude"}));
}

#[test]
fn a_run_that_passes_its_token_cap_is_ended_without_an_error() {
    let world = World::new();
    let [board] = boards(&world, ["shop"]);
    let message = json!({"type": "assistant", "message": {"id": "m1", "content": [], "usage": {"input_tokens": 900, "output_tokens": 200}}});
    replaying(&world, &[message], "sleep 600;", json!({"max_run_tokens": 1000}));
    world.tick();
    assert!(board.log().contains("TOKEN-CAP") && board.cooling() == 0);
    assert_eq!(world.kf(&["history", "--json"]).json()[0]["tokens"], 1100);
}

#[test]
fn the_reserve_parks_the_agent_until_its_window_resets() {
    let world = World::new();
    world.board("shop", &cards(2), Value::Null);
    let reset = epoch() + 7200;
    let info = json!({"status": "allowed_warning", "resetsAt": reset, "rateLimitType": "five_hour", "utilization": 0.85});
    let events = [
        json!({"type": "rate_limit_event", "rate_limit_info": info}),
        json!({"type": "result", "is_error": false}),
    ];
    replaying(&world, &events, "karr pick --move done > /dev/null 2>&1;", json!({"reserve": "20%"}));
    world.tick();
    assert_eq!(world.runs().len(), 1);
    assert!((0..=60).contains(&(world.agent_state("claude")["next_attempt"].as_i64().unwrap() - reset)));
}
