//! The morning: looking at finished cards, landing them, and sending them back.

mod accept;
mod answers;
mod auto;
mod elsewhere;
mod refusals;
mod review;
mod reviewer;
mod stacks;
mod stop;
mod tags;

pub use crate::karr::assert_says;
pub use crate::world::*;

pub const CLAIM: &str = r#"karr move "$KARR_TASK" in-progress > /dev/null; "#;
pub const HAND_OFF: &str = r#"karr handoff "$KARR_TASK" --note "Did card $KARR_TASK" > /dev/null; "#;
/// Keeps the prompt, and the names of the files that the run finds.
pub const LOOK: &str = r#"printf %s "$PROMPT" > "$OUT/prompt"; ls > "$OUT/saw"; "#;
/// Says that it is busy, and waits for [`World::go`].
pub const PAUSE: &str = r#"touch "$OUT/busy"; until [ -e "$OUT/go" ]; do sleep 0.05; done; "#;
/// A `verify` that notes the files of each commit that it is run on.
pub const TRACED: &str = r#"echo $(ls) >> "$OUT/checked""#;
/// Fails where cards 1 and 2 are both there. It names neither file, which would make that protected.
pub const NOT_BOTH: &str = r#"[ "$(ls | grep -c '^card[12]$')" -lt 2 ] || { echo they clash; exit 1; }"#;

/// An agent that does `work` before it commits everything and hands off.
pub fn agent(work: &str) -> String {
    format!("{COUNT}{LOOK}{CLAIM}{work}\n git add -A; git commit -qm \"Card $KARR_TASK\"; {HAND_OFF}")
}

/// A board with worktrees, whose agent adds a file for each card unless the settings say otherwise.
pub fn shop(world: &World, cards: &[Value], settings: Value) -> Repo {
    let usual = json!({"mode": "ticket", "workspace": "worktree", "command": agent(r#"echo $$ >> "card$KARR_TASK""#)});
    let board = world.board("shop", cards, overlay(usual, &settings));
    board.commit_file("README", "shop\n");
    board
}

/// Gives the board an origin that has its cards and its `main`.
pub fn publish(world: &World, board: &Repo) -> Repo {
    let origin = world.remote_for(board);
    board.git(&["push", "-qu", "origin", "main"]);
    origin
}

/// Another clone, with the cards and no `.karr`.
pub fn clone(world: &World, origin: &Repo, name: &str) -> Repo {
    world.command("git").args(["clone", "-q", "--template=", origin.dir(), name]).run().ok();
    let clone = Repo::at(&world.root, name);
    clone.karr(&["sync"]);
    clone
}

/// Cards of which each depends on the one before.
pub fn in_a_row(count: u64) -> Vec<Value> {
    (0..count).map(|before| if before == 0 { json!({}) } else { json!({"depends_on": [before]}) }).collect()
}

pub fn ticks(world: &World, count: usize) {
    (0..count).for_each(|_| _ = world.tick());
}

/// `karr-foundation` in this repository.
pub fn kf(repo: &Repo, args: &[&str]) -> Done {
    repo.command(BINARY).args(args).run()
}

pub fn files(repo: &Repo, commit: &str) -> String {
    repo.git(&["ls-tree", "-r", "--name-only", commit]).trim().replace('\n', " ")
}

pub fn tip(repo: &Repo, name: &str) -> String {
    repo.git(&["rev-parse", name]).trim().to_owned()
}

pub fn body(repo: &Repo, card: u64) -> String {
    repo.card(card)["body"].as_str().unwrap().to_owned()
}

pub fn statuses(repo: &Repo) -> String {
    repo.statuses().join(" ")
}

/// One card's entry in `review --json`.
pub fn evidence(world: &World, card: u64) -> Value {
    let listed = world.kf(&["review", "--json"]).json();
    listed.as_array().unwrap().iter().find(|entry| entry["card"] == card).unwrap().clone()
}

/// Everything that a refused command must leave alone.
pub fn state(repos: &[&Repo]) -> Vec<String> {
    repos
        .iter()
        .map(|repo| repo.git(&["for-each-ref", "refs/heads", "refs/karr/tasks", "refs/karr-work"]))
        .collect()
}

pub fn hook(dir: &std::path::Path, name: &str, script: &str) {
    use std::os::unix::fs::PermissionsExt;
    let path = dir.join("hooks").join(name);
    write(&path, &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Waits until a command has come to [`PAUSE`].
pub fn until_busy(world: &World) {
    until(|| world.out.join("busy").exists());
}
