//! Which directories are boards, and which of them may run.

use std::os::unix::fs::symlink;

use crate::world::*;

fn scanning(world: &World) {
    world.config(json!({"dirs": [], "scan": world.root.join("src"), "default_command": COUNT, "mode": "ticket", "max_attempts": 9}));
}

#[test]
fn a_scanned_board_is_found_with_packed_refs_and_no_karr_file() {
    let world = World::new();
    world.board("src/.shop", &cards(1), Value::Null).git(&["pack-refs", "--all"]);
    scanning(&world);
    world.tick();
    assert_eq!(world.runs(), [".shop 1"]);
}

#[test]
fn a_scanned_linked_worktree_is_a_board() {
    let world = World::new();
    let board = world.board("shop", &cards(1), Value::Null);
    board.commit_file("README", "");
    board.git(&["worktree", "add", "-q", "../src/linked"]);
    scanning(&world);
    world.tick();
    assert_eq!(world.runs(), ["linked 1"]);
}

#[test]
fn a_plain_folder_inside_a_board_and_a_bare_remote_are_no_boards() {
    let world = World::new();
    let board = world.board("src", &cards(1), Value::Null);
    write(&board.path.join("notes/todo"), "");
    std::fs::rename(world.remote_for(&board).path, board.path.join("remote.git")).unwrap();
    scanning(&world);
    assert!(world.foundation(&[]).run().exits(1).stderr.contains("no repos found"));
}

#[test]
fn a_board_reached_three_ways_gets_one_pass_and_one_block_at_its_first_place() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), json!({"command": COUNT, "mode": "ticket"}));
    let wiki = world.board("wiki", &[], Value::Null);
    std::fs::create_dir(world.root.join("src")).unwrap();
    symlink(&shop.path, world.root.join("src/link")).unwrap();
    world.config(
        json!({"dirs": [shop.path, wiki.path, format!("{}/", shop.dir())], "scan": world.root.join("src")}),
    );
    world.tick();
    assert_eq!(world.runs(), ["shop 1"]);
    let overview = world.kf(&["--status"]).stdout;
    assert_eq!(
        overview.lines().filter(|line| line.starts_with(char::is_alphabetic)).collect::<Vec<_>>(),
        ["shop", "wiki"]
    );
}

#[test]
fn a_directory_with_a_karr_file_needs_no_git() {
    let world = World::new();
    write(&world.root.join("plain/.karr"), &yaml(&json!({"command": COUNT, "on_idle": "always-run"})));
    world.config(json!({"dirs": ["plain", "gone"]}));
    assert!(world.tick().stderr.contains("dir not found"));
    assert_eq!(world.runs(), ["plain"]);
}

#[test]
fn a_tracked_karr_file_runs_only_while_it_is_the_one_that_was_trusted() {
    let world = World::new();
    let board = world.board("src/shop", &cards(1), Value::Null);
    board.commit_file(".karr", "max_runtime: 60\n");
    scanning(&world);
    assert!(world.tick().stderr.contains(&format!("karr-foundation trust {}", board.dir())));
    assert!(world.runs().is_empty());
    world.kf(&["trust", board.dir()]);
    world.tick();
    board.settings(json!({"max_runtime": 61}));
    assert!(world.tick().stderr.contains("has changed since it was trusted"));
    assert_eq!(world.runs(), ["shop 1"]);
}

#[test]
fn looking_at_a_strangers_board_does_not_put_an_agent_on_it() {
    let world = World::new();
    let remote = world.remote_for(&world.board("theirs", &cards(1), Value::Null));
    world.command("git").args(["clone", "-q", remote.dir(), "src/clone"]).run().ok();
    Repo::at(&world.root, "src/clone").karr(&["list"]);
    scanning(&world);
    assert!(world.tick().stderr.contains("trust"));
    assert!(world.runs().is_empty());
}

#[test]
fn a_repository_that_cannot_be_opened_says_why_and_spares_the_others() {
    let world = World::new();
    let unknown = "[core]\nrepositoryformatversion = 1\n[extensions]\ntimetravel = true\n";
    write(&world.repo("modern").path.join(".git/config"), unknown);
    let shop = world.board("shop", &cards(1), json!({"command": COUNT}));
    world.config(json!({"dirs": [world.root.join("modern"), shop.path]}));
    assert!(world.tick().stderr.contains("timetravel"));
    assert_eq!(world.runs(), ["shop"]);
}

#[test]
fn without_any_agent_a_tick_shows_the_overview() {
    let world = World::new();
    world.board("shop", &cards(2), Value::Null);
    let shown = world.tick().stdout;
    assert!(
        shown.starts_with("No agent will run on any board. Showing overview") && shown.contains("todo:2"),
        "{shown}"
    );
}
