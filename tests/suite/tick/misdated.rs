//! A date that a wrong clock left in the future holds nothing up, and one that could be right still does.

use crate::triage::{Desk, recording};
use crate::world::*;

const DAY: i64 = 86_400;
const YEAR: i64 = 365 * DAY;

/// What `status` says that the first board would do.
fn next_action(world: &World) -> Value {
    world.kf(&["status", "--json"]).json()["boards"][0]["next"]["action"].clone()
}

/// Asserts that the first board is held with its date `near` seconds ahead, and gets a run with it `far` ahead.
#[track_caller]
fn assert_held_only_by(world: &World, (near, far): (i64, i64), date: impl Fn(i64)) {
    let before = world.runs().len();
    date(near);
    world.tick();
    assert_eq!((next_action(world), world.runs().len()), (json!("skip"), before));
    date(far);
    assert_eq!(next_action(world), "run");
    world.tick();
    assert_eq!(world.runs().len(), before + 1);
}

fn ticket_board(world: &World, more: Value) -> Repo {
    let settings = json!({"mode": "ticket", "command": format!("{COUNT}{FINISH_TASK}")});
    world.board("shop", &cards(2), overlay(settings, &more))
}

#[test]
fn a_cooldown_holds_up_to_the_furthest_reset_or_its_own_cap() {
    for (cap, dates) in [("1h", (8 * DAY, 9 * DAY)), ("30d", (30 * DAY, YEAR))] {
        let world = World::new();
        let board = ticket_board(&world, json!({"cooldown_max": cap}));
        let state = board.path.join(".karr.state");
        assert_held_only_by(&world, dates, |ahead| {
            write(&state, &json!({"cooldown_until": epoch() + ahead}).to_string())
        });
        assert_eq!(board.state()["cooldown_until"], 0);
    }
}

#[test]
fn a_rest_holds_up_to_the_longest_rest() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"command": COUNT}));
    world.tick();
    assert_held_only_by(&world, (3600, 7200), |ahead| {
        board.edit_state(json!({"rest_until": epoch() + ahead}))
    });
}

#[test]
fn an_agent_is_parked_up_to_the_furthest_reset_or_its_next_probe() {
    for (probe, dates) in [("10m", (8 * DAY, 9 * DAY)), ("30d", (30 * DAY, YEAR))] {
        let world = World::new();
        world.board("shop", &cards(1), json!({"mode": "ticket", "agent": "big"}));
        let big = json!({"command": format!("{COUNT}{FINISH_TASK}"), "probe_every": probe});
        world.config(json!({"agents": {"big": big}}));
        let park = |ahead| {
            let record = json!({"big": {"state": "failing", "next_attempt": epoch() + ahead}});
            write(&world.config_file.with_file_name("agents.state"), &record.to_string());
        };
        park(YEAR);
        let shown = world.kf(&["status", "--json"]).json();
        assert!(shown["agents"][0]["until"].as_str().unwrap() <= stamp(0).as_str(), "{shown}");
        assert_held_only_by(&world, dates, park);
        assert_eq!(world.agent_state("big")["state"], "ok");
    }
}

#[test]
fn a_plain_command_waits_up_to_the_furthest_reset() {
    let world = World::new();
    let limited = format!(r#"{COUNT} echo "You've hit your limit, try again in 2 hours"; exit 1"#);
    let board = ticket_board(&world, json!({"command": limited}));
    world.tick();
    board.end_cooldown();
    let path = world.state_dir().join("commands.state");
    assert_held_only_by(&world, (DAY, YEAR), |ahead| {
        let mut waits = read_json(&path);
        waits
            .as_object_mut()
            .unwrap()
            .values_mut()
            .for_each(|wait| wait["next_attempt"] = json!(epoch() + ahead));
        write(&path, &waits.to_string());
    });
}

#[test]
fn a_run_spends_its_budget_after_the_clock_is_set_back_but_not_from_next_year() {
    let world = World::new();
    let board = ticket_board(&world, json!({"budget": {"runs": 1}}));
    board.put_card(3, json!({}));
    world.tick();
    let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
    assert_held_only_by(&world, (7200, YEAR), |ahead| {
        ledger.execute("UPDATE runs SET started = ?", [(epoch() + ahead) * 1000]).unwrap();
    });
    assert_eq!(next_action(&world), "skip");
}

#[test]
fn a_claim_holds_if_its_clock_is_an_hour_fast() {
    let world = World::new();
    let board = ticket_board(&world, json!({}));
    board.put_card(2, json!({"status": "done"}));
    assert_held_only_by(&world, (3600, YEAR), |ahead| {
        board.put_card(1, json!({"claimed_by": "other", "claimed_at": stamp(-ahead)}));
    });
}

#[test]
fn a_lease_that_expires_next_year_is_taken_over() {
    let world = World::new();
    let remote = world.remote_for(&ticket_board(&world, json!({})));
    for (card, ahead) in [(1, 2 * DAY), (2, YEAR)] {
        let terms = json!({"host": "far", "claim": "far-abc", "run": "1", "expires": stamp(-ahead)});
        remote.put(&[(format!("refs/karr-lease/{card}"), terms.to_string())]);
    }
    world.tick();
    assert_eq!(world.runs(), ["shop 2"]);
}

#[test]
fn a_board_that_last_ran_next_year_is_not_last_in_line() {
    let world = World::new();
    for (name, ago) in [("wiki", 60), ("shop", -YEAR)] {
        let board = world.board(name, &cards(1), json!({"command": format!("{COUNT}{FINISH_NEXT}")}));
        let state =
            json!({"last_run_ms": (epoch() - ago) * 1000, "last_run": stamp(ago).trim_end_matches('Z')});
        write(&board.path.join(".karr.state"), &state.to_string());
    }
    world.tick();
    assert_eq!(world.runs(), ["shop", "wiki"]);
}

#[test]
fn a_channel_waits_up_to_a_day() {
    let notifier = json!([{"command": r#"echo x >> "$OUT/tries"; false"#}]);
    let desk = Desk::notifying("true", json!({"max_events_per_hour": 0}), notifier);
    desk.report("disk full");
    desk.tick();
    for (ahead, tries) in [(DAY, "x\n"), (2 * DAY, "x\nx\n")] {
        desk.ledger()
            .execute("UPDATE outbox_trouble SET not_before_ms = ?", [(epoch() + ahead) * 1000])
            .unwrap();
        desk.tick();
        assert_eq!(desk.read("tries"), tries);
    }
}

#[test]
fn the_coordinator_waits_up_to_the_longest_cooldown() {
    let world = World::new();
    world.board("shop", &cards(1), Value::Null);
    let boss = json!({"role": "coordinator", "command": COUNT});
    world.config(json!({"hub": world.repo("hub").path, "agents": {"boss": boss}}));
    world.tick();
    let path = world.state_dir().join("deviations.json");
    for (ahead, calls) in [(3600, 1), (DAY, 2)] {
        let mut schedule = read_json(&path);
        schedule[0]["next_call"] = json!(stamp(-ahead));
        write(&path, &schedule.to_string());
        world.tick();
        assert_eq!(world.runs().len(), calls);
    }
}

/// Triage with two queued issues, of which the first is changed by this SQL expression.
fn desk_with(changed_issue: &str) -> Desk {
    let desk = Desk::notifying(&recording("ignored"), json!({}), json!([]));
    desk.report("disk full");
    desk.report("connection refused");
    let change = format!("UPDATE triage_issues SET issue = {changed_issue} WHERE rowid = 1");
    desk.ledger().execute(&change, [stamp(-YEAR)]).unwrap();
    desk
}

#[test]
fn a_dead_triage_run_that_began_next_year_loses_its_lease() {
    let desk = desk_with("json_set(issue, '$.state', 'running', '$.since', ?)");
    let lease = "INSERT OR REPLACE INTO triage_lease
                 SELECT 1, json_object('fingerprint', fingerprint, 'since', ?) FROM triage_issues WHERE rowid = 1";
    desk.ledger().execute("UPDATE triage_issues SET state = 'running' WHERE rowid = 1", []).unwrap();
    for (ahead, states) in [(600, ["running", "queued"]), (YEAR, ["failed", "ignored"])] {
        desk.ledger().execute(lease, [stamp(-ahead)]).unwrap();
        desk.tick();
        assert_eq!(desk.states(), states);
    }
}

#[test]
fn an_issue_that_was_queued_next_year_is_not_last_in_line() {
    let desk = desk_with("json_set(issue, '$.since', ?)");
    desk.tick();
    assert_eq!(desk.states(), ["ignored", "queued"]);
}

#[test]
fn an_issue_that_was_fixed_next_year_can_recur() {
    let desk = desk_with("json_set(issue, '$.state', 'fixed', '$.since', ?)");
    desk.report("disk full");
    assert_eq!(desk.states(), ["recurred", "queued"]);
}
