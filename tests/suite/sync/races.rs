//! Writers at the same moment, in one clone and in several, and writers that are killed.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::sys::signal::SIGKILL;

use super::{Pair, age, script};
use crate::karr::{assert_says, column, shop};
use crate::world::*;

fn at_once<'a>(lines: impl Iterator<Item = (&'a Repo, String)>) -> Vec<Done> {
    let started: Vec<Running> = lines.map(|(clone, line)| clone.karr_line(&line).start()).collect();
    started.into_iter().map(|running| running.wait().ok()).collect()
}

fn is_git(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name.starts_with("git"))
}

fn distinct(cards: &Value, key: &str) -> usize {
    column(cards, key).as_array().unwrap().iter().filter_map(Value::as_str).collect::<BTreeSet<_>>().len()
}

#[test]
fn writers_in_one_clone_lose_nothing() {
    let (_world, shop) = shop(&[]);
    at_once((0..12).map(|n| (&shop, format!("create t{n} --status todo"))));
    at_once((0..12).map(|n| (&shop, format!("pick --claim a{n}"))));
    let cards = shop.answers("list");
    assert_eq!((distinct(&cards, "title"), distinct(&cards, "claimed_by")), (12, 12));
    at_once((0..12).map(|n| (&shop, format!("edit 1 --release -a note{n}"))));
    assert_eq!(shop.card(1)["body"].as_str().unwrap().matches("note").count(), 12);
    shop.git(&["pack-refs", "--all"]);
    at_once((1..=12).map(|id| (&shop, format!("move {id} done --claim {}", shop.card(id)["claimed_by"]))));
    shop.git(&["pack-refs", "--all"]);
    at_once((1..=12).map(|id| (&shop, format!("delete {id} --yes"))));
    assert_eq!((shop.cards().len(), shop.answers("log --last 99").as_array().unwrap().len()), (0, 60));
}

#[test]
fn online_and_offline_writers_and_syncs_share_a_clone() {
    let pair = Pair::with(&cards(1));
    pair.b.does("edit 1 -a note-b");
    let lines = (0..4).flat_map(|n| {
        [format!("edit 1 -a note-on{n}"), format!("edit 1 -a note-off{n} --local-only"), "sync".to_owned()]
    });
    at_once(lines.map(|line| (&pair.a, line)));
    pair.settle();
    assert_eq!(pair.b.card(1)["body"].as_str().unwrap().matches("note-").count(), 9);
}

#[test]
fn clones_that_race_get_their_own_ids_and_their_own_cards() {
    let pair = Pair::with(&[]);
    let clones = [&pair.a, &pair.b, &pair.world.clone_of(&pair.remote, "c")];
    // The same words from the same person in the same second are still three cards.
    let created = at_once(clones.iter().map(|&clone| (clone, "create Same --status todo --json".to_owned())));
    assert_eq!(created.iter().map(|done| done.json()["id"].to_string()).collect::<BTreeSet<_>>().len(), 3);
    let picked =
        at_once(clones.iter().map(|&clone| (clone, format!("pick --claim {} --json", clone.name()))));
    for (clone, done) in clones.iter().zip(picked) {
        assert_eq!(pair.remote.card(done.json()["id"].as_u64().unwrap())["claimed_by"], clone.name());
    }
}

#[test]
fn a_write_that_is_overtaken_on_its_own_card_is_taken_back_whole() {
    let pair = Pair::with(&cards(2));
    pair.overtake("edit 1 --claim ann");
    let done = pair.b.refuses(1, "edit 1,2 --title Mine");
    assert_eq!(done.stdout, "");
    assert_says(&done.stderr, "another clone changed card 1");
    assert_eq!(pair.b.board_refs(), pair.remote.board_refs());
    assert_eq!(column(&pair.b.answers("log"), "agent"), json!(["ann"]));
}

#[test]
fn an_overtaken_deletion_is_not_published_later() {
    let pair = Pair::with(&cards(2));
    pair.overtake("edit 1 -a keep");
    pair.b.refuses(1, "delete 1,2 --yes");
    pair.settle();
    assert_eq!(pair.remote.cards().len(), 2);
}

#[test]
fn an_overtaken_create_or_pick_starts_over() {
    let pair = Pair::with(&cards(2));
    pair.overtake("create Theirs");
    assert_eq!(pair.b.does("create Mine").stdout, "Created task 4: Mine\n");
    pair.overtake("pick --claim ann");
    assert_eq!(pair.b.answers("pick --claim bob")["id"], 2);
    assert_eq!(column(&pair.remote.answers("log"), "task_id"), json!([3, 4, 1, 2]));
}

#[test]
fn a_push_that_is_stale_only_in_the_log_merges_and_goes_through() {
    let pair = Pair::with(&cards(2));
    pair.overtake("move 1 done");
    assert_eq!(pair.b.does("move 2 done").stderr, "");
    pair.b.does("edit 2 -a offline --local-only");
    pair.a.does("edit 1 -a online");
    pair.b.does("sync --push");
    assert_eq!(pair.remote.answers("log").as_array().unwrap().len(), 4);
    assert_eq!(pair.b.card(1)["body"], "", "--push takes no cards");
}

#[test]
fn a_push_that_arrived_unacknowledged_is_known_as_ones_own() {
    let pair = Pair::with(&[]);
    let hook = pair.remote.path.join("hooks/post-receive");
    script(&hook, "touch \"$OUT/arrived\"; exec sleep 600");
    let writer = pair.b.karr_line("create First").start();
    until(|| pair.world.out.join("arrived").exists());
    writer.signal(SIGKILL);
    writer.wait();
    until(|| pair.world.processes().is_empty());
    std::fs::remove_file(hook).unwrap();
    pair.b.does("edit 1 --title Second --local-only");
    assert_eq!(pair.settle(), "");
    assert_eq!(column(&pair.a.answers("list"), "title"), json!(["Second"]));
}

#[test]
fn an_abandoned_lock_is_removed_and_a_fresh_one_is_waited_for() {
    let pair = Pair::with(&cards(1));
    pair.a.does("edit 1 -a one");
    let lock_in = |git_dir: std::path::PathBuf, name: &str| match git_dir.join("reftable") {
        tables if tables.exists() => tables.join("tables.list.lock"),
        _ => git_dir.join(format!("refs/{name}/tasks/1/data.lock")),
    };
    let lock = |name| lock_in(pair.b.path.join(".git"), name);
    for abandoned in [lock("karr"), lock("karr-remote/origin"), lock_in(pair.remote.path.clone(), "karr")] {
        write(&abandoned, "");
        age(&abandoned);
    }
    pair.b.does("edit 1 -a two");
    write(&lock("karr"), "");
    let mut writer = pair.b.karr_line("edit 1 -a three").start();
    // An unhindered writer that starts later and finishes shows that the first is being held up.
    pair.a.does("sync");
    assert!(!writer.has_ended());
    std::fs::remove_file(lock("karr")).unwrap();
    writer.wait().ok();
    assert_eq!(pair.remote.card(1)["body"], "one\n\ntwo\n\nthree");
}

#[test]
fn a_sync_that_is_killed_at_any_moment_loses_and_doubles_nothing() {
    const ROUNDS: u32 = 12;
    let pair = Pair::with(&cards(1));
    let (mut whole, mut kills) = (Duration::ZERO, 0);
    for round in 0..ROUNDS {
        for clone in [&pair.a, &pair.b] {
            clone.does(&format!("create {}{round} --local-only", clone.name()));
            clone.does(&format!("edit 1 -a note-{}{round} --local-only", clone.name()));
        }
        pair.a.does("sync");
        let (start, sync) = (Instant::now(), pair.b.karr_line("sync").start());
        // The first round runs to its end, and the later ones are cut off at points spread over that time.
        if round > 0 {
            std::thread::sleep(whole * round / ROUNDS);
            sync.signal(SIGKILL);
        }
        match sync.wait() {
            done if done.code == 128 + SIGKILL as i32 => kills += 1,
            done => drop(done.ok()),
        }
        whole = if round == 0 { start.elapsed() } else { whole };
        until(|| pair.world.processes().iter().all(|&pid| !is_git(pid)));
        let locks = pair.world.command("find").args(["b/.git", "shop.git", "-name", "*.lock"]).run().stdout;
        locks.lines().for_each(|lock| age(&pair.world.root.join(lock)));
        pair.settle();
    }
    assert!(kills > 0, "every sync had ended before its kill");
    let cards = pair.remote.answers("list");
    let expected = 1 + 2 * ROUNDS as usize;
    assert_eq!((distinct(&cards, "title"), cards.as_array().unwrap().len()), (expected, expected));
    assert_eq!(cards[0]["body"].as_str().unwrap().matches("note-").count(), expected - 1);
}

#[test]
fn many_new_cards_at_once_overwrite_nothing_either() {
    let pair = Pair::with(&[]);
    let card = |id| (format!("refs/karr/tasks/{id}/data"), format!("---\nid: {id}\ntitle: Bulk {id}\n---\n"));
    pair.b.put(&(1..=60).map(card).collect::<Vec<_>>());
    pair.overtake("create Theirs");
    assert_says(&pair.b.does("sync").stderr, "is now card 61");
    assert_eq!(
        (pair.remote.card(1)["title"].clone(), distinct(&pair.remote.answers("list"), "title")),
        (json!("Theirs"), 61)
    );
    assert_eq!(pair.b.refs("refs/karr-local/outgoing"), [""; 0]);
}

#[test]
fn an_abandoned_lock_on_the_packed_refs_does_not_stop_deletions_for_ever() {
    let pair = Pair::with(&cards(2));
    pair.b.git(&["pack-refs", "--all"]);
    pair.a.does("delete 1 --yes");
    let lock = pair.b.path.join(".git/packed-refs.lock");
    write(&lock, "");
    age(&lock);
    pair.settle();
    assert_eq!(pair.b.cards().len(), 1);
}
