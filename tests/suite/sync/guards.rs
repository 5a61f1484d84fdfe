//! The pulls that are refused, read-only clones, and the fresh clone.

use super::{Pair, script};
use crate::karr::{assert_says, column};
use crate::world::*;

fn remove(repo: &Repo, names: &[String]) {
    let orders: String = names.iter().map(|name| format!("delete {name}\n")).collect();
    repo.command("git").args(["update-ref", "--stdin"]).run_with(orders).ok();
}

fn board_and_mirror(repo: &Repo) -> String {
    repo.git(&["for-each-ref", "refs/karr/", "refs/karr-remote/"])
}

#[test]
fn an_emptied_remote_is_refused_and_can_be_filled_again() {
    let pair = Pair::with(&cards(2));
    pair.a.does("create Unpublished --local-only");
    remove(&pair.remote, &pair.remote.refs("refs/karr"));
    let before = board_and_mirror(&pair.a);
    assert_says(&pair.a.refuses(1, "sync").stderr, "karr sync --prune");
    pair.a.refuses(1, "create T");
    assert_eq!(board_and_mirror(&pair.a), before);
    pair.a.does("sync --push --force");
    pair.settle();
    assert_eq!(pair.b.cards().len(), 3);
}

#[test]
fn losing_more_than_half_of_ten_cards_needs_consent() {
    let pair = Pair::with(&cards(10));
    let c = pair.world.clone_of(&pair.remote, "c");
    pair.a.does("delete 1,2,3,4,5 --yes");
    pair.b.does("sync");
    pair.a.does("delete 6 --yes");
    assert_says(&c.refuses(1, "sync").stderr, "6 of its 10 cards");
    c.does("sync --prune");
    assert_eq!(c.cards().len(), 4);
}

#[test]
fn a_destroyed_board_leaves_other_clones_only_with_their_consent() {
    let pair = Pair::with(&cards(1));
    pair.a.does("destroy --yes");
    assert_eq!(pair.remote.board_refs(), "");
    pair.b.refuses(1, "sync");
    pair.b.does("sync --prune");
    assert_eq!(pair.b.git(&["for-each-ref"]) + &pair.remote.board_refs(), "");
}

#[test]
fn a_foreign_board_is_refused_and_merges_on_request() {
    let pair = Pair::with(&cards(1));
    let other = pair.world.repo("other");
    other.does("init");
    other.does("create Foreign");
    other.git(&["remote", "add", "origin", pair.remote.dir()]);
    let before = board_and_mirror(&other);
    assert_says(&other.refuses(1, "sync").stderr, "--accept-foreign-board");
    assert_eq!(board_and_mirror(&other), before);
    other.does("sync --accept-foreign-board");
    pair.settle();
    assert_eq!(column(&pair.a.answers("list"), "title"), json!(["Card 1", "Foreign"]));
}

#[test]
fn a_board_id_that_the_remote_lost_is_published_again() {
    let pair = Pair::with(&cards(1));
    let id = pair.a.blob("refs/karr/meta/board-id");
    remove(&pair.remote, &["refs/karr/meta/board-id".to_owned()]);
    pair.settle();
    assert_eq!(pair.remote.blob("refs/karr/meta/board-id"), id);
}

#[test]
fn a_denied_push_takes_the_write_back_and_makes_the_clone_read_only() {
    let Pair { a, b, remote, world: _world } = Pair::with(&cards(1));
    b.git(&[
        "config",
        "remote.origin.receivepack",
        "echo 'ERROR: Write access to repository not granted.' >&2; false",
    ]);
    let before = b.board_refs();
    assert_eq!(b.refuses(1, "create T").stdout, "");
    assert_eq!(b.board_refs(), before);
    assert_eq!(b.answers("readonly")["mode"], "denied");
    assert_says(&b.does("list --quiet").stderr, "read-only");
    b.refuses(1, "edit 1 -a x --local-only");
    a.does("create 'From a'");
    b.refuses(1, "sync");
    assert_eq!(b.cards().len(), 2, "a read-only clone still pulls");
    b.git(&["config", "--unset", "remote.origin.receivepack"]);
    assert_eq!(b.does("sync").stderr, "");
    b.does("create 'From b'");
    assert_eq!((remote.cards().len(), remote.refs("refs/karr-probe").len()), (3, 0));
}

#[test]
fn a_clone_set_read_only_only_pulls_until_its_push_url_changes() {
    let pair = Pair::with(&cards(1));
    pair.b.does("edit 1 -a early --local-only");
    pair.b.does("readonly on");
    pair.b.refuses(1, "move 1 done");
    pair.b.does("sync");
    assert_eq!(pair.remote.card(1)["body"], "");
    pair.b.git(&["config", "remote.origin.pushurl", &format!("file://{}", pair.remote.dir())]);
    assert_eq!(pair.b.answers("readonly")["applies"], false);
    pair.b.does("move 1 done");
    assert_eq!(pair.b.answers("readonly off")["mode"], "off");
}

#[test]
fn a_rejected_push_keeps_the_change_and_says_where_it_is() {
    let pair = Pair::with(&cards(1));
    let hook = pair.remote.path.join("hooks/pre-receive");
    script(&hook, "echo try >> \"$OUT/tries\"; echo 'Permission denied by policy' >&2; exit 1");
    let done = pair.b.refuses(1, "create T");
    assert_eq!(done.stdout, "Created task 2 (saved in this clone, not on the remote): T\n");
    assert_eq!((pair.world.read("tries").as_str(), done.stderr.lines().last()), ("try\n", Some("karr sync")));
    assert_eq!(pair.b.git(&["config", "karr.lastPushFailure"]), "rejected\n");
    assert_says(&pair.b.does("show 2 --quiet").stderr, "by policy");
    std::fs::remove_file(hook).unwrap();
    pair.settle();
    assert!(!pair.b.git(&["config", "--list"]).contains("karr."));
}

#[test]
fn a_fresh_clone_fetches_the_board_once_unless_told_not_to() {
    let pair = Pair::with(&cards(2));
    pair.world
        .command("git")
        .args(["clone", "-q", "--filter=blob:none", "--no-local", pair.remote.dir(), "fresh"])
        .run()
        .ok();
    let fresh = Repo::at(&pair.world.root, "fresh");
    fresh.karr_line("list").env("KARR_NO_AUTO_FETCH", "1").run().exits(1);
    fresh.refuses(1, "list --local-only");
    assert_says(&fresh.does("list").stderr, "Fetched the board");
    pair.a.does("create Later");
    assert_eq!(column(&fresh.answers("list"), "id"), json!([1, 2]));
    fresh.does("destroy --yes --local-only");
    fresh.refuses(1, "list");
}
