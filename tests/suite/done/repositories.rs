//! Worktrees of repositories that are more than a plain history, or that move.

use std::fs;

use super::*;

/// A board whose base has the submodule `lib`.
fn with_submodule(world: &World, more: Value) -> Repo {
    let (lib, board) = (world.repo("lib"), board(world, 1, more));
    lib.commit_file("code", "from lib\n");
    board.git(&["config", "--global", "protocol.file.allow", "always"]);
    board.git(&["submodule", "-q", "add", lib.dir(), "lib"]);
    board.git(&["commit", "-qm", "Add lib"]);
    board
}

#[test]
fn submodules_come_from_the_bases_address_whatever_the_run_commits() {
    let world = World::new();
    let command = format!(
        r#"test -s lib/code && git config -f .gitmodules submodule.lib.url "$OUT/nowhere" && {{ {COMMIT}{FINISH_TASK}}}"#
    );
    let board = with_submodule(&world, json!({"command": command, "verify": "test -s lib/code"}));
    world.tick();
    assert_eq!((board.statuses(), worktrees(&world)), (vec!["review".into()], 0));
}

#[test]
fn a_commit_inside_a_submodule_keeps_its_worktree_and_passes_no_check() {
    for (verify, status) in [(Value::Null, "review"), (json!("true"), "todo")] {
        let world = World::new();
        let command =
            format!("{TELL_PLACE} git -C lib commit -q --allow-empty -m Inside; {COMMIT}{FINISH_TASK}");
        let board = with_submodule(&world, json!({"command": command, "verify": verify}));
        world.tick();
        assert!(board.statuses() == [status] && place(&world).join("lib/code").exists());
        assert_eq!(body(&board, 1).contains("a fresh checkout cannot get"), status == "todo");
    }
}

#[test]
fn a_side_branch_inside_a_submodule_keeps_its_worktree() {
    let world = World::new();
    let aside =
        "(cd lib; git switch -qc side; git commit -q --allow-empty -m Aside; git switch -q --detach HEAD^); ";
    let board = with_submodule(&world, json!({"command": format!("{aside}{FINISH_TASK}")}));
    world.tick();
    assert_eq!((board.statuses(), worktrees(&world)), (vec!["review".into()], 1));
}

#[test]
#[ignore = "needs git-lfs"]
fn a_secret_in_an_lfs_file_holds_the_work_back() {
    let world = World::new();
    let command = format!(r#"echo "$SHOP_TOKEN" > a.bin; {COMMIT}"#);
    let board = board(&world, 1, json!({"command": command, "sandbox": {"env": "SHOP_TOKEN"}}));
    world.remote_for(&board);
    board.git(&["lfs", "install"]);
    board.commit_file(".gitattributes", "*.bin filter=lfs -text\n");
    world.foundation(&[]).env("SHOP_TOKEN", "made-up-value-4711").run().ok();
    assert_says(&body(&board, 1), "the value of SHOP_TOKEN");
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_there_for_the_agent_the_check_and_the_owner() {
    let world = World::new();
    let command = format!("grep -q old a.bin && echo new > b.bin && {{ {COMMIT}{FINISH_TASK}}}");
    let check = "grep -qx old a.bin && grep -qx new b.bin && touch a.bin && git diff --exit-code";
    let on_done = format!(r#"{check} && git push -q origin "$KARR_BRANCH""#);
    let board = board(&world, 1, json!({"command": command, "verify": check, "on_done": on_done}));
    let remote = world.remote_for(&board);
    board.git(&["remote", "set-url", "origin", &format!("file://{}", remote.dir())]);
    board.git(&["lfs", "install"]);
    board.commit_file(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n");
    board.commit_file("a.bin", "old\n");
    board.git(&["push", "-q", "origin", "main"]);
    fs::remove_dir_all(board.path.join(".git/lfs/objects")).unwrap();
    world.tick();
    assert_eq!(
        (board.statuses(), &board.card(1)["blocked"]),
        (vec!["review".into()], &json!(false)),
        "{}",
        body(&board, 1)
    );
    assert_says(&board.git(&["show", "karr/1:b.bin"]), "git-lfs");
    board.git(&["switch", "-q", "karr/1"]);
    assert_eq!(fs::read_to_string(board.path.join("b.bin")).unwrap(), "new\n");
}

#[test]
fn a_shallow_or_partial_clone_has_worktrees_too() {
    for option in ["--depth=1", "--filter=blob:none"] {
        let world = World::new();
        let first = board(&world, 1, json!({}));
        let remote = world.remote_for(&first);
        remote.git(&["config", "uploadpack.allowFilter", "true"]);
        first.commit_file("second", "2\n");
        first.git(&["push", "-q", "origin", "main"]);
        world
            .command("git")
            .args(["clone", "-q", option, &format!("file://{}", remote.dir()), "thin"])
            .run()
            .ok();
        first.commit_file("third", "3\n");
        first.git(&["push", "-q", "origin", "main"]);
        let thin = Repo::at(&world.root, "thin");
        thin.does("sync");
        thin.settings(settings(
            json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": "grep -q 3 third"}),
        ));
        world.config(json!({"dirs": [thin.path]}));
        assert_eq!(world.tick().stderr, "", "{option}");
        assert_eq!((remote.statuses(), files(&remote, "refs/karr-work/1").len()), (vec!["review".into()], 4));
    }
}

#[test]
fn renaming_the_repository_loses_no_commit_no_draft_and_no_claim() {
    let world = World::new();
    let command = format!(r#"karr move 1 in-progress --claim "$KARR_CLAIM"; {COMMIT} touch draft"#);
    let board = board(&world, 1, json!({"command": command}));
    world.tick();
    fs::rename(&board.path, world.root.join("store")).unwrap();
    let board = Repo::at(&world.root, "store");
    board.git(&["gc", "-q", "--prune=now"]);
    board.settings(settings(json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": "git fsck"})));
    world.config(json!({"dirs": [board.path]}));
    assert_eq!(world.tick().stderr, "");
    assert_eq!((board.statuses(), worktrees(&world)), (vec!["review".into()], 0));
    assert_eq!((files(&board, "karr/1").len(), board.git(&["show", "karr/1:card1"]).as_str()), (3, "1\n1\n"));
}

#[test]
fn a_persons_karr_in_a_worktree_finds_the_board() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": TELL_PLACE}));
    world.tick();
    board.karr_line("edit 1 -a seen").current_dir(place(&world)).run().ok();
    assert_eq!(body(&board, 1), "seen");
}
