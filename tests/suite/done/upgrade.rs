//! What format 1 left half done: its linked worktrees, and the checks that a killed pass owed.

use std::fs;

use super::*;

/// Replaces the worktree of card 1 by a linked one with a commit, as format 1 made them.
fn linked_worktree(world: &World) -> (Repo, Repo) {
    let board = board(world, 1, json!({"command": TELL_PLACE}));
    world.tick();
    let dir = place(world);
    fs::remove_dir_all(dir.parent().unwrap()).unwrap();
    fs::remove_dir_all(board.path.join(".git/karr-foundation")).unwrap();
    fs::remove_file(board.path.join(".karr.state")).unwrap();
    board.refs("refs/karr-local/work").iter().for_each(|name| drop(board.git(&["update-ref", "-d", name])));
    board.git(&["worktree", "add", "-q", dir.to_str().unwrap(), "karr/1"]);
    let worktree = Repo::at(&world.root, dir.to_str().unwrap());
    worktree.commit_file("committed", "");
    (board, worktree)
}

#[test]
fn a_linked_worktree_becomes_a_clone_with_its_commits_its_index_and_its_drafts() {
    let world = World::new();
    let (board, worktree) = linked_worktree(&world);
    ["staged", "draft", "README"].iter().for_each(|name| write(&worktree.path.join(name), "half\n"));
    worktree.git(&["add", "staged"]);
    let before = worktree.git(&["status", "--porcelain"]);
    fs::rename(&board.path, world.root.join("store")).unwrap();
    let board = Repo::at(&world.root, "store");
    world.config(json!({"dirs": [board.path]}));
    let command = format!(
        r#"test -d .git && git log main && git status --porcelain > "$OUT/status"; {COMMIT}{FINISH_TASK}"#
    );
    board.settings(settings(json!({"command": command, "setup": COUNT})));
    assert_eq!(world.tick().stderr, "");
    // `setup` runs once more, as what it has installed into the owner's home is out of the agent's reach now.
    assert_eq!((world.read("status"), world.runs().len()), (before, 1));
    assert_eq!(files(&board, "karr/1"), ["README", "card1", "committed", "draft", "staged"]);
    assert_eq!(
        (board.statuses(), board.git(&["worktree", "list"]).lines().count()),
        (vec!["review".into()], 1)
    );
}

#[test]
fn a_check_that_a_killed_pass_owed_is_made_on_the_commit_without_another_run() {
    let before = json!({"status": "todo", "claimed_by": null, "claimed_at": null, "completed": null});
    let while_checking = json!({"Deliveries": [{"card": 1, "before": before, "is_verified": false}]});
    let while_running =
        json!({"Running": {"started": stamp(5), "before": {"1": before}, "journal_lines": 0}});
    for debt in [while_checking, while_running] {
        for (verify, status) in [("test -e committed", "review"), ("false", "todo")] {
            let world = World::new();
            let (board, worktree) = linked_worktree(&world);
            board
                .put_card(1, json!({"status": "review", "claimed_by": "shop-old-1", "claimed_at": stamp(5)}));
            let record = json!({
                "running": {"board": board.path, "pid": 4711, "started": stamp(5), "card": 1, "shared": true},
                "placement": {"dir": worktree.path, "claim": "shop-old-1", "branch": "karr/1", "env": []},
                "open_rows": [], "debt": debt,
            });
            let runs = board.path.join(".git/karr-foundation/runs");
            write(&runs.join("592b85c735e32edf.json"), &record.to_string());
            write(&runs.join("592b85c735e32edf.journal"), "\n{\"action\":\"handoff\",\"task_id\":1}\n");
            board.settings(settings(json!({"command": COUNT, "verify": verify, "max_attempts": 1})));
            world.tick();
            assert_eq!((board.statuses(), world.runs().len()), (vec![status.to_owned()], 0), "{debt}");
            assert_eq!(board.card(1)["commit"].is_string(), status == "review");
            assert_eq!(runs.read_dir().unwrap().count(), 0);
        }
    }
}
