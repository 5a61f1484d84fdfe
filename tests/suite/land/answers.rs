//! `revise` and `reject`, and a blocked agent's question.

use super::*;

#[test]
fn a_persons_words_lead_the_next_prompt_as_text_until_the_card_is_delivered_again() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"instructions": "Write in British English."}));
    world.config(json!({"instructions": ["Keep it short."]}));
    world.tick();
    let words = "--quote $(touch pwned) the\n```\ncommas";
    kf(&board, &["revise", "1", "-m", words]).ok();
    world.tick();
    let prompt = world.read("prompt");
    assert!(
        prompt.starts_with("Card #1 is back. The owner") && prompt.find(words) < prompt.find("karr handoff"),
        "{prompt}"
    );
    assert_says(&prompt, "Keep it short.\n\nWrite in British English.");
    assert_eq!((world.read("saw"), statuses(&board)), ("README\ncard1\n".into(), "review".into()));
    board.karr(&["move", "1", "todo"]);
    world.tick();
    assert!(world.read("prompt").starts_with("You work unattended"));
}

#[test]
fn fresh_starts_from_the_base_on_the_machine_that_still_has_the_old_work() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"on_done": r#"git push -q origin "$KARR_BRANCH""#}));
    let origin = publish(&world, &board);
    world.tick();
    let (old, laptop) = (tip(&board, "karr/1"), clone(&world, &origin, "laptop"));
    assert_says(&kf(&laptop, &["revise", "1", "--fresh", "-m", "Start again"]).ok().stdout, &old);
    world.tick();
    assert_eq!((world.read("saw"), statuses(&origin)), ("README\n".into(), "review".into()));
    assert!(origin.card(1)["blocked"] == false && !world.read("prompt").contains("has had a run before"));
    assert_says(&board.git(&["for-each-ref", "refs/karr-local/kept"]), &old);
    kf(&laptop, &["accept", "1"]).ok();
    assert!(!origin.git(&["rev-list", "main"]).contains(&old));
}

#[test]
fn an_agents_block_is_told_once_and_answered_in_one_command() {
    let world = World::new();
    let ask =
        r#"grep -q euros "$OUT/prompt" || { karr edit 1 --block 'Which currency?'; exit; }; touch prices"#;
    let board = shop(&world, &cards(1), json!({"command": agent(ask)}));
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#, "on": "blocked"}]}));
    ticks(&world, 2);
    assert_eq!(world.read("told").matches("Which currency?").count(), 1);
    [world.read("told"), world.kf(&["digest"]).stdout]
        .iter()
        .for_each(|text| assert_says(text, "revise shop#1 -m TEXT"));
    world.kf(&["revise", "shop#1", "-m", "Use euros"]);
    world.tick();
    assert_eq!(statuses(&board), "review");
}

#[test]
fn an_agent_that_picks_its_own_cards_hears_the_answer_first_too() {
    let world = World::new();
    let board =
        world.board("shop", &[json!({"blocked": true})], json!({"command": format!("{LOOK}{FINISH_NEXT}")}));
    kf(&board, &["revise", "1", "-m", "Use euros"]).ok();
    world.tick();
    assert!(world.read("prompt").starts_with("Card #1 is back") && board.card(1)["feedback"].is_null());
}

#[test]
fn a_rejected_card_holds_its_dependents_and_comes_back_by_the_command_that_was_printed() {
    let world = World::new();
    let board = shop(&world, &in_a_row(2), json!({}));
    let origin = publish(&world, &board);
    world.tick();
    let said = kf(&board, &["reject", "1", "-m", "Wrong idea"]).ok().stdout;
    world.tick();
    assert_eq!((statuses(&origin), world.runs().len()), ("archived todo".into(), 1));
    assert_eq!([board.refs("refs/heads/karr"), origin.refs("refs/karr-work")].concat(), [""; 0]);
    assert!(body(&origin, 1).contains("Wrong idea") && said.contains("dependency of #2"), "{said}");
    board.git(&["gc", "-q", "--prune=now"]);
    let command = said.lines().find_map(|line| line.split_once("To get it back: ")).unwrap().1;
    world.command("sh").args(["-c", command]).run().ok();
    board.karr(&["move", "1", "todo"]);
    world.tick();
    assert_eq!(world.read("saw"), "README\ncard1\n");
}

#[test]
fn reject_ends_a_run_at_once_and_keeps_what_it_had_committed() {
    let world = World::new();
    let board = shop(&world, &in_a_row(2), json!({"command": format!("{CLAIM}{COMMIT}{PAUSE}")}));
    let tick = world.foundation(&[]).start();
    until_busy(&world);
    let said = kf(&board, &["reject", "1"]).ok().stdout;
    tick.wait().ok();
    assert_eq!((statuses(&board), board.refs("refs/heads/karr")), ("archived todo".into(), vec![]));
    let kept = said.lines().find_map(|line| line.split_once("branch karr/1 ")).unwrap().1;
    assert_eq!(files(&board, &format!("refs/karr-local/kept/1/{}", &kept[..10])), "README card1");
    assert_says(&world.kf(&["--dry-run"]).stdout, "card #2 waits, as it depends on #1");
}

#[test]
fn a_branch_that_is_checked_out_is_not_pulled_from_under_its_owner() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    board.git(&["switch", "-q", "karr/1"]);
    assert_says(&kf(&board, &["reject", "1"]).exits(1).stderr, "switch to another branch");
    kf(&board, &["accept", "1"]).ok();
    assert_eq!([files(&board, "main"), files(&board, "HEAD")], ["README card1"; 2]);
}
