//! What a confined command can and cannot reach. Every secret here is made up, and lies in a scratch home.

mod builds;
mod kernels;
mod logins;
mod reach;
mod settings;
mod shell;
mod supervisor;
mod trust;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

pub use crate::done::board;
pub use crate::karr::assert_says;
pub use crate::world::*;

const KEY: &str = "made-up-key-4711";

/// The owner's home, for a script. Its own `$HOME` is another.
const OWNERS: &str = "$OUT/../home";

/// A world with a key in its home, and a board with worktrees and these further settings.
fn shop(more: Value) -> (World, Repo) {
    let world = World::new();
    write(&world.home.join(".ssh/id"), KEY);
    let board = board(&world, 1, overlay(json!({"command": COUNT}), &more));
    (world, board)
}

/// Replaces the settings of `shop`, as an owner who has changed their mind does.
fn resettle(board: &Repo, more: Value) {
    board.settings(overlay(json!({"mode": "ticket", "workspace": "worktree", "command": COUNT}), &more));
}

/// `script` as the agent of `shop` would be run, not yet started.
fn inside(world: &World, script: &str) -> Command {
    world.foundation(&["shell", "shop", "--", "sh", "-c", script])
}

/// A script that tries each of these commands, and prints those that work.
fn trying(commands: &[impl AsRef<str>]) -> String {
    let attempt = |command: &str| {
        let quoted = shlex::try_quote(command).unwrap();
        format!("if ({command}) > /dev/null 2>&1; then printf '%s\\n' {quoted}; fi\n")
    };
    commands.iter().map(|command| attempt(command.as_ref())).collect()
}

/// Runs `start` with a script that tries all commands, and expects just the `allowed` ones to work.
#[track_caller]
fn assert_allows(start: impl FnOnce(&str) -> String, allowed: &[&str], refused: &[&str]) {
    let worked = start(&trying(&[refused, allowed].concat()));
    assert_eq!(Vec::from_iter(worked.lines()), allowed);
}

/// For [`assert_allows`]: the script runs through `shell`.
fn by_shell(world: &World) -> impl FnOnce(&str) -> String {
    |script| inside(world, script).run().ok().stdout
}

fn put_program(path: &Path, script: &str) {
    write(path, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The tests' `PATH`, with this directory before it.
fn path_with(dir: &Path) -> String {
    format!("{}:{}", dir.display(), std::env::var("PATH").unwrap())
}
