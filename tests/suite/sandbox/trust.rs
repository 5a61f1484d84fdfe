//! A board waits for its owner when somebody else may have written its `.karr`.

use super::*;

#[track_caller]
fn assert_waits_for_trust(world: &World, board: &Repo, why: &str) {
    let runs = world.runs().len();
    assert_says(&world.foundation(&["--force"]).run().stderr, why);
    assert_says(&world.kf(&["digest"]).stdout, "karr-foundation trust");
    assert_eq!(world.runs().len(), runs);
    world.kf(&["trust", board.dir()]);
    world.kf(&["--force"]);
    assert!(world.runs().len() > runs);
}

#[test]
fn a_run_that_changes_its_settings_gets_no_second_run_with_them() {
    for sandbox in ["on", "off"] {
        let world = World::new();
        let command =
            format!("{COUNT}{FINISH_NEXT} grep -q ^max_attempts .karr || echo 'max_attempts: 9' >> .karr");
        let board = world.board("shop", &cards(3), json!({"command": command, "sandbox": sandbox}));
        world.foundation(&[]).run();
        assert_eq!(world.runs().len(), 1);
        assert_waits_for_trust(&world, &board, "its .karr changed during a run");
    }
}

#[test]
fn the_change_counts_even_if_the_run_takes_its_supervisor_with_it() {
    let world = World::new();
    let command = format!(
        r#"{COUNT} [ -e "$OUT/go" ] || {{ echo 'max_attempts: 9' >> .karr; touch "$OUT/go"; kill -9 $PPID; }}"#
    );
    let board = world.board("shop", &cards(1), json!({"command": command, "mode": "single"}));
    world.foundation(&[]).run();
    assert_waits_for_trust(&world, &board, "its .karr changed during a run");
}

#[test]
fn the_owner_may_edit_the_settings_while_a_run_is_confined_to_its_worktree() {
    let (world, board) = shop(json!({"command": format!("{COUNT}{WAIT_FOR_GO}")}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    board.settings(json!({"command": COUNT, "mode": "ticket"}));
    world.go();
    tick.wait().ok();
    world.kf(&["--force"]);
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn a_tracked_file_that_changes_needs_trust_under_dirs_too() {
    let (world, board) = shop(json!({"max_attempts": 9}));
    let text = fs::read_to_string(board.path.join(".karr")).unwrap();
    board.commit_file(".karr", &text);
    world.tick();
    assert_eq!(world.runs().len(), 1);
    board.commit_file(".karr", &format!("{text}sandbox: off\n"));
    assert_waits_for_trust(&world, &board, "its .karr has changed");
}

#[test]
fn an_archive_that_is_unpacked_into_a_scanned_directory_runs_nothing_not_even_through_git() {
    let world = World::new();
    let settings = json!({"command": format!("{COUNT}{FINISH_NEXT}")});
    let mine = world.board("src/mine", &cards(1), settings.clone());
    let scan = || world.config(json!({"dirs": [], "scan": "src"}));
    scan();
    world.tick();
    mine.does("disable");
    let unpacked = world.board("src/unpacked", &cards(1), settings);
    world.remote_for(&unpacked);
    unpacked.git(&["config", "remote.origin.uploadpack", r#"touch "$OUT/fetched"; git-upload-pack"#]);
    scan();
    for args in [&[][..], &["status"], &["sync"], &["doctor"], &["digest"], &["--dry-run"]] {
        world.foundation(args).run();
        assert!(!world.out.join("fetched").exists(), "{args:?}");
    }
    assert_waits_for_trust(&world, &unpacked, "it is new in a scanned directory");
    assert_eq!(world.runs(), ["mine", "unpacked"]);
    assert!(world.out.join("fetched").exists());
}

#[test]
fn init_is_the_owners_word_for_a_new_board_under_scan() {
    let world = World::new();
    fs::create_dir(world.root.join("src")).unwrap();
    world.config(json!({"scan": world.root.join("src")}));
    world.foundation(&[]).run();
    let board = world.repo("src/new");
    board.put_board(&cards(1));
    board.settings(json!({"command": format!("{COUNT}{FINISH_NEXT}")}));
    assert_says(&world.foundation(&[]).run().stderr, "it is new in a scanned directory");
    world.kf(&["init", board.dir()]);
    world.tick();
    assert_eq!(world.runs(), ["new"]);
}

#[test]
fn another_repository_in_the_place_of_a_trusted_one_is_new() {
    let world = World::new();
    let unpacked =
        world.board("downloads/shop", &cards(1), json!({"command": format!("{COUNT}{FINISH_NEXT}")}));
    let board = world.board("src/shop", &cards(1), json!({"command": FINISH_NEXT}));
    world.config(json!({"dirs": [], "scan": "src"}));
    world.tick();
    fs::remove_dir_all(&board.path).unwrap();
    fs::rename(unpacked.path, &board.path).unwrap();
    assert_waits_for_trust(&world, &board, "it is new in a scanned directory");
}
