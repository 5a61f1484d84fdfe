//! A repository stays small, and packing loses nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Pair;
use crate::karr::{assert_says, shop};
use crate::world::*;

fn files_below(repo: &Repo, dir: &str) -> usize {
    repo.command("find").args([dir, "-type", "f"]).run().ok().stdout.lines().count()
}

/// Loose objects that no ref leads to, as replaced versions are. Returns the id of one.
fn litter(repo: &Repo) -> String {
    let blobs: String = (0..4000).map(|number| format!("blob\ndata <<END\n{number}\nEND\n")).collect();
    repo.command("git")
        .args(["-c", "fastimport.unpackLimit=9999", "fast-import", "--quiet"])
        .run_with(blobs)
        .ok();
    repo.command("git").args(["hash-object", "--stdin"]).run_with("7\n").ok().stdout.trim().to_owned()
}

#[test]
fn a_write_packs_replaced_versions_here_and_on_a_remote_of_this_machine_and_deletes_none() {
    let pair = Pair::with(&cards(40));
    let littered = [(&pair.a, ".git/"), (&pair.remote, "")].map(|(repo, dir)| (repo, dir, litter(repo)));
    pair.a.does("edit 1 -a note");
    for (repo, dir, blob) in littered {
        assert!(
            files_below(repo, &format!("{dir}objects")) < 20 && files_below(repo, &format!("{dir}refs")) < 5
        );
        assert_eq!(repo.git(&["cat-file", "blob", &blob]), "7\n");
        repo.git(&["fsck", "--no-dangling"]);
    }
    pair.settle();
}

#[test]
fn a_tick_packs_an_idle_board_unless_its_owner_has_switched_that_off() {
    let world = World::new();
    let shop = world.board("shop", &vec![json!({"status": "done"}); 100], json!({"command": "false"}));
    litter(&shop);
    shop.git(&["config", "gc.auto", "0"]);
    world.tick();
    assert!(files_below(&shop, ".git/objects") > 3000);
    shop.git(&["config", "--unset", "gc.auto"]);
    world.tick();
    assert!(files_below(&shop, ".git/objects") < 20 && files_below(&shop, ".git/refs") < 5);
    assert_eq!(shop.answers("list --status done").as_array().unwrap().len(), 100);
}

#[test]
fn gits_own_gc_gets_its_turn_after_a_run_and_a_failure_warns_once() {
    let world = World::new();
    let shop = world.board("shop", &cards(3), json!({"command": FINISH_TASK, "mode": "ticket"}));
    let add_packs = |ids: [u64; 2]| {
        for id in ids {
            shop.put_card(id, json!({"status": "done"}));
            shop.git(&["repack", "-qd"]);
        }
    };
    shop.git(&["config", "gc.autoPackLimit", "1"]);
    add_packs([8, 9]);
    world.tick();
    assert_says(&shop.git(&["count-objects", "-v"]), "count: 0\n");
    add_packs([10, 11]);
    shop.git(&["config", "pack.window", "many"]);
    assert_says(&world.tick().stderr, "cannot pack");
    assert_eq!((world.tick().stderr, shop.statuses()), (String::new(), vec!["done".to_owned(); 7]));
}

#[test]
fn refs_that_are_being_packed_are_neither_missed_nor_brought_back() {
    let (_world, shop) = shop(&cards(20));
    let is_over = AtomicBool::new(false);
    let (packings, rounds) = std::thread::scope(|scope| {
        let packer = scope.spawn(|| {
            let mut packings = 0;
            while !is_over.load(Ordering::Relaxed) {
                // Git gives up when a deletion holds the lock for too long.
                packings += u32::from(shop.command("git").args(["pack-refs", "--all"]).run().code == 0);
            }
            packings
        });
        // The results are judged afterwards, since a panic here would leave the packer running for ever.
        let round = |id| {
            [format!("edit {id} -a note"), format!("delete {id} --yes"), "list --compact".to_owned()]
                .map(|line| shop.karr_line(&line).run())
        };
        let rounds = Vec::from_iter((1..20).map(round));
        is_over.store(true, Ordering::Relaxed);
        (packer.join().unwrap(), rounds)
    });
    assert!(packings > 1, "the refs were packed only {packings} time(s)");
    let listed = |round: [Done; 3]| round.map(Done::ok)[2].stdout.lines().count();
    let counts = Vec::from_iter(rounds.into_iter().map(listed));
    assert_eq!(counts, Vec::from_iter((1..20).rev()));
}

#[test]
fn a_large_boards_commit_graph_survives_edits_and_the_owners_gc() {
    let (_world, shop) = shop(&cards(1000));
    litter(&shop);
    shop.does("edit 1 -a one");
    assert!(shop.path.join(".git/objects/info/commit-graphs/commit-graph-chain").exists());
    shop.does("edit 1 -a two");
    shop.git(&["gc", "--quiet", "--prune=now"]);
    shop.git(&["fsck", "--no-dangling"]);
    assert_eq!(shop.answers("show 1")["body"], "one\n\ntwo");
}
