//! Claims, picks and their locks, also inside a supervised run.

use super::{assert_says, column, shop};
use crate::world::*;

fn held_by(name: &str, seconds_ago: i64) -> Value {
    json!({"claimed_by": name, "claimed_at": stamp(seconds_ago)})
}

#[test]
fn a_live_claim_stops_every_writer_but_a_release() {
    let (_world, shop) = shop(&[held_by("ann", 0)]);
    let before = shop.board_refs();
    for line in [
        "move 1 done",
        "edit 1 --title T --claim bob",
        "handoff 1 --claim bob",
        "archive 1",
        "delete 1 --yes",
    ] {
        assert_says(&shop.refuses(1, line).stderr, "claimed by ann");
    }
    shop.karr_line("archive 1").env("KARR_CLAIM", "ann").run().exits(1);
    assert_eq!(shop.board_refs(), before);
    shop.does("edit 1 --release --title T");
    assert_eq!(shop.card(1)["claimed_by"], Value::Null);
}

#[test]
fn overriding_an_expired_claim_is_reported() {
    let (_world, shop) = shop(&vec![held_by("ann", 7200); 5]);
    for line in ["move 1 done", "edit 2 --title T", "handoff 3 --claim bob", "archive 4", "delete 5 --yes"] {
        assert_eq!(shop.answers(line)["expired_claim"]["held_by"], "ann", "{line}");
    }
}

#[test]
fn the_claim_in_the_environment_is_written_only_where_a_status_needs_one() {
    let (_world, shop) = shop(&cards(2));
    let as_ann = |line: &str| shop.karr_line(line).env("KARR_CLAIM", "ann").run().ok();
    as_ann("edit 1 -a note");
    as_ann("create T --status todo");
    as_ann("move 2 in-progress");
    as_ann("create T --status review");
    assert_eq!(column(&shop.answers("list"), "claimed_by"), json!([null, "ann", null, "ann"]));
    assert_eq!(column(&as_ann("list --json").json(), "id"), json!([2, 4]));
    assert_eq!(column(&as_ann("list --unclaimed --json").json(), "id"), json!([1, 3]));
    as_ann("move 2 backlog");
    assert_eq!(shop.card(2)["claimed_by"], Value::Null);
    shop.refuses(1, "edit 2 --claim ann");
}

#[test]
fn a_handoff_is_one_write() {
    let (_world, shop) = shop(&cards(1));
    shop.refuses(2, "handoff 1");
    let done = shop.does("handoff 1 --claim ann --note Ready --block Legal --release");
    assert_eq!(done.stdout, "Handed off task 1 -> review (blocked: Legal) (claim released)\n");
    let card = shop.card(1);
    assert_eq!(
        (&card["body"], &card["block_reason"], &card["claimed_by"]),
        (&json!("Ready"), &json!("Legal"), &Value::Null)
    );
    assert_eq!(column(&shop.answers("log"), "agent"), json!(["ann"]));
}

#[test]
fn pick_takes_the_most_urgent_free_card_until_none_is_left() {
    let (_world, shop) = shop(&[
        json!({"tags": ["web"]}),
        json!({"priority": "high"}),
        json!({"status": "backlog", "priority": "critical"}),
        json!({"blocked": true}),
        held_by("ann", 0),
        held_by("bob", 7200),
        json!({"status": "done"}),
    ]);
    for options in
        ["", "--claim ann --status backlog", "--claim ann --move backlog", "--claim ann --move nope"]
    {
        shop.refuses(2, &format!("pick {options}"));
    }
    assert_eq!(
        shop.does("pick --claim ann --tags x,web --compact").stdout,
        "Picked task 1: Card 1 (claimed by ann)\n"
    );
    let picked = shop.answers("pick --claim ann --move done");
    assert!(picked["id"] == 2 && picked["completed"].is_string(), "{picked}");
    assert_eq!(shop.answers("pick --claim ann")["id"], 6);
    assert_eq!(shop.answers("pick --claim ann"), json!({"picked": null}));
    assert_eq!(shop.refs("refs/karr-local"), [""; 0]);
}

#[test]
fn another_pickers_lock_holds_until_it_expires_or_is_broken() {
    let (_world, shop) = shop(&cards(2));
    shop.put(&[
        ("refs/karr-local/tasks/1/lock", "other@example.org"),
        ("refs/karr/tasks/2/lock", "old@example.org"),
    ]);
    shop.put_config(json!({"lock_timeout": "0s"}));
    assert_eq!(shop.answers("pick --claim ann")["id"], 2);
    let locks = shop.answers("unlock");
    assert_eq!(
        (column(&locks, "legacy"), column(&locks, "expired")),
        (json!([false, true]), json!([false, false]))
    );
    shop.put_config(json!({}));
    assert_eq!(shop.answers("pick --claim ann")["id"], 1);
    let expected = json!([{"broken": false, "id": 1}, {"broken": true, "id": 2, "owner": "old@example.org"}]);
    assert_eq!(shop.answers("unlock 1,2"), expected);
    assert_eq!(shop.answers("unlock --all"), json!([]));
}

#[test]
fn inside_a_run_pick_takes_only_workable_cards_and_then_resumes_its_own() {
    let world = World::new();
    let cards = [
        json!({"status": "review"}),
        json!({"tags": ["triage"]}),
        json!({"depends_on": [1]}),
        json!({"depends_on": [99]}),
    ];
    let command = r#"for options in "--move in-progress" "--move in-progress" "--move done" "" "--status review"; do
        karr pick --json $options >> "$OUT/picked"; done"#;
    let shop = world.board("shop", &cards, json!({"mode": "single", "command": command}));
    world.tick();
    let picked = world.read("picked");
    let picks = serde_json::Deserializer::from_str(&picked).into_iter::<Value>();
    assert_eq!(Value::from_iter(picks.map(|pick| pick.unwrap()["id"].clone())), json!([4, 4, 4, null, 1]));
    assert_eq!(shop.card(4)["status"], "done");
    assert_eq!(shop.blob("refs/karr/log/agent/test%40example.org").lines().count(), 3);
}
