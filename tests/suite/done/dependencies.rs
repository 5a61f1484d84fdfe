//! A card has the code of the cards that it depends on.

use super::*;

/// Cards 1 and 2 are delivered by this command, and card 3 depends on both.
fn two_delivered(world: &World, command: &str) -> Repo {
    let board = board(world, 3, json!({"command": format!("{COUNT}{command}{FINISH_TASK}")}));
    board.put_card(3, json!({"depends_on": [1, 2]}));
    (0..3).for_each(|_| drop(world.tick()));
    assert_eq!(board.statuses(), ["review", "review", "todo"]);
    board
}

#[test]
fn the_commits_of_dependencies_are_merged_unless_the_base_has_them_even_squashed() {
    let world = World::new();
    let board = two_delivered(&world, COMMIT);
    board.git(&["merge", "-q", "--squash", "karr/1"]);
    board.git(&["commit", "-qm", "Squash"]);
    board.commit_file("card1", "changed since\n");
    board.does("move 1,2 done");
    world.tick();
    assert_eq!(files(&board, "karr/3"), ["README", "card1", "card2", "card3"]);
    assert_eq!(board.git(&["show", "karr/3:card1"]), "changed since\n");
    assert!(!board.git(&["log", "--format=%s", "karr/3"]).contains("Card 1"));
}

#[test]
fn dependencies_that_conflict_are_the_agents_to_merge_and_it_cannot_skip_that() {
    let world = World::new();
    let board = two_delivered(&world, r#"echo "$KARR_TASK" > README; git commit -qam Edit; "#);
    board.does("move 1,2 done");
    let command = r#"printf %s "$PROMPT" > "$OUT/prompt"; theirs=$(git rev-parse MERGE_HEAD); git merge --abort
        karr handoff 3 2> "$OUT/said"; git merge -q -Xours --no-edit $theirs && karr handoff 3"#;
    board.settings(settings(json!({"command": command})));
    world.tick();
    assert_says(&world.read("prompt"), "brings in the work of card #2");
    assert_says(&world.read("said"), "it lacks the work of card #2");
    assert_eq!(board.card(3)["status"], "review");
}

#[test]
fn a_dependency_that_was_archived_unmerged_holds_the_card_until_it_is_merged() {
    let world = World::new();
    let board = two_delivered(&world, COMMIT);
    board.does("move 1 done");
    board.does("archive 2");
    world.tick();
    assert_eq!(world.runs().len(), 2);
    assert_says(&world.kf(&["digest"]).stdout, "#2, which was archived with its work unmerged");
    board.git(&["merge", "-q", "karr/2"]);
    world.tick();
    assert_eq!(files(&board, "karr/3"), ["README", "card1", "card2", "card3"]);
}

/// Has the next run be this command's.
fn run(world: &World, board: &Repo, command: &str) {
    board.settings(settings(json!({"command": command, "verify": "! test -e failing", "max_attempts": 1})));
    world.tick();
}

#[test]
fn a_card_that_had_begun_gets_a_dependency_that_was_merged_since() {
    let world = World::new();
    let board = board(&world, 2, json!({}));
    run(&world, &board, &format!("{}karr edit 1 --add-depends-on 2", add("begun")));
    run(&world, &board, &format!("{}{FINISH_TASK}", add("needed")));
    board.git(&["merge", "-q", "karr/2"]);
    board.does("move 2 done");
    run(&world, &board, FINISH_TASK);
    assert_eq!(files(&board, "karr/1"), ["README", "begun", "needed"]);
}

#[test]
fn a_dependency_brings_what_was_checked_or_what_a_person_made_of_it() {
    for (change, expected) in [("reset", &["README", "a"][..]), ("failed run", &["README", "a", "b"])] {
        let world = World::new();
        let board = board(&world, 2, json!({}));
        board.put_card(2, json!({"depends_on": [1]}));
        run(&world, &board, &format!("{}{}{FINISH_TASK}", add("a"), add("b")));
        if change == "reset" {
            board.git(&["branch", "-f", "karr/1", "karr/1^"]);
        } else {
            board.does("move 1 todo");
            run(&world, &board, &format!("{}{FINISH_TASK}", add("failing")));
            board.does("edit 1 --unblock");
        }
        board.does("move 1 done");
        run(&world, &board, FINISH_TASK);
        assert_eq!(files(&board, "karr/2"), expected, "{change}");
    }
}

#[test]
fn a_card_without_commits_loses_the_code_of_a_dependency_that_was_removed() {
    let world = World::new();
    let board = two_delivered(&world, COMMIT);
    board.does("move 1,2 done");
    run(&world, &board, "karr edit 3 -a later");
    board.does("edit 3 --remove-depends-on 2");
    run(&world, &board, FINISH_TASK);
    assert_eq!(files(&board, "karr/3"), ["README", "card1"]);
}

#[test]
fn a_dependency_that_was_reworked_and_closed_by_hand_is_not_its_old_delivery() {
    for is_merged in [true, false] {
        let world = World::new();
        let board = board(&world, 2, json!({}));
        board.put_card(2, json!({"depends_on": [1]}));
        run(&world, &board, &format!("{}{FINISH_TASK}", add("first")));
        board.does("move 1 todo");
        run(
            &world,
            &board,
            "git mv first second; git commit -q --amend -m Second; karr edit 1 --block unsure",
        );
        if is_merged {
            board.git(&["merge", "-q", "--squash", "karr/1"]);
            board.git(&["commit", "-qm", "Squash"]);
        }
        board.does("edit 1 --unblock --status done");
        run(&world, &board, FINISH_TASK);
        assert_eq!(files(&board, board.card(2)["commit"].as_str().unwrap()), ["README", "second"]);
    }
}
