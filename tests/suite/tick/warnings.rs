//! A warning says which board it is about, and says it once.

use crate::world::*;

const MALFORMED: &str = "This clone keeps its version";

/// A board whose remote has a card that cannot be read, of which each pull warns.
fn with_a_bad_remote(world: &World, name: &str) -> Repo {
    let board = world.board(name, &[json!({"status": "done"})], json!({"command": "true"}));
    world.remote_for(&board).put(&[("refs/karr/tasks/1/data", "no card")]);
    board
}

/// Asserts that there are warnings with these words, and that each has the board's directory once.
#[track_caller]
fn assert_named(stderr: &str, words: &str, board: &Repo) {
    let warnings: Vec<&str> = stderr.lines().filter(|line| line.contains(words)).collect();
    assert!(!warnings.is_empty(), "no {words:?} in:\n{stderr}");
    assert!(warnings.iter().all(|line| line.matches(board.dir()).count() == 1), "{stderr}");
}

#[test]
fn boards_that_are_pulled_side_by_side_each_get_their_own_name() {
    for arguments in [&[][..], &["sync"]] {
        let world = World::new();
        let boards = ["blog", "shop", "wiki"].map(|name| with_a_bad_remote(&world, name));
        let stderr = world.kf(arguments).stderr;
        let whose = |line: &str| line.split(": ").nth(1).unwrap().to_owned();
        let mut named: Vec<String> =
            stderr.lines().filter(|line| line.contains(MALFORMED)).map(whose).collect();
        named.sort();
        named.dedup();
        assert_eq!(named, boards.each_ref().map(Repo::dir), "{stderr}");
    }
}

#[test]
fn a_supervisors_warning_names_the_board_whether_or_not_it_did_itself() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"command": FINISH_NEXT}));
    std::fs::create_dir_all(world.state_dir().join("foundation.db")).unwrap();
    assert_named(&world.tick().stderr, "this run goes unrecorded", &board);

    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"command": FINISH_NEXT, "budget": {"usd": 1}}));
    assert_named(&world.tick().stderr, "cannot count the run", &board);
}

#[test]
fn a_chain_names_the_board_of_its_step() {
    let world = World::new();
    let board = with_a_bad_remote(&world, "shop");
    world.config(json!({"hub": world.repo("hub").path}));
    let plan = json!([{"id": "a", "kind": "shell", "repo": board.path, "command": "true"}]);
    world.foundation(&["plan"]).run_with(plan.to_string()).ok();
    assert_named(&world.kf(&["chain"]).stderr, MALFORMED, &board);
}

#[test]
fn a_sweep_names_the_owners_board_but_not_for_a_channels_trouble() {
    let world = World::new();
    let board = with_a_bad_remote(&world, "shop");
    world.config(json!({"triage": {"owners": {"shop": board.path}}, "notify": [{"command": "false"}]}));
    world.kf(&["triage", "report", "--owner", "shop", "--surface", "ci", "disk full"]);
    let stderr = world.kf(&["triage", "sweep"]).stderr;
    assert_named(&stderr, MALFORMED, &board);
    assert!(stderr.contains("karr-foundation: notify.1 (command): "), "{stderr}");
}
