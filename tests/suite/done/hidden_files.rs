//! The lines that keep a board's files out of git must cost an agent no work.

use std::fs;
use std::path::PathBuf;

use crate::karr::assert_says;
use crate::world::*;

/// A repository that `karr init` has made a board of, with one card for an agent that makes these files.
fn board(world: &World, files: &str) -> Repo {
    let board = world.repo("shop");
    board.commit_file("README", "");
    board.does("init");
    board.does("create First --status todo");
    let make = format!(r#"for file in {files}; do mkdir -p "$(dirname $file)"; touch $file; done"#);
    let command = format!(r#"pwd > "$OUT/place"; {make}; git add -A; git commit -qm Work; {FINISH_TASK}"#);
    board.settings(json!({"mode": "ticket", "workspace": "worktree", "command": command}));
    world.config(json!({"dirs": [board.path]}));
    board
}

fn worktree(world: &World) -> PathBuf {
    world.read("place").trim().into()
}

#[test]
fn an_agents_files_are_committed_whatever_they_are_called() {
    let world = World::new();
    let files = ".ci/config.yml config.yml lib/tasks/001-x.md tasks/2026-notes.md tasks/todo.md";
    let board = board(&world, files);
    assert!(!board.path.join(".gitignore").exists());
    board.does("materialize");
    world.tick();
    assert_eq!(board.git(&["diff", "--name-only", "main", "karr/1"]), files.replace(' ', "\n") + "\n");
    assert_eq!((board.git(&["status", "--porcelain"]).as_str(), worktree(&world).exists()), ("", false));
}

#[test]
fn a_worktree_stays_while_the_boards_lines_hide_a_file_in_it() {
    for (file, gitignore) in
        [("lib/tasks/x", "tasks/\nconfig.yml\n"), ("app/tasks/beside-a-tracked-file", "tasks/\n")]
    {
        let world = World::new();
        let board = board(&world, &format!("other {file}"));
        board.commit_file("app/tasks/old", "");
        board.commit_file(".gitignore", gitignore);
        board.does("materialize");
        world.tick();
        assert_eq!(
            (board.statuses(), worktree(&world).join(file).exists()),
            (vec!["review".to_owned()], true)
        );
    }
}

#[test]
fn doctor_finds_the_bare_lines_and_repair_anchors_them() {
    let world = World::new();
    let board = board(&world, "lib/tasks/x");
    board.commit_file(".gitignore", "target\r\ntasks/\r\nconfig.yml\r\n");
    assert_says(
        &world.foundation(&["doctor"]).run().exits(1).stdout,
        ".gitignore hides every tasks/ and config.yml",
    );
    assert_eq!(board.answers("repair")["gitignore"], json!(["tasks/", "config.yml"]));
    board.does("repair --yes");
    assert_eq!(
        fs::read_to_string(board.path.join(".gitignore")).unwrap(),
        "target\r\n/tasks/\r\n/config.yml\r\n"
    );
    board.git(&["commit", "-qam", "Anchor"]);
    world.kf(&["doctor"]);
    world.tick();
    assert_eq!(board.git(&["diff", "--name-only", "main", "karr/1"]), "lib/tasks/x\n");
}

#[test]
fn repair_names_what_it_brings_to_light_and_leaves_the_projects_own_line() {
    let world = World::new();
    let board = board(&world, "");
    board.commit_file(".gitignore", "config.yml\n*.log\ntasks/\n");
    for file in ["deploy/config.yml", "lib/tasks/x", "tasks/001-first.md", "debug.log"] {
        write(&board.path.join(file), "");
    }
    assert_says(
        &board.does("repair").stdout,
        "a line of its own in .gitignore:\n  lib/tasks/\nNothing was changed",
    );
    board.does("repair --yes");
    assert_eq!(board.git(&["status", "--porcelain", "-uall", "deploy", "lib", "tasks"]), "?? lib/tasks/x\n");
}
