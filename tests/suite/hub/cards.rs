//! `ask --card`: a card waits for its answer while the others go on.

use super::*;
use crate::world::{COUNT, FINISH_TASK, cards, stamp};

/// Asks about card 1 until its prompt has the answer, and finishes every other card.
fn inquisitive() -> Value {
    let command = format!(
        r#"{COUNT}if [ "$KARR_TASK" = 1 ] && ! printf %s "$PROMPT" | grep -q Lisbon
           then karr-foundation ask 'Which office?' --card 1; else {FINISH_TASK}fi"#
    );
    json!({"mode": "ticket", "command": command})
}

/// A board whose agent moves nothing.
fn quiet_board(world: &World) -> Repo {
    world.board("shop", &[json!({"status": "backlog"})], json!({"command": "true"}))
}

#[track_caller]
fn ask_about(world: &World, shop: &Repo, text: &str) {
    world.foundation(&["ask", text, "--card", "1"]).current_dir(&shop.path).run().ok();
}

fn body(shop: &Repo) -> String {
    shop.card(1)["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_card_waits_for_its_answer_and_is_worked_by_the_next_tick() {
    let world = World::new();
    let shop = world.board("shop", &cards(2), inquisitive());
    hub(&world, json!({}));
    (0..3).for_each(|_| drop(world.tick()));
    assert_eq!(shop.card(1)["block_reason"], "waiting for the answer to question #1: Which office?");
    assert_eq!(world.runs(), ["shop 1", "shop 2"]);

    world.kf(&["answer", "1", "Lisbon", "--note", "by the river"]);
    world.kf(&["--dry-run"]);
    assert_eq!(shop.card(1)["blocked"], true);
    world.tick();
    assert_eq!(shop.statuses(), ["done", "done"]);
    assert_has(
        &body(&shop),
        "Which office?\nAnswer from Test <test@example.org>: Lisbon\nNote: by the river",
    );
}

#[test]
fn a_question_from_a_cards_worktree_names_the_main_checkout() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), with(inquisitive(), json!({"workspace": "worktree"})));
    shop.commit_file("README", "hello\n");
    let hub = hub(&world, json!({}));
    world.tick();
    assert_eq!(hub.document(&format!("{QUESTIONS}1/ask"))["repo"], shop.dir());
    world.kf(&["answer", "1", "Lisbon"]);
    world.tick();
    assert_eq!(shop.statuses(), ["review"]);
}

#[test]
fn a_missing_card_or_a_dry_run_asks_and_blocks_nothing() {
    let world = World::new();
    let (shop, hub) = (quiet_board(&world), hub(&world, json!({})));
    let ask = |args: &[&str]| world.foundation(args).env("KARR_REPO", &shop.path).run();
    assert_has(&ask(&["ask", "Q?", "--card", "7"]).exits(1).stderr, "no card 7");
    ask(&["ask", "Q?", "--card", "1", "--dry-run"]).ok();
    assert_has(&world.foundation(&["ask", "Q?", "--card", "1"]).run().exits(1).stderr, "is in no board");
    assert!(hub.refs(QUESTIONS).is_empty() && shop.card(1)["blocked"] == false);
}

#[test]
fn a_card_is_freed_by_its_last_answer_and_gets_each_only_once() {
    let world = World::new();
    let shop = quiet_board(&world);
    hub(&world, json!({}));
    ask_about(&world, &shop, "Where?");
    ask_about(&world, &shop, "When?");
    for (id, answer, blocked) in [("2", "tomorrow", true), ("1", "Lisbon", false)] {
        world.kf(&["answer", id, answer]);
        world.tick();
        assert_eq!(shop.card(1)["blocked"], blocked);
    }
    shop.karr(&["edit", "1", "--block", "second thoughts"]);
    world.tick();
    assert_eq!(shop.card(1)["blocked"], true);
    assert_eq!([body(&shop).matches("tomorrow").count(), body(&shop).matches("Lisbon").count()], [1, 1]);
}

#[test]
fn an_answer_does_not_lift_somebody_elses_block() {
    let world = World::new();
    let shop = quiet_board(&world);
    hub(&world, json!({}));
    ask_about(&world, &shop, "Where?");
    shop.karr(&["edit", "1", "--block", "legal says no"]);
    world.kf(&["answer", "1", "Lisbon"]);
    world.tick();
    assert_eq!(shop.card(1)["block_reason"], "legal says no");
    assert_has(&body(&shop), "Lisbon");
}

#[test]
fn a_block_that_arrives_after_its_answer_is_lifted_and_one_for_an_unknown_question_is_not() {
    let world = World::new();
    let shop = quiet_board(&world);
    hub(&world, json!({}));
    ask_about(&world, &shop, "Where?");
    world.kf(&["answer", "1", "Lisbon"]);
    world.tick();
    for (id, blocked) in [(1, false), (2, true)] {
        shop.put_card(
            1,
            json!({"blocked": true, "block_reason": "Where?", "blocked_by": format!("question {id}")}),
        );
        world.tick();
        assert_eq!(shop.card(1)["blocked"], blocked);
    }
    shop.karr(&["edit", "1", "--block", "waiting for the answer to question #1: but I say no"]);
    world.tick();
    assert_eq!(shop.card(1)["blocked"], true, "a person's words are only words");
}

#[test]
fn an_overdue_default_frees_the_card() {
    let world = World::new();
    let (shop, hub) = (quiet_board(&world), hub(&world, json!({})));
    ask_about(&world, &shop, "Where?");
    let asked = hub.document(&format!("{QUESTIONS}1/ask"));
    put_question(
        &hub,
        1,
        with(asked, json!({"policy": "use_default", "default": "Porto", "deadline": stamp(1)})),
    );
    world.tick();
    assert_eq!(shop.card(1)["blocked"], false);
    assert_has(&body(&shop), "the default holds: Porto");
}

#[test]
fn another_machine_finds_the_board_under_its_own_path_and_the_note_is_added_once() {
    let world = World::new();
    let shop = quiet_board(&world);
    let copy = world.clone_of(&world.remote_for(&shop), "copy");
    copy.settings(json!({"command": "true"}));
    let (_, [asker, other]) = fleet(&world, json!({}));
    world.machine("machine1", json!({"hub": other.hub.path, "dirs": [copy.path]}));
    asker.command(&["ask", "Where?", "--card", "1"]).current_dir(&shop.path).run().ok();
    other.kf(&["answer", "1", "Lisbon"]);

    other.kf(&[]);
    assert_eq!((&copy.card(1)["blocked"], &shop.card(1)["blocked"]), (&json!(false), &json!(true)));
    asker.kf(&[]);
    assert!(shop.card(1)["blocked"] == false && body(&shop).matches("Lisbon").count() == 1);
}

#[test]
fn a_question_cannot_write_to_a_board_that_never_asked_it() {
    let world = World::new();
    quiet_board(&world);
    let (hub, private) = (hub(&world, json!({})), world.repo("private"));
    private.put_board(&cards(1));
    put_question(&hub, 1, json!({"card": 1, "repo": private.path}));
    world.kf(&["answer", "1", "yes"]);
    world.tick();
    assert_eq!(body(&private), "");
}

#[test]
fn the_tick_publishes_a_question_and_a_block_that_were_made_without_a_network() {
    let world = World::new();
    let shop = quiet_board(&world);
    let shop_remote = world.remote_for(&shop);
    shop.git(&["remote", "set-url", "origin", "/nowhere/shop.git"]);
    let (remote, [here]) = fleet(&world, json!({}));
    here.disconnect();
    here.command(&["ask", "Where?", "--card", "1"]).current_dir(&shop.path).run().ok();
    assert_eq!(shop.card(1)["blocked"], true);
    here.connect(remote.dir());
    shop.git(&["remote", "set-url", "origin", shop_remote.dir()]);
    here.kf(&[]);
    assert_eq!((remote.refs(QUESTIONS).len(), &shop_remote.card(1)["blocked"]), (1, &json!(true)));
}
