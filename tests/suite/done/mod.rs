//! What happens when an agent says that a card is finished, and the worktree that it did the work in.

mod commits;
mod dependencies;
mod hidden_files;
mod machines;
mod repositories;
mod requests;
mod upgrade;
mod verify;
mod vetoes;
mod waits;
mod worktrees;

use std::path::PathBuf;

pub use crate::karr::assert_says;
pub use crate::world::*;

const TELL_PLACE: &str = r#"pwd > "$OUT/place"; "#;

fn settings(more: Value) -> Value {
    overlay(json!({"mode": "ticket", "workspace": "worktree"}), &more)
}

/// A board whose cards are worked in worktrees.
pub fn board(world: &World, count: usize, more: Value) -> Repo {
    let board = world.board("shop", &cards(count), settings(more));
    board.commit_file("README", "shop\n");
    board
}

/// Where [`TELL_PLACE`] ran last.
fn place(world: &World) -> PathBuf {
    world.read("place").trim().into()
}

/// How many clones there are in the state directory, with any that are half made or half removed.
pub fn worktrees(world: &World) -> usize {
    let entries = |dir: PathBuf| dir.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let all = entries(world.state_dir().join("worktrees")).flat_map(entries);
    all.filter(|path| path.is_dir() && path.file_name().unwrap().as_encoded_bytes()[0].is_ascii_digit())
        .count()
}

/// Commits an empty file.
fn add(file: &str) -> String {
    format!("touch {file}; git add -A; git commit -qm {file}; ")
}

/// The files of a commit.
fn files(repo: &Repo, commit: &str) -> Vec<String> {
    repo.git(&["ls-tree", "-r", "--name-only", commit]).lines().map(str::to_owned).collect()
}

fn body(repo: &Repo, card: u64) -> String {
    repo.card(card)["body"].as_str().unwrap().to_owned()
}
