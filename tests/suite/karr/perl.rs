//! A board that App::karr 0.301 wrote.

use super::assert_says;
use crate::world::*;

fn perl_board() -> (World, Repo) {
    let world = World::new();
    let repo = world.repo("shop");
    repo.import(include_bytes!("../../fixtures/perl-board.fi"));
    (world, repo)
}

#[track_caller]
fn assert_reads_as_entered(shop: &Repo) {
    let entered: Vec<Value> =
        serde_json::from_str(include_str!("../../fixtures/perl-board.expected.json")).unwrap();
    let unset = json!({"tags": [], "blocked": false, "claimed_by": null, "body": ""});
    for expected in entered {
        let shown = overlay(unset.clone(), &shop.answers(&format!("show {}", expected["id"])));
        assert_eq!(overlay(shown.clone(), &expected), shown);
    }
    assert_eq!(shop.answers("board")["name"], "Bücher-Shop");
}

#[test]
fn every_card_reads_as_it_was_entered_also_after_a_rewrite() {
    let (_world, shop) = perl_board();
    assert_reads_as_entered(&shop);
    shop.does("edit 3,4,5,6,7,8,9,12 --estimate 1d");
    assert_reads_as_entered(&shop);
    assert_says(&shop.blob("refs/karr/tasks/3/data"), "Größenübersicht");
    assert_eq!(shop.refs("refs/karr/meta/encoding"), [""; 0]);
}

#[test]
fn repair_reports_first_and_then_mends_without_touching_updated() {
    let (_world, shop) = perl_board();
    shop.put(&[(
        "refs/karr/log/jo_x.org",
        r#"{"action":"pick","agent":"JÃ¼rgen","task_id":"3","ts":"2026-01-01T00:00:00Z"}"#,
    )]);
    let (before, card) = (shop.board_refs(), shop.card(1));
    assert_says(&shop.does("repair").stdout, "refs/karr/tasks/3/data is encoded twice");
    assert_eq!(shop.board_refs(), before);
    shop.does("repair --yes");
    assert_eq!(shop.blob("refs/karr/meta/encoding"), "2\n");
    assert_eq!(shop.card(1), overlay(card.clone(), &json!({"started": card["created"]})));
    assert_reads_as_entered(&shop);
    assert_eq!(shop.answers("log")[0]["agent"], "Jürgen");
    assert_eq!(shop.does("repair").stdout, "Nothing to repair.\n");
}

#[test]
fn two_clones_of_a_board_without_an_id_agree_on_one() {
    let (world, a) = perl_board();
    let remote = world.remote_for(&a);
    let b = world.clone_of(&remote, "b");
    b.git(&["config", "remote.origin.pushurl", "/nowhere"]);
    b.refuses(1, "edit 3 -a offline");
    a.does("edit 4 -a online");
    b.git(&["config", "--unset", "remote.origin.pushurl"]);
    b.does("sync");
    assert_eq!(b.blob("refs/karr/meta/board-id"), a.blob("refs/karr/meta/board-id"));
    assert_eq!(b.board_refs(), remote.board_refs());
}
