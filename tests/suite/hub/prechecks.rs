//! The facts that a precheck can compare.

use super::*;
use crate::world::{COUNT, cards};

#[test]
fn a_failed_precheck_runs_nothing_and_tells_what_was_measured() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), json!({"command": COUNT}));
    let hub = hub(&world, json!({}));
    plan(&world, json!([with(ticket("fix", &shop, 1), json!({"precheck": "ticket_status == review"}))]));
    world.kf(&["chain"]);
    let fix = step(&hub, "fix");
    assert_eq!(fix["stale_reason"], "precheck 'ticket_status == review' failed: ticket_status is 'todo'");
    assert!(fix["state"] == "stale" && fix["stale_at"].is_string() && fix["started"].is_null(), "{fix}");
    assert!(world.runs().is_empty());
}

#[test]
fn a_step_runs_on_settled_links_and_leaves_the_block_and_the_tag() {
    let world = World::new();
    world.board("billing", &[json!({"status": "done"})], Value::Null);
    let shop = world.board("shop", &[json!({"blocked": true, "tags": ["needs:billing#1"]})], Value::Null);
    hub(&world, json!({}));
    let before = shop.card(1);
    plan(
        &world,
        json!([with(mark("a", &shop), json!({"ticket": 1, "precheck": "ticket_links == settled"}))]),
    );
    world.kf(&["chain"]);
    assert_eq!((world.runs(), shop.card(1)), (vec!["a".to_owned()], before));
}

#[test]
fn each_fact_has_its_value_or_is_absent() {
    let world = World::new();
    let far = world.board("far", &[json!({"status": "done"}), json!({"blocked": true})], Value::Null);
    let cards = [
        json!({"claimed_by": "ann", "status": "in-progress", "tags": ["needs:nonsense"]}),
        json!({"blocked": true, "tags": ["needs:far#1", "needs:far#2", "needs:far#9"]}),
        json!({"tags": ["needs:far#9", "needs:far#2"]}),
        json!({"tags": ["needs:far#2", "needs:unheard-of#1"]}),
    ];
    let shop = world.board("shop", &cards, Value::Null);
    hub(&world, json!({}));
    let cases = [
        (&shop, 0, "board_actionable == yes", true),
        (&far, 0, "board_actionable == no", true),
        (&shop, 1, "ticket_status == 'in-progress'", true),
        (&shop, 1, "ticket_claimed == ann", true),
        (&shop, 2, "ticket_claimed == \"\"", true),
        (&shop, 2, "ticket_blocked != no", true),
        (&shop, 1, "ticket_links == settled", true),
        (&shop, 2, "ticket_links == open", true),
        (&shop, 3, "ticket_links == missing", true),
        (&shop, 1, " ", true),
        (&shop, 4, "ticket_links != settled", false),
        (&shop, 9, "ticket_status != done", false),
        (&shop, 1, "question_state != open", false),
        (&shop, 1, "weather != bad", false),
    ];
    let steps = cases.iter().enumerate().map(|(id, (repo, card, precheck, _))| {
        with(mark(&id.to_string(), repo), json!({"ticket": card, "precheck": precheck}))
    });
    assert_has(&plan(&world, steps.collect()).stderr, "step '13': its precheck can never hold");
    let prospects = world.kf(&["chain", "--dry-run", "--json"]).json();
    for (id, (.., precheck, holds)) in cases.iter().enumerate() {
        assert_eq!(prospects["steps"][id]["verdict"] == "would run", *holds, "{precheck}: {prospects}");
    }
}

#[test]
fn a_precheck_is_measured_on_the_pulled_board_or_not_at_all() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), Value::Null);
    let (remote, hub) = (world.remote_for(&shop), hub(&world, json!({})));
    remote.put_card(1, json!({"status": "review", "updated": "2026-02-01T09:00:00Z"}));
    plan(
        &world,
        json!([with(mark("a", &shop), json!({"ticket": 1, "precheck": "ticket_status == review"}))]),
    );

    shop.git(&["remote", "set-url", "origin", "/nowhere/shop.git"]);
    assert_has(&world.kf(&["chain"]).stderr, "pull error");
    assert_eq!(states(&hub, &["a"]), ["pending"]);
    shop.git(&["remote", "set-url", "origin", remote.dir()]);
    world.kf(&["chain"]);
    assert_eq!(world.runs(), ["a"]);
}
