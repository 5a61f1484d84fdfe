//! A second agent that reads each delivery.

use super::*;

const OBJECT: &str = "karr-foundation verdict revise -m 'Name it better'";

/// A board that lands by itself what the reviewer `critic` passes.
fn reviewed(world: &World, critic: &str, settings: Value) -> Repo {
    let board = shop(
        world,
        &cards(1),
        overlay(json!({"land": "auto", "verify": "true", "reviewer": "critic"}), &settings),
    );
    let command = format!(r#"echo >> "$OUT/reviews"; printf %s "$PROMPT" > "$OUT/brief"; {critic}"#);
    world.config(json!({"agents": {"critic": {"command": command}}}));
    board
}

fn reviews(world: &World) -> usize {
    world.read("reviews").lines().count()
}

#[test]
fn a_reviewer_reads_the_card_and_the_diff_changes_nothing_and_lets_it_land() {
    let world = World::new();
    let critic = r#"touch scribble; git add -A; git commit -qm Mine; ls "$HOME" > "$OUT/home"
        for words in 'edit 1 -a x' 'create x' 'move 1 done' 'show 1'; do karr $words > /dev/null 2>&1; printf $? >> "$OUT/codes"; done
        karr-foundation pause; echo x > "$KARR_CHECKOUT/planted"; karr-foundation verdict pass -m 'Looks right'"#;
    let board =
        reviewed(&world, critic, json!({"command": agent(r#"echo hello > card1; touch "$HOME/orders""#)}));
    world.tick();
    assert_eq!(
        (files(&board, "main"), statuses(&board), world.read("codes")),
        ("README card1".into(), "done".into(), "1110".into())
    );
    assert!(!board.path.join("planted").exists() && !world.read("home").contains("orders"));
    ["Card 1", "Did card 1", "+hello"].iter().for_each(|part| assert_says(&world.read("brief"), part));
    assert_says(&world.kf(&["digest"]).stdout, "reviewer: passes it: Looks right");
    let history = world.kf(&["history", "--json"]).json();
    assert_eq!((&history[1]["agent"], &history[1]["card"]), (&json!("critic"), &json!(1)));
}

#[test]
fn it_sends_a_card_back_twice_at_no_attempt_and_then_a_person_gets_its_remarks() {
    let world = World::new();
    let board = reviewed(&world, OBJECT, json!({"max_attempts": 1}));
    ticks(&world, 5);
    assert_eq!((world.runs().len(), reviews(&world), statuses(&board)), (3, 3, "review".into()));
    assert!(
        world.read("prompt").starts_with("Card #1 is back. A reviewer")
            && world.read("prompt").contains("Name it better")
    );
    assert_says(&world.kf(&["review"]).stdout, "objects: Name it better");
    assert_eq!(files(&board, "main"), "README");
    kf(&board, &["accept", "1"]).ok();
}

#[test]
fn its_returns_count_towards_max_card_runs() {
    let world = World::new();
    let board = reviewed(&world, OBJECT, json!({"max_card_runs": 1}));
    ticks(&world, 4);
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (2, &json!(true)));
}

#[test]
fn without_a_verdict_the_card_goes_to_a_person() {
    for critic in ["echo fine by me", "exit 3", "karr-foundation verdict revise"] {
        let world = World::new();
        let board = reviewed(&world, critic, json!({}));
        ticks(&world, 2);
        assert_eq!(
            (reviews(&world), statuses(&board), files(&board, "main")),
            (1, "review".into(), "README".into())
        );
        assert_says(&body(&board, 1), "The reviewer gave no verdict");
    }
}

#[test]
fn a_delivery_waits_quietly_for_a_reviewer_at_its_limit_and_its_agent_is_not_run_again() {
    let world = World::new();
    let critic = r#"[ -e "$OUT/go" ] || { echo 'API Error: 429 Rate limit reached'; exit 1; }; karr-foundation verdict pass"#;
    let board = reviewed(&world, critic, json!({}));
    assert_eq!(world.tick().stderr + &world.tick().stderr, "");
    assert_eq!((reviews(&world), statuses(&board)), (1, "in-progress".into()));
    assert_says(&world.kf(&["digest"]).stdout, "waits for its reviewer");
    world.go();
    world.kf(&["wake"]);
    world.tick();
    assert_eq!((world.runs().len(), statuses(&board)), (1, "done".into()));
}

#[test]
fn a_spent_budget_holds_the_reviewer_until_the_card_has_waited_too_long() {
    let world = World::new();
    let board = reviewed(&world, "karr-foundation verdict pass", json!({"budget": {"runs": 1}}));
    ticks(&world, 2);
    assert_eq!(statuses(&board), "in-progress");
    let stored = board.path.join(".git/karr-foundation/submitted/1.json");
    write(&stored, &overlay(read_json(&stored), &json!({"submitted": stamp(7 * 3600)})).to_string());
    world.tick();
    assert_eq!(
        (reviews(&world), statuses(&board), files(&board, "main")),
        (0, "review".into(), "README".into())
    );
    assert_says(&world.kf(&["review"]).stdout, "budget is spent");
}

#[test]
fn a_reviewer_that_is_not_defined_keeps_the_board_from_running() {
    let world = World::new();
    reviewed(&world, "true", json!({"reviewer": "critik"}));
    assert_says(&world.tick().stderr, "reviewer: ");
    assert_says(&world.foundation(&["doctor"]).run().exits(1).stdout, "critik");
    assert_eq!(world.runs(), [""; 0]);
}

#[test]
fn a_card_that_failed_its_check_costs_no_review() {
    let world = World::new();
    reviewed(&world, "true", json!({"verify": "false"}));
    world.tick();
    assert_eq!((world.runs().len(), reviews(&world)), (1, 0));
}

#[test]
fn review_names_a_card_that_waits_for_its_reviewer_and_dropping_that_frees_it() {
    let world = World::new();
    let board = reviewed(&world, "karr-foundation verdict pass", json!({"budget": {"runs": 1}}));
    world.tick();
    assert_says(&world.kf(&["review"]).stdout, "shop#1 is not in review yet, as it waits for its reviewer");
    let karr = board.path.join(".karr");
    write(&karr, &std::fs::read_to_string(&karr).unwrap().replace("reviewer:", "# reviewer:"));
    world.tick();
    assert_eq!((reviews(&world), statuses(&board)), (0, "review".into()));
}
