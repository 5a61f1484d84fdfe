//! What becomes of changes that were made apart.

use super::Pair;
use crate::karr::{assert_says, column};
use crate::world::*;

#[test]
fn edits_of_different_fields_and_both_notes_are_kept() {
    let pair = Pair::with(&[json!({"body": "start"})]);
    pair.a.does("edit 1 --priority high -a 'from a' --add-tag a --local-only");
    assert_says(
        &pair.b.does("edit 1 --title New -a 'from b' --add-tag b --claim bob --local-only").stderr,
        "unpublished changes to #1",
    );
    assert_eq!(pair.settle(), "");
    let expected = json!({"priority": "high", "title": "New", "tags": ["a", "b"], "claimed_by": "bob", "body": "start\n\nfrom a\n\nfrom b"});
    assert_eq!(overlay(pair.a.card(1), &expected), pair.a.card(1));
    assert_eq!(column(&pair.a.answers("log"), "agent"), json!(["Test", "bob"]));
    assert_eq!(pair.b.answers("conflicts"), json!([]));
}

#[test]
fn every_loser_of_a_field_stays_parked_until_it_is_cleared() {
    let pair = Pair::with(&cards(1));
    for round in 1..=2 {
        pair.a.does(&format!("edit 1 --title a{round}"));
        pair.b.does(&format!("edit 1 --title b{round} --estimate {round}d --local-only"));
        assert_says(&pair.settle(), "karr conflicts");
    }
    assert_eq!((&pair.b.card(1)["title"], &pair.b.card(1)["estimate"]), (&json!("a2"), &json!("2d")));
    assert_says(&pair.b.blob("refs/karr-conflict/origin/tasks/1/data"), "b2");
    assert_eq!(column(&column(&pair.b.answers("conflicts"), "parked"), "title"), json!(["b1", "b2"]));
    assert_says(&pair.b.does("conflicts").stdout, "  title\n    parked  b1\n    board   a2\n");
    pair.b.does("conflicts 1 --clear");
    assert_eq!(pair.b.does("conflicts").stdout, "No conflicts.\n");
}

#[test]
fn of_two_offline_claims_the_first_to_arrive_wins() {
    let pair = Pair::with(&cards(1));
    pair.a.does("pick --claim ann --local-only");
    pair.b.does("pick --claim bob --move in-progress --local-only");
    assert_says(&pair.settle(), "claim");
    assert_eq!((&pair.b.card(1)["claimed_by"], &pair.b.card(1)["status"]), (&json!("ann"), &json!("todo")));
}

#[test]
fn a_renumbered_card_takes_its_references_and_its_log_along() {
    let pair = Pair::with(&cards(1));
    pair.a.does("create 'From a' --local-only");
    pair.b.git(&["config", "user.name", "Bob"]);
    pair.b.does("create 'From b' --local-only");
    pair.b.does("create 'After b' --depends-on 1,2 --local-only");
    assert_says(&pair.settle(), "\"From b\" is now card 4");
    assert_eq!(column(&pair.a.answers("list"), "title"), json!(["Card 1", "From a", "After b", "From b"]));
    assert_eq!(pair.a.card(3)["depends_on"], json!(["1", "4"]));
    assert_eq!(column(&pair.a.answers("log --agent Bob"), "task_id"), json!([4, 3]));
    assert_eq!(pair.a.answers("create Next")["id"], 5);
}

#[test]
fn a_clone_without_a_mirror_does_not_double_the_cards_that_changed() {
    let pair = Pair::with(&cards(2));
    pair.a.does("move 1 done");
    for name in pair.b.refs("refs/karr-remote") {
        pair.b.git(&["update-ref", "-d", &name]);
    }
    pair.settle();
    assert_eq!(pair.b.statuses(), ["done", "todo"]);
}

#[test]
fn a_deletion_travels_but_never_takes_an_unseen_edit_with_it() {
    let pair = Pair::with(&cards(3));
    pair.a.does("delete 1,2 --yes");
    pair.a.does("edit 3 -a 'from a'");
    pair.b.does("edit 2 -a 'from b' --local-only");
    pair.b.does("delete 3 --yes --local-only");
    pair.settle();
    assert_eq!(column(&pair.b.answers("list"), "body"), json!(["from a"]));
    assert_eq!(column(&column(&pair.b.answers("conflicts"), "parked"), "body"), json!(["from b"]));
    assert_eq!(pair.b.refs("refs/karr-local/deleted"), [""; 0]);
}

#[test]
fn a_ref_that_vanished_without_a_deletion_comes_back() {
    let pair = Pair::with(&cards(2));
    pair.b.git(&["update-ref", "-d", "refs/karr/tasks/1/data"]);
    pair.settle();
    assert_eq!(pair.b.cards().len(), 2);
}

#[test]
fn settings_merge_key_by_key() {
    let pair = Pair::with(&[]);
    pair.a.does("disable --reason Freeze");
    pair.b.does("config set board.description Text --local-only");
    assert_eq!(pair.settle(), "");
    let config = pair.a.answers("config");
    assert_eq!(
        (&config["foundation"]["reason"], &config["board"]["description"]),
        (&json!("Freeze"), &json!("Text"))
    );
}

#[test]
fn a_malformed_remote_card_never_replaces_a_good_one() {
    let pair = Pair::with(&cards(1));
    pair.remote.put(&[("refs/karr/tasks/1/data", "garbage")]);
    assert_says(&pair.b.does("sync").stderr, "keeps its version");
    pair.b.does("edit 1 -a mended");
    pair.settle();
    assert_eq!(pair.a.card(1)["body"], "mended");
    assert_eq!(column(&pair.b.answers("conflicts"), "text"), json!(["garbage"]));
}

#[test]
fn nothing_is_lost_to_a_peer_that_force_pushes_every_ref() {
    let pair = Pair::with(&cards(2));
    let (us, perl) = (&pair.a, &pair.b);
    us.does("edit 1 -a first");
    perl.does("sync");
    us.does("edit 1 -a second");
    us.does("config set board.name Ours");
    us.does("create Ours");
    us.does("create 'Also ours'");
    perl.put_card(2, json!({"title": "Theirs", "updated": stamp(0)}));
    perl.put_card(3, json!({"title": "Overwriting", "created": stamp(-5), "updated": stamp(-5)}));
    perl.git(&["push", "-q", "origin", "+refs/karr/*:refs/karr/*"]);
    us.does("sync");
    assert_eq!(column(&us.answers("list"), "title"), json!(["Card 1", "Theirs", "Overwriting", "Also ours"]));
    let parked = us.does("conflicts").stdout;
    assert_says(&parked, "Task #3: Ours");
    assert_eq!(pair.remote.card(1)["body"], "first\n\nsecond");
    assert_eq!(pair.remote.document("refs/karr/config")["board"]["name"], "Ours");
    assert_eq!(pair.remote.answers("log").as_array().unwrap().len(), 4);
    assert_eq!(pair.remote.blob("refs/karr/meta/next-id"), "5\n");
}

#[test]
fn a_card_that_a_peer_pruned_is_parked() {
    let pair = Pair::with(&cards(1));
    pair.a.does("create Unseen");
    pair.b.git(&["push", "-q", "--prune", "origin", "+refs/karr/*:refs/karr/*"]);
    pair.a.does("sync");
    assert_says(&pair.a.does("conflicts").stdout, "Unseen");
}

#[test]
fn sync_carries_the_hubs_refs_and_needs_no_identity() {
    let pair = Pair::with(&[]);
    write(&pair.world.home.join(".gitconfig"), "");
    pair.a.put(&[("refs/karr-foundation/notes/x", "text")]);
    pair.a.does("create T --local-only");
    pair.settle();
    assert_eq!(pair.b.blob("refs/karr-foundation/notes/x"), "text");
    assert_eq!(pair.b.refs("refs/karr/log"), ["refs/karr/log/user/unknown"]);
    assert_eq!(pair.b.does("sync").stdout, "User: unknown <unknown>\nDone.\n");
}

#[test]
fn a_command_does_not_act_on_the_card_that_has_just_taken_its_id() {
    let pair = Pair::with(&[]);
    pair.a.does("create 'From a'");
    pair.b.does("create 'From b' --local-only");
    assert_says(&pair.b.refuses(1, "delete 1 --yes").stderr, "has just become task 2");
    assert_eq!(column(&pair.remote.answers("list"), "title"), json!(["From a", "From b"]));
}

#[test]
fn two_equal_cards_stay_two_when_one_is_renumbered() {
    let pair = Pair::with(&[]);
    pair.a.does("create 'From a'");
    (1..=2).for_each(|id| pair.b.put_card(id, json!({"title": "Twin"})));
    pair.settle();
    assert_eq!(column(&pair.a.answers("list"), "title"), json!(["From a", "Twin", "Twin"]));
}

#[test]
fn a_repair_in_one_clone_is_not_undone_by_another() {
    let (world, a) = crate::karr::shop(&[json!({"title": "GrÃ¼n"})]);
    a.put(&[
        ("refs/karr/meta/encoding", "1"),
        ("refs/karr/log/jo", r#"{"action":"pick","agent":"JÃ¼rgen","task_id":1}"#),
    ]);
    let b = world.clone_of(&world.remote_for(&a), "b");
    a.does("repair --yes");
    assert_eq!((b.does("sync").stderr, b.board_refs()), (String::new(), a.board_refs()));
}
