//! The board `shop`, where code is made and landed: worktrees in the sandbox, stacks, a reviewer and `land: auto`,
//! with the agents of `unruly.sh`.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::fleet::script;
use crate::land::hook;
use crate::world::{Repo, Value, World, json, write};

pub const SHOP: &str = "shop";
/// The cards that it starts with, after the one for remarks.
pub const CARDS: RangeInclusive<u64> = 2..=9;
pub const CHECK: &str = include_str!("check.sh");
/// A file in the owner's checkout that is not committed.
pub const DRAFT: &str = "draft";

/// Each is a case in `unruly.sh`.
pub const HABITS: [&str; 18] = [
    "honest",
    "idle",
    "forgetful",
    "breaking",
    "masking",
    "tinkering",
    "littering",
    "branching",
    "detaching",
    "straying",
    "resetting",
    "borrowing",
    "gutting",
    "disarming",
    "sloppy",
    "confused",
    "trespassing",
    "asking",
];

/// Deals each card its task, the habits of its first two runs, and perhaps a dependency.
pub fn deal(world: &World, dice: &mut Rng) -> Vec<Value> {
    let mut tasks =
        ["conflicting", "conflicting", "clashing", "clashing", "clashing", "clashing", "plain", "plain"];
    let mut habits = HABITS;
    dice.shuffle(&mut tasks);
    dice.shuffle(&mut habits);
    let card = |((id, task), habits): ((u64, &str), &[&str])| {
        let plan = format!("{task} {}", habits.join(" "));
        write(&world.out.join(format!("cards/{id}")), &plan);
        match id % 3 {
            1 => json!({"title": plan, "depends_on": [id - dice.u64(1..3)]}),
            _ => json!({"title": plan}),
        }
    };
    CARDS.zip(tasks).zip(habits.chunks(2)).map(card).collect()
}

/// The card of each run, check, review and `on_done` that has started so far.
pub fn steps(world: &World) -> Vec<u64> {
    let card_of = |line: &str| match Vec::from_iter(line.split(' '))[..] {
        ["started" | "checking" | "passed" | "reviewing" | "accepted", SHOP, card, ..] => card.parse().ok(),
        _ => None,
    };
    world.read("evidence").lines().filter_map(card_of).collect()
}

pub fn settings() -> Value {
    let role = |role: &str| script("unruly.sh", role);
    json!({
        "mode": "ticket", "workspace": "worktree", "parallel": 2, "stack": 2, "land": "auto", "reviewer": "reviewer",
        "setup": role("setup"), "verify": role("verify tests/check.sh"),
    })
}

/// Has the remote keep a record of all that reaches it.
pub fn watch(remote: &Repo) {
    // Packing would call the hook for refs that have not moved.
    remote.git(&["config", "receive.autogc", "false"]);
    hook(&remote.path, "reference-transaction", include_str!("arrivals.sh"));
}

/// Makes a clone the checkout of an owner who was in the middle of something.
pub fn check_out(clone: &Repo) {
    clone.git(&["pull", "-q", "origin", "main"]);
    write(&clone.path.join(DRAFT), "not committed\n");
}
