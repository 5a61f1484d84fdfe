//! Syncing without running.

use super::*;

#[test]
fn every_board_and_the_hub_are_exchanged_though_one_remote_is_gone() {
    let w = World::new();
    w.board("lost", &[], Value::Null).git(&["remote", "add", "origin", "../gone"]);
    let shop = w.board("shop", &cards(1), json!({"command": COUNT}));
    let (remote, hub) = (w.remote_for(&shop), w.repo("hub"));
    let other_hub = w.clone_of(&w.remote_for(&hub), "other-hub");
    w.config(json!({"hub": hub.path}));
    w.kf(&["ask", "Which region?", "--config", &w.machine("other", json!({"hub": other_hub.path}))]);
    remote.put_card(2, json!({}));
    shop.put_card(1, json!({"status": "done"}));
    w.kf(&["sync", "--dry-run"]);
    assert_eq!(shop.statuses(), ["done"]);
    let done = w.foundation(&["sync"]).run().exits(1);
    assert_eq!(done.stdout, "shop: synced, with news\nthe hub: synced\n");
    has(&done.stderr, &["sync error in lost"]);
    assert_eq!([shop.statuses(), remote.statuses()], [["done", "todo"]; 2]);
    has(&w.kf(&["status"]).stdout, &["Which region?"]);
    assert!(w.runs().is_empty());
}

#[test]
fn a_machine_may_have_only_the_hub() {
    let w = World::new();
    w.config(json!({"hub": w.repo("hub").path}));
    assert_eq!(w.kf(&["sync"]).stdout, "the hub: no remote\n");
}

#[test]
fn a_strangers_cards_stay_untrusted_after_a_sync() {
    let w = World::new();
    let remote = w.remote_for(&w.board("upstream", &cards(1), Value::Null));
    let clone = w.repo("src/clone");
    clone.commit_file(".karr", "mode: drain\n");
    clone.git(&["remote", "add", "origin", remote.dir()]);
    w.config(json!({"dirs": [], "scan": w.root.join("src"), "default_command": COUNT}));
    w.kf(&["sync"]);
    clone.git(&["rm", "-q", ".karr"]);
    has(&w.tick().stderr, &["not trusted"]);
    assert!(w.runs().is_empty() && clone.statuses() == ["todo"]);
}
