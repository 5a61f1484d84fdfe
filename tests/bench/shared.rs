//! What a remote costs, and what many writes do to a repository.

use std::time::Instant;

use crate::measure::{Report, best_of_each, cost};
use crate::world::*;
use crate::{card, shell};

/// A board of finished cards, with a remote on this machine.
fn shared(world: &World, name: &str, count: usize) -> Repo {
    let board = world.board(name, &vec![card("done"); count], json!({"command": "false"}));
    world.remote_for(&board).git(&["pack-refs", "--all"]);
    board.karr(&["sync"]);
    board
}

pub fn costs(report: &mut Report) {
    let world = World::new();
    (0..60).for_each(|number| drop(shared(&world, &format!("b{number}"), 50)));
    let ask_all = shell(&world, &world.root, "seq 0 59 | xargs -P 8 -I N git -C bN ls-remote origin");
    let [tick, git] = best_of_each(15, [world.foundation(&[]), ask_all]);
    report.ratio("idle tick over 60 shared boards / git ls-remote on each", tick, git, 1.3);

    let (large, plain) = (shared(&world, "large", 3000), world.repo("plain"));
    plain.git(&["remote", "add", "origin", "../large.git"]);
    let least = "git ls-remote origin && git commit -q --allow-empty -m x && git push -q origin HEAD:refs/heads/plain";
    let [note, git] =
        best_of_each(15, [large.karr_command(&["edit", "7", "-a", "x"]), shell(&world, &plain.path, least)]);
    report.ratio("a note among 3,000 shared cards / git ls-remote and a push", note, git, 2.0);
}

pub fn round_trips(report: &mut Report) {
    let world = World::new();
    let command = format!("karr move 1 in-progress; {COMMIT}karr handoff 1 --note finished");
    let settings = json!({"mode": "ticket", "workspace": "worktree", "command": command, "verify": "true"});
    let board = world.board("shop", &cards(1), settings);
    board.commit_file("README", "");
    let remote = world.remote_for(&board);
    board.git(&["push", "-q", "origin", "main"]);
    for service in ["upload", "receive"] {
        let counting = format!(r#"echo {service} >> "$OUT/trips"; git {service}-pack"#);
        board.git(&["config", &format!("remote.origin.{service}pack"), &counting]);
    }
    world.tick();
    assert_eq!(remote.statuses(), ["review"]);
    let trips = world.read("trips");
    report.at_most("round trips for a delivered card", trips.lines().count() as f64, "", 6.0);
    report.at_most("pushes among them", trips.matches("receive").count() as f64, "", 3.0);
}

pub fn plans(report: &mut Report) {
    let replace = |count: usize| {
        let world = World::new();
        let hub = world.repo("hub");
        world.remote_for(&hub);
        world.config(json!({"hub": hub.path}));
        let plan = Value::from_iter((0..count).map(|id| json!({"id": format!("s{id}"), "kind": "plan"})));
        let write = || {
            let began = Instant::now();
            world.foundation(&["plan"]).run_with(plan.to_string()).ok();
            began.elapsed()
        };
        write();
        write().min(write())
    };
    let [small, large] = [1000, 3000].map(replace);
    let what = format!("replacing a shared plan of 3,000 steps / of 1,000: {large:.1?} / {small:.1?}");
    report.at_most(&what, large.div_duration_f64(small), " x", 4.5);
}

pub fn growth(report: &mut Report) {
    let world = World::new();
    let board = world.board("shop", &vec![card("todo"); 200], Value::Null);
    let size = || {
        let listing = board.command("du").args(["-sk", ".git"]).run().ok().stdout;
        listing.split('\t').next().unwrap().parse::<f64>().unwrap() / 1000.0
    };
    for edit in 0..10_000 {
        cost(&mut board.karr_command(&[
            "edit",
            &(edit % 200 + 1).to_string(),
            "-a",
            &format!("Note {edit}"),
        ]));
    }
    let ours = size();
    board.git(&["gc", "--quiet", "--cruft"]);
    let what = format!(".git after 10,000 edits / after git gc: {ours:.1} MB / {:.1} MB", size());
    report.at_most(&what, ours / size(), " x", 3.0);
}
