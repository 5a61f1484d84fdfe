//! A peer that force-pushes what it held earlier, and clocks that are wrong.

use super::Pair;
use crate::karr::{assert_says, column};
use crate::world::*;

const CARD: &str = "refs/karr/tasks/1/data";

/// What App::karr does after each command.
fn force_push(peer: &Repo) {
    peer.git(&["push", "-q", "origin", "+refs/karr/*:refs/karr/*"]);
}

fn commit_of(repo: &Repo, name: &str) -> String {
    repo.git(&["rev-parse", name]).trim().to_owned()
}

#[test]
fn a_tick_puts_back_a_finished_card_and_a_disabled_board_and_starts_no_agent() {
    let world = World::new();
    let board = world.board("shop", &cards(2), json!({"mode": "ticket", "command": COUNT}));
    let remote = world.remote_for(&board);
    let stale = world.clone_of(&remote, "stale");
    board.does("move 1 done");
    board.does("disable");
    force_push(&stale);
    assert_says(&world.tick().stderr, "a version of card 1 that was already replaced");
    assert_eq!((world.runs().len(), remote.statuses()), (0, vec!["done".to_owned(), "todo".to_owned()]));
    assert_eq!(remote.document("refs/karr/config")["foundation"]["enabled"], "0");
    assert_eq!((world.tick().stderr.as_str(), board.answers("conflicts")), ("", json!([])));
}

#[test]
fn a_revert_that_a_reader_has_pulled_is_still_undone_by_the_next_tick() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"command": COUNT}));
    let remote = world.remote_for(&board);
    let stale = world.clone_of(&remote, "stale");
    board.does("move 1 done");
    force_push(&stale);
    board.does("sync --pull");
    assert_eq!(remote.statuses(), ["todo"]);
    world.tick();
    assert_eq!(remote.statuses(), ["done"]);
}

#[test]
fn a_clone_that_only_watched_also_undoes_a_revert_whatever_the_dates_say() {
    let pair = Pair::with(&[json!({"updated": stamp(-86_400)}), json!({})]);
    let stale = pair.world.clone_of(&pair.remote, "stale");
    pair.a.does("edit 1 -a newer");
    pair.a.does("delete 2 --yes");
    assert_eq!(pair.b.does("sync").stderr, "", "an edit with an earlier date is no conflict");
    force_push(&stale);
    assert_says(&pair.b.does("sync").stderr, "card 2 that was already replaced, so its deletion is put back");
    assert_eq!(column(&pair.remote.answers("list"), "body"), json!(["newer"]));
    assert_eq!(pair.settle(), "");
}

#[test]
fn a_revert_takes_nothing_from_an_unpublished_edit() {
    let pair = Pair::with(&cards(1));
    pair.a.does("move 1 done");
    pair.a.does("edit 1 -a offline --local-only");
    force_push(&pair.b);
    pair.settle();
    assert_eq!((&pair.b.card(1)["status"], &pair.b.card(1)["body"]), (&json!("done"), &json!("offline")));
}

#[test]
fn what_a_clone_that_lags_puts_back_gives_way_to_the_newest_version() {
    let pair = Pair::with(&cards(1));
    let stale = pair.world.clone_of(&pair.remote, "stale");
    pair.a.does("edit 1 --title Second");
    pair.b.does("sync");
    pair.a.does("edit 1 --title Third");
    force_push(&stale);
    pair.b.does("sync");
    assert_eq!(pair.remote.card(1)["title"], "Second");
    pair.settle();
    assert_eq!(pair.remote.card(1)["title"], "Third");
}

#[test]
fn a_clone_that_followed_a_revert_accepts_its_correction() {
    let pair = Pair::with(&cards(1));
    pair.a.does("edit 1 --title Second");
    let newcomer = pair.world.clone_of(&pair.remote, "newcomer");
    force_push(&pair.b);
    let warning = newcomer.does("sync").stderr;
    assert_says(&warning, "card 1 is replaced by a version from the remote that is dated earlier");
    assert_says(&warning, &format!("git show {}:data", commit_of(&pair.a, CARD)));
    assert_eq!((&newcomer.card(1)["title"], newcomer.answers("conflicts")), (&json!("Card 1"), json!([])));
    pair.a.does("sync");
    assert_eq!(newcomer.does("sync").stderr, "");
    assert_eq!((&newcomer.card(1)["title"], newcomer.board_refs()), (&json!("Second"), pair.a.board_refs()));
}

#[test]
fn a_clone_that_takes_the_correction_for_the_revert_does_not_convince_one_that_knows() {
    let pair = Pair::with(&cards(1));
    pair.a.does("move 1 done");
    let newcomer = pair.world.clone_of(&pair.remote, "newcomer");
    force_push(&pair.b);
    newcomer.does("sync");
    force_push(&pair.a);
    for clone in [&newcomer, &pair.a, &newcomer] {
        clone.does("sync");
    }
    assert_eq!([&pair.a, &newcomer, &pair.remote].map(Repo::statuses), [["done"]; 3]);
    assert_eq!([&pair.a, &newcomer].map(|clone| clone.does("sync").stderr), ["", ""]);
}

#[test]
fn going_back_on_purpose_is_no_revert() {
    let pair = Pair::with(&cards(1));
    let backup = pair.a.does("backup").stdout;
    pair.a.does("disable");
    pair.a.does("delete 1 --yes");
    pair.settle();
    pair.a.karr_line("restore --yes").run_with(backup).ok();
    assert_eq!((pair.settle().as_str(), pair.b.cards().len()), ("", 1));
    assert_eq!(pair.b.document("refs/karr/config")["foundation"], Value::Null);
}

#[test]
fn a_destroyed_board_or_a_lost_card_that_is_published_again_stays() {
    let pair = Pair::with(&cards(2));
    pair.remote.git(&["update-ref", "-d", CARD]);
    pair.a.does("sync");
    pair.b.does("sync --push --force");
    pair.settle();
    assert_eq!(pair.remote.cards().len(), 2);
    pair.a.does("destroy --yes");
    pair.b.does("sync --push --force");
    pair.settle();
    assert_eq!(pair.remote.cards().len(), 2);
}

#[test]
fn a_board_that_was_fetched_by_hand_keeps_one_copy_of_each_card_and_its_offline_edits() {
    let pair = Pair::with(&cards(2));
    let by_hand = pair.world.repo("by-hand");
    by_hand.git(&["remote", "add", "origin", pair.remote.dir()]);
    by_hand.git(&["fetch", "-q", "origin", "refs/karr/*:refs/karr/*"]);
    pair.a.does("edit 1 --title Renamed");
    by_hand.does("edit 2 --title Mine --local-only");
    by_hand.does("sync");
    assert_eq!(column(&pair.remote.answers("list"), "title"), json!(["Renamed", "Mine"]));
}

#[test]
fn a_version_that_another_program_wrote_in_this_clone_is_put_back_too() {
    let pair = Pair::with(&cards(1));
    let old = commit_of(&pair.remote, CARD);
    pair.a.put_card(1, json!({"status": "done"}));
    pair.a.does("sync");
    pair.remote.git(&["update-ref", CARD, &old]);
    pair.a.does("sync");
    assert_eq!(pair.remote.statuses(), ["done"]);
}
