//! Changes to many refs at once.

use super::{Pair, script};
use crate::karr::{assert_says, shop};
use crate::world::*;

/// A board that its remote has yet to get. `hook` runs there with the refs of each push in `$refs`, and `$OUT/pushes`
/// gets a line with those of each that passes it.
fn unpublished(count: usize, hook: &str) -> (World, Repo, Repo) {
    let (world, shop) = shop(&[]);
    let remote = world.remote_for(&world.repo("empty"));
    shop.put_board(&cards(count));
    shop.git(&["remote", "add", "origin", remote.dir()]);
    let text = format!("refs=$(cut -d' ' -f3)\n{hook}\necho $refs >> \"$OUT/pushes\"");
    script(&remote.path.join("hooks/pre-receive"), &text);
    (world, shop, remote)
}

#[test]
fn a_first_push_goes_in_batches_that_shrink_until_a_slow_host_takes_them() {
    let (world, shop, remote) = unpublished(120, r#"[ "$(echo "$refs" | wc -l)" -le 30 ] || sleep 600"#);
    let done = shop.karr_line("sync").env("KARR_TRANSPORT_TIMEOUT", "4").run().ok();
    assert_says(&done.stderr, "100 refs at once are too many");
    assert_eq!(remote.board_refs(), shop.board_refs());
    let pushes = world.read("pushes");
    assert_says(pushes.lines().next().unwrap(), "refs/karr/meta/next-id");
    assert_says(pushes.lines().last().unwrap(), "refs/karr/config");
}

#[test]
fn half_a_first_push_is_no_board_to_others_and_goes_on_under_the_same_id() {
    let (world, shop, remote) = unpublished(120, r#"[ ! -e "$OUT/pushes" ] || [ -e "$OUT/go" ] || exit 1"#);
    shop.git(&["update-ref", "-d", "refs/karr/meta/board-id"]);
    shop.refuses(1, "sync");
    let other = world.clone_of(&remote, "other");
    assert_says(&other.refuses(1, "create Early").stderr, "no config");
    world.go();
    shop.does("sync --push");
    other.does("create Late");
    assert_eq!(remote.card(121)["title"], "Late");
}

#[test]
#[ignore = "needs script"]
fn only_a_terminal_is_shown_how_far_a_first_push_has_come() {
    let (_world, shop, _) = unpublished(120, "");
    let shown =
        shop.command("script").args(["-qec", &format!("'{BINARY}' karr sync"), "/dev/null"]).run().ok();
    assert_says(&shown.stdout, "Sending refs 101 to 124 of 124 to origin.");
    let (_world, shop, _) = unpublished(120, "");
    assert!(!shop.does("sync").stderr.contains("Sending"));
}

fn ids(range: std::ops::RangeInclusive<u32>) -> String {
    Vec::from_iter(range.map(|id| id.to_string())).join(",")
}

#[test]
fn many_edits_at_once_overwrite_nothing_whatever_the_owner_has_git_fetch() {
    let pair = Pair::with(&cards(60));
    pair.b.git(&["config", "remote.origin.fetch", "+refs/karr/*:refs/remotes/origin/karr/*"]);
    pair.b.does(&format!("edit {} --priority high --local-only", ids(1..=60)));
    pair.a.does("edit 7 -a theirs");
    pair.b.git(&["fetch", "-q"]);
    pair.b.refuses(1, "sync --push");
    assert_eq!(pair.remote.card(1)["priority"], "medium");
    pair.settle();
    let card = pair.remote.card(7);
    assert_eq!([&card["priority"], &card["body"]], ["high", "theirs"]);
    assert_eq!(pair.b.refs("refs/karr-local/outgoing"), [""; 0]);
}

#[test]
fn many_deletions_at_once_take_no_card_that_is_new_or_edited_there() {
    for (theirs, left) in [("create Theirs", 71), ("edit 7 -a theirs", 71), ("edit 99 -a theirs", 70)] {
        let pair = Pair::with(&cards(130));
        pair.b.does(&format!("delete {} --yes --local-only", ids(1..=60)));
        pair.overtake(theirs);
        pair.b.does("sync");
        pair.settle();
        assert_eq!(pair.remote.refs("refs/karr/tasks").len(), left, "{theirs}");
    }
}

#[test]
fn a_command_that_is_overtaken_after_part_of_it_has_arrived_is_merged_and_not_half_undone() {
    let pair = Pair::with(&cards(20));
    let once = format!(
        r#"[ -e "$OUT/edited" ] || {{ touch "$OUT/edited"; {BINARY} karr --dir {} edit 9 -a theirs; }}"#,
        pair.a.dir()
    );
    script(&pair.remote.path.join("hooks/pre-receive"), r#"[ "$(wc -l)" -le 16 ] || sleep 600"#);
    script(&pair.remote.path.join("hooks/post-receive"), &format!("unset GIT_DIR; {once}"));
    pair.b.karr_line(&format!("move {} backlog", ids(1..=20))).env("KARR_TRANSPORT_TIMEOUT", "4").run().ok();
    pair.settle();
    assert_eq!(
        (pair.remote.statuses(), &pair.remote.card(9)["body"]),
        (vec!["backlog".to_owned(); 20], &json!("theirs"))
    );
}
