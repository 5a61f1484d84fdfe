//! Cards that start on dependencies which still wait in review.

use super::*;

/// Each card adds its own file, and rewrites a line that all of them share.
fn feature(world: &World, count: u64, settings: Value) -> Repo {
    let work = r#"touch "card$KARR_TASK"; echo "step $KARR_TASK $$" > feature"#;
    shop(world, &in_a_row(count), overlay(json!({"command": agent(work), "stack": 3}), &settings))
}

#[test]
fn a_feature_of_four_cards_takes_one_tick_and_lands_with_one_command() {
    let world = World::new();
    let board = feature(&world, 5, json!({"verify": "true"}));
    let origin = publish(&world, &board);
    world.tick();
    assert_eq!(statuses(&board), "review review review review todo");
    let own =
        json!([{"path": "card3", "added": 0, "removed": 0}, {"path": "feature", "added": 1, "removed": 1}]);
    assert_eq!(evidence(&world, 3)["files"], own);
    assert_says(&world.kf(&["review"]).stdout, "on top of #1, #2\n");
    assert_says(&kf(&board, &["accept", "3"]).exits(1).stderr, "accept shop#1 shop#2 shop#3");
    assert_eq!(
        kf(&board, &["accept", "4", "2", "3", "1", "--dry-run"]).ok().stdout.matches("Would land").count(),
        4
    );
    kf(&board, &["accept", "4", "2", "3", "1"]).ok();
    assert_eq!(files(&origin, "main"), "README card1 card2 card3 card4 feature");
}

#[test]
fn without_stack_a_card_waits_until_its_dependency_has_landed() {
    let world = World::new();
    let board = feature(&world, 2, json!({"stack": 0}));
    ticks(&world, 2);
    assert_eq!(statuses(&board), "review todo");
}

#[test]
fn a_tick_goes_on_only_for_cards_that_a_delivery_has_freed() {
    let world = World::new();
    let board = shop(&world, &[json!({}), json!({"depends_on": [1]}), json!({})], json!({"stack": 1}));
    world.tick();
    assert_eq!(statuses(&board), "review review todo");
}

#[test]
fn a_card_on_two_others_shows_only_its_own_files() {
    let world = World::new();
    let board = shop(&world, &[json!({}), json!({}), json!({"depends_on": [1, 2]})], json!({"stack": 2}));
    ticks(&world, 2);
    let own = || evidence(&world, 3)["files"].clone();
    assert_eq!(own(), json!([{"path": "card3", "added": 1, "removed": 0}]));
    kf(&board, &["accept", "2", "1"]).ok();
    assert_eq!(own(), json!([{"path": "card3", "added": 1, "removed": 0}]));
    kf(&board, &["accept", "3"]).ok();
}

#[test]
fn rejected_work_does_not_land_inside_another_card_even_without_the_dependency() {
    let world = World::new();
    let board = feature(&world, 2, json!({}));
    world.tick();
    kf(&board, &["reject", "1"]).ok();
    board.karr(&["edit", "2", "--remove-depends-on", "1"]);
    kf(&board, &["revise", "2", "-m", "Once more"]).ok();
    world.tick();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "the work of #1, which was rejected");
    kf(&board, &["revise", "2", "--fresh", "-m", "On its own"]).ok();
    world.tick();
    kf(&board, &["accept", "2"]).ok();
    assert_eq!(files(&board, "main"), "README card2 feature");
}

#[test]
fn another_cards_commit_that_an_agent_has_merged_unasked_counts_as_beneath_it() {
    let world = World::new();
    let work = r#"[ $KARR_TASK = 1 ] || git merge -q "$(karr show 1 | sed -n 's/^Commit: *//p')"; touch card$KARR_TASK"#;
    let board = shop(&world, &cards(2), json!({"command": agent(work)}));
    ticks(&world, 2);
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "built on #1");
    kf(&board, &["reject", "1"]).ok();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "rejected");
}

#[test]
fn a_card_waits_for_a_dependency_that_was_sent_back_and_never_lands_work_that_was_thrown_away() {
    for (how, outcome) in [(&[][..], 0), (&["--fresh"], 1)] {
        let world = World::new();
        let board = shop(&world, &in_a_row(2), json!({"stack": 1}));
        world.tick();
        kf(&board, &[&["revise", "1", "-m", "Again"], how].concat()).ok();
        kf(&board, &["accept", "2"]).exits(1);
        world.tick();
        let accepted = kf(&board, &["accept", "1", "2"]).exits(outcome);
        assert_eq!(accepted.stderr.contains("work that #1 has dropped"), outcome == 1);
    }
}

#[test]
fn a_card_lands_on_a_dependency_that_was_squashed() {
    let world = World::new();
    let board = feature(&world, 2, json!({}));
    world.tick();
    board.git(&["merge", "-q", "--squash", "karr/1"]);
    board.git(&["commit", "-qm", "Squashed"]);
    world.tick();
    assert_eq!((statuses(&board), evidence(&world, 2)["flags"].clone()), ("done review".into(), json!([])));
    kf(&board, &["accept", "2"]).ok();
    assert!(board.git(&["show", "main:feature"]).starts_with("step 2"));
}

#[test]
fn the_squash_of_a_stacks_top_closes_all_of_it() {
    let world = World::new();
    let board = feature(&world, 3, json!({}));
    world.tick();
    board.git(&["merge", "-q", "--squash", "karr/3"]);
    board.git(&["commit", "-qm", "Squashed"]);
    world.tick();
    assert_eq!(statuses(&board), "done done done");
}

#[test]
fn a_dependency_stays_beneath_a_card_whose_agent_has_amended_it() {
    let world = World::new();
    let work = "touch card$KARR_TASK; [ $KARR_TASK = 1 ] || { git add -A; git commit -q --amend -m Both; }";
    let board = feature(&world, 2, json!({"command": agent(work)}));
    world.tick();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "built on #1");
    kf(&board, &["reject", "1"]).ok();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "rejected");
}

#[test]
fn a_person_can_take_rejected_work_out_of_a_card_by_a_rebase() {
    let world = World::new();
    let board = shop(&world, &in_a_row(2), json!({"stack": 1}));
    world.tick();
    kf(&board, &["reject", "1"]).ok();
    board.git(&["rebase", "-q", "--onto", "main", "karr/2~", "karr/2"]);
    board.git(&["switch", "-q", "main"]);
    kf(&board, &["accept", "2", "--tip"]).ok();
    assert_eq!(files(&board, "main"), "README card2");
}

#[test]
fn work_that_was_merged_unasked_is_still_known_once_its_card_has_started_afresh() {
    let world = World::new();
    let work = r#"[ $KARR_TASK = 1 ] || git merge -q "$(karr show 1 | sed -n 's/^Commit: *//p')"; touch card$KARR_TASK"#;
    let board = shop(&world, &cards(2), json!({"command": agent(work)}));
    ticks(&world, 2);
    kf(&board, &["revise", "1", "--fresh", "-m", "Again"]).ok();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "work that #1 has dropped");
}

#[test]
fn an_empty_card_on_top_neither_holds_nor_hides_the_work_beneath_it() {
    let world = World::new();
    let work = "[ $KARR_TASK = 2 ] || { [ -e .envrc ] && touch more; touch .envrc; }";
    let board = feature(&world, 2, json!({"command": agent(work)}));
    world.tick();
    kf(&board, &["revise", "1", "-m", "More"]).ok();
    world.tick();
    kf(&board, &["reject", "2"]).ok();
    assert_eq!(evidence(&world, 1)["flags"], json!(["protected"]));
    kf(&board, &["accept", "1"]).ok();
}

#[test]
fn the_whole_stack_is_named_after_its_bottom_card_was_delivered_again() {
    let world = World::new();
    let board = shop(&world, &in_a_row(3), json!({"stack": 2}));
    world.tick();
    kf(&board, &["revise", "1", "-m", "More"]).ok();
    world.tick();
    assert_says(&kf(&board, &["review", "3"]).ok().stdout, "accept shop#1 shop#2 shop#3");
    kf(&board, &["accept", "1", "2", "3"]).ok();
}

#[test]
fn no_run_is_spent_on_top_of_a_card_that_cannot_land() {
    let world = World::new();
    let board = feature(&world, 2, json!({}));
    world.tick();
    kf(&board, &["reject", "1"]).ok();
    board.karr(&["create", "Third", "--status", "todo", "--depends-on", "2"]);
    world.tick();
    assert_eq!(world.runs().len(), 2);
    assert_says(&world.kf(&["--dry-run"]).stdout, "it depends on #2, which cannot land as it is");
}

#[test]
fn thrown_away_work_that_a_rebase_has_hidden_is_not_excused_by_its_cards_later_work() {
    let world = World::new();
    let work = "case $KARR_TASK:$PROMPT in 1:*Better*) touch good;; 1:*) echo x > bad;; *) touch card2; git commit -q --amend -m Mine;; esac";
    let board = shop(&world, &in_a_row(2), json!({"command": agent(work), "stack": 1}));
    world.tick();
    kf(&board, &["revise", "1", "--fresh", "-m", "Better"]).ok();
    world.tick();
    kf(&board, &["accept", "1"]).ok();
    kf(&board, &["revise", "2", "-m", "More"]).ok();
    world.tick();
    assert_says(&kf(&board, &["accept", "2"]).exits(1).stderr, "work that #1 has dropped");
}

#[test]
fn a_card_that_was_rebased_onto_its_amended_dependency_lands() {
    let world = World::new();
    let board = feature(&world, 2, json!({"command": agent("echo $KARR_TASK >> shared")}));
    world.tick();
    let old = tip(&board, "karr/1");
    let amend = "git switch -q karr/1 && touch polish && git add -A && git commit -q --amend -m Polished";
    board
        .command("sh")
        .args(["-c", &format!("{amend} && git rebase -q --onto karr/1 {old} karr/2 && git switch -q main")])
        .run()
        .ok();
    kf(&board, &["accept", "1", "2", "--tip"]).ok();
    assert_eq!(board.git(&["show", "main:shared"]), "1\n2\n");
}

#[test]
fn a_clone_that_never_had_a_squashed_dependencys_last_commit_lands_the_card_on_top() {
    let world = World::new();
    let board = feature(&world, 2, json!({"command": agent("echo $$ > card$KARR_TASK")}));
    let origin = publish(&world, &board);
    world.tick();
    kf(&board, &["revise", "1", "-m", "More"]).ok();
    world.tick();
    board
        .command("sh")
        .args(["-c", "git merge --squash karr/1 && git commit -m Squashed && git push -q"])
        .run()
        .ok();
    world.tick();
    origin.git(&["gc", "-q", "--prune=now"]);
    kf(&clone(&world, &origin, "laptop"), &["accept", "2"]).ok();
    assert_eq!(origin.git(&["show", "main:card1"]), board.git(&["show", "main:card1"]));
}

#[test]
fn a_dependency_whose_base_is_gone_holds_the_card_on_top_quietly() {
    let world = World::new();
    let board = shop(&world, &in_a_row(2), json!({}));
    board.git(&["switch", "-qc", "topic"]);
    world.tick();
    board.git(&["switch", "-q", "main"]);
    board.git(&["branch", "-qD", "topic"]);
    world.config(json!({"stack": 1}));
    assert_eq!((world.tick().stderr, world.runs().len()), (String::new(), 1));
    assert_says(&world.kf(&["review"]).stdout, "its base, topic, is not in this clone");
}
