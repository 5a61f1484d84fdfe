//! What people do on the forge while a run is at work, or after they have changed their minds.

use super::*;

/// An agent that adds a line, and waits in each run after the first until it is told to go on.
fn slow_from_its_second_run(then: &str) -> Value {
    let wait = format!(r#"if [ "$(wc -l < "$OUT/runs")" = 2 ]; then {PAUSE} {then} fi"#);
    json!({"command": agent(&format!("echo $$ >> card1; {wait}"))})
}

/// Starts a tick, does `act` while its agent waits, and lets it finish.
fn during_the_run(site: &Site, act: impl FnOnce()) {
    site.world.kf(&["wake"]);
    let tick = site.command(&[]).start();
    until_busy(&site.world);
    act();
    site.world.go();
    tick.wait().ok();
}

fn push_by_hand(site: &Site, start: &str) -> String {
    let person = site.clone("writer", "person");
    person.git(&["checkout", "-qB", "karr/1", start]);
    person.commit_file("by-hand", "x\n");
    person.git(&["push", "-q", "origin", "karr/1"]);
    tip(&person, "HEAD")
}

on_both! {
    fn a_push_during_a_run_loses_neither_side(kind) {
        let site = Site::new(kind, &cards(1), slow_from_its_second_run(""));
        site.ticks(1);
        site.comment("owner", 1, "Quote the commas");
        during_the_run(&site, || _ = push_by_hand(&site, "origin/karr/1"));
        site.ticks(1);
        site.command(&["accept", "1"]).run().ok();
        assert_eq!((site.runs(), site.files_on_main()), (3, "README by-hand card1".into()));
        assert_eq!(site.board.git(&["show", "FETCH_HEAD:card1"]).lines().count(), 3);
    }

    fn a_persons_commit_outlives_a_fresh_start_and_closing_the_old_pull_request_rejects_nothing(kind) {
        let site = Site::new(kind, &cards(1), slow_from_its_second_run(""));
        site.ticks(1);
        let by_hand = push_by_hand(&site, "origin/karr/1");
        site.command(&["revise", "1", "--fresh", "-m", "Another way"]).run().ok();
        during_the_run(&site, || site.close("pulls", 1));
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.targets()), ("review".into(), vec!["closed main".into(), "open main".into()]));
        assert_eq!(site.branches(), format!("karr-kept/1-{} karr/1 main", &by_hand[..10]));
    }

    fn issues_that_are_switched_off_withdraw_no_card(kind) {
        let site = Site::new(kind, &[], json!({}));
        site.order("Export orders");
        site.ticks(1);
        site.api("owner", "PATCH ", json!({"has_issues": false}));
        if kind == Kind::GitHub {
            site.mock().inner().faults.push(("/issues/1", github::Fault::Answers(410, Vec::new(), "{}".into())));
        }
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.targets()), ("review".into(), vec!["open main".into()]));
    }
}

#[test]
fn a_tip_that_has_never_had_the_delivery_is_not_landed_in_its_place() {
    let site = Site::new(Kind::GitHub, &cards(1), slow_from_its_second_run(""));
    site.ticks(1);
    site.comment("owner", 1, "Quote the commas");
    during_the_run(&site, || {
        push_by_hand(&site, "origin/karr/1");
        site.mock().inner().faults.push(("", github::Fault::Answers(502, Vec::new(), String::new())));
    });
    assert_says(&site.command(&["accept", "1", "--tip"]).run().exits(1).stderr, "lacks that run's work");
}

#[test]
fn what_was_written_before_a_question_does_not_answer_it() {
    let block = r#"karr edit 1 --block 'Which database?'; exit;"#;
    let site = Site::new(Kind::GitHub, &cards(1), slow_from_its_second_run(block));
    site.ticks(1);
    site.comment("owner", 1, "Store it");
    during_the_run(&site, || {
        site.comment("owner", 1, "Also a typo");
        site.api("writer", "POST pulls/1/reviews", json!({"event": "COMMENT", "body": "And a long line"}));
    });
    site.ticks(1);
    assert_eq!(site.runs(), 2);
    site.comment("owner", 1, "The second");
    site.ticks(1);
    for part in ["Which database?", "Also a typo", "And a long line", "The second"] {
        assert_says(&site.prompt(), part);
    }
}

#[test]
fn a_correction_of_an_answer_reaches_the_agent_too() {
    let work = format!(
        r#"case $(wc -l < "$OUT/runs") in 1) karr edit 1 --block Which?; exit ;; 2) {PAUSE} ;; esac"#
    );
    let site = Site::new(Kind::GitHub, &[], json!({"command": agent(&format!("{work}; echo $$ > card1"))}));
    let issue = site.order("Store orders");
    site.ticks(1);
    site.comment("owner", issue, "Postgres");
    during_the_run(&site, || site.comment("owner", issue, "Sorry, SQLite"));
    site.ticks(1);
    assert_says(&site.prompt(), "Sorry, SQLite");
    site.comment("owner", issue, "Thanks for the report");
    site.ticks(1);
    assert_eq!((site.runs(), site.targets()), (3, vec!["open main".into()]));
}

#[test]
fn an_older_pull_request_from_the_cards_branch_is_left_alone() {
    let site = Site::new(Kind::GitHub, &[], json!({}));
    let by_hand = push_by_hand(&site, "origin/main");
    site.api("writer", "POST pulls", json!({"head": "karr/1", "base": "main", "title": "Mine"}));
    let pushed = epoch();
    until(|| epoch() > pushed);
    site.board.karr(&["create", "Export orders", "--status", "todo"]);
    assert_says(&site.poll().stderr, "which is older than the card");
    assert_eq!(site.pulls()[0]["head"]["sha"], by_hand);
}

#[test]
fn a_merge_into_another_branch_finishes_nothing() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({}));
    site.ticks(1);
    site.board.git(&["push", "-q", "origin", "main:try"]);
    site.api("owner", "PATCH pulls/1", json!({"base": "try"}));
    site.squash(1);
    site.ticks(1);
    assert_eq!(
        (statuses(&site.board), site.targets()),
        ("review".into(), vec!["merged try".into(), "open main".into()])
    );
}
