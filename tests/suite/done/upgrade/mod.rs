//! What release 1.0.0 really wrote opens whole, and what it left half done is finished.

mod home;

use std::fs;

use super::*;
use crate::operate::has;
use home::OldHome;

/// Commits the drafts that it finds, and has git list them first.
const FINISH_DRAFTS: &str = r#"found=$(git status --porcelain) && echo "$found" > found &&
    git add -A && git commit -qm Finish && karr handoff "$KARR_TASK""#;

/// A period that takes in the stored runs.
const EVER: &str = "36500d";

/// The fingerprint of the stored triage issue.
const ISSUE: &str = "2f2f577c3d3a0577";

/// These fields of each item of a list.
fn columns(list: &Value, fields: &[&str]) -> Vec<Value> {
    let row = |item: &Value| fields.iter().map(|field| item[field].clone()).collect();
    list.as_array().unwrap().iter().map(row).collect()
}

/// Card, outcome, tokens and cost of every run, by card.
fn runs(old: &OldHome) -> Vec<Value> {
    let history = old.kf(&["history", "--since", EVER, "--json"]).json();
    let mut runs = columns(&history, &["card", "outcome", "tokens", "cost_usd"]);
    runs.sort_by_key(|run| run[0].as_u64());
    runs
}

fn tip(repo: &Repo, name: &str) -> String {
    repo.git(&["rev-parse", name]).trim().to_owned()
}

fn tips(repo: &Repo) -> [String; 4] {
    [1, 2, 3, 4].map(|card| tip(repo, &format!("karr/{card}")))
}

#[test]
fn every_card_run_issue_question_and_log_is_there() {
    let old = OldHome::unpack();
    let stored = old.shop.cards();
    assert_eq!(old.shop.statuses(), ["review", "in-progress", "review", "review", "todo", "backlog"]);
    for (id, card) in (1..).zip(&stored) {
        let shown = old.shop.karr(&["show", &id.to_string(), "--json"]).json();
        for field in ["title", "status", "claimed_by", "claimed_at", "created", "updated", "block_reason"] {
            assert_eq!(shown[field], card[field], "{field} of card {id}");
        }
    }
    assert_eq!(
        old.shop.karr(&["show", "6", "--json"]).json(),
        json!({
            "id": 6, "title": "Größen: 1.10", "status": "backlog", "priority": "high", "class": "fixed-date",
            "tags": ["sizes", "later"], "assignee": "ops", "due": "2026-03-01", "estimate": "2h", "depends_on": [1],
            "body": "Two lines,\nthe second with \"quotes\".",
            "created": stored[5]["created"], "updated": stored[5]["updated"],
        })
    );

    let runs = runs(&old);
    assert_eq!(runs.len(), 4);
    let history = old.kf(&["history", "--since", EVER, "--json"]).json();
    assert_eq!(history[0]["cost_estimated"], false);
    assert_eq!(
        [&runs[0], &runs[2]],
        [&json!([1, "progress", 1200, 0.15]), &json!([3, "progress", 1200, 0.35])]
    );
    has(&old.kf(&["digest", "--since", EVER]).stdout, &["Export orders (review, on karr/1)", "$0.50"]);
    has(&old.kf(&["logs", "shop", "--card", "1"]).stdout, &["Set up for card 1", "DELIVERED task#1"]);

    let triage = old.kf(&["triage", "status", "--json"]).json();
    assert_eq!(triage["paused"], true);
    assert_eq!(
        columns(&triage["issues"], &["fingerprint", "owner", "surface", "family", "state", "count"]),
        [json!([ISSUE, "shop", "sync", "HTTP * from *", "queued", 1])]
    );
    assert_eq!(
        columns(&old.kf(&["questions", "--json"]).json(), &["question", "card", "step", "options"]),
        [json!(["Where to?", 5, null, []]), json!(["Which region?", null, "go", ["eu", "us"]])]
    );

    assert_says(&old.shop.karr(&["create", "Another"]).stdout, "Created task 7");
    assert_eq!(old.remote.cards()[..6], stored);
}

#[test]
fn one_tick_finishes_the_half_worked_card_from_its_drafts_and_makes_the_checks_that_were_owed() {
    let old = OldHome::unpack();
    let (shop, stored, before) = (&old.shop, old.shop.cards(), tips(&old.shop));
    assert_eq!(old.kf(&["--command", FINISH_DRAFTS]).stderr, "");

    assert_eq!(shop.statuses(), ["review", "review", "review", "review", "todo", "backlog"]);
    let file = |name: &str| shop.git(&["show", &format!("karr/2:{name}")]);
    assert_eq!(
        ["found", "README", "staged", "untracked"].map(file),
        [
            " M README\nA  staged\n?? untracked\n",
            "shop\nA changed line\n",
            "A staged draft\n",
            "An untracked draft\n"
        ]
    );
    assert_eq!([tip(shop, "karr/1"), tip(shop, "karr/2~"), tip(shop, "karr/3"), tip(shop, "karr/4")], before);
    // `setup` runs once more, as what it has installed into the owner's home is out of the agent's reach now.
    let log = old.kf(&["logs", "shop", "--card", "2"]).stdout;
    assert_eq!(log.rsplit_once("TICKET").unwrap().0.matches("Set up for card 2").count(), 2, "{log}");

    for card in [2, 3, 4] {
        assert_eq!(shop.card(card)["commit"], tip(shop, &format!("karr/{card}")));
        assert_says(&old.kf(&["review", &format!("shop#{card}")]).stdout, "verify passed");
    }
    assert_eq!([body(shop, 3), body(shop, 4)], ["Card 3 is ready.", "Card 4 is ready."]);
    assert_eq!([&shop.card(1), &shop.card(5), &shop.card(6)], [&stored[0], &stored[4], &stored[5]]);
    assert_eq!(old.remote.cards(), shop.cards());
    assert_eq!(
        runs(&old),
        [
            json!([1, "progress", 1200, 0.15]),
            json!([2, "interrupted", null, null]),
            json!([2, "progress", null, null]),
            json!([3, "progress", 1200, 0.35]),
            json!([4, "interrupted", null, null]),
        ]
    );

    let told: Vec<Value> = old.read("told").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let told = columns(&told.into(), &["event", "card"]);
    assert_eq!(told[..3], [json!(["delivered", 1]), json!(["question", 5]), json!(["question", null])]);
    let count = |event: &str| told[3..].iter().filter(|notice| notice[0] == event).count();
    assert_eq!((told.len(), count("delivered"), count("budget")), (7, 3, 1), "{told:?}");

    assert_eq!(shop.path.join(".git/karr-foundation/runs").read_dir().unwrap().count(), 0);
    assert_eq!((worktrees(&old), shop.git(&["worktree", "list"]).lines().count()), (0, 1));
    assert_eq!(old.remote.refs("refs/karr-lease"), [""; 0]);
    shop.git(&["fsck", "--no-dangling"]);
}

#[test]
fn the_drafts_are_found_although_the_repository_was_renamed_before_the_upgrade() {
    let old = OldHome::unpack();
    let store = Repo::at(&old.root, "home/store");
    fs::rename(&old.shop.path, &store.path).unwrap();
    write(&old.config_file, &fs::read_to_string(&old.config_file).unwrap().replace("~/shop", "~/store"));
    assert_eq!(old.kf(&["--command", FINISH_DRAFTS]).stderr, "");
    assert_eq!(store.statuses()[..4], ["review"; 4]);
    assert_eq!(store.git(&["show", "karr/2:found"]), " M README\nA  staged\n?? untracked\n");
    assert_eq!(store.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn an_owed_check_that_fails_sends_its_card_back_with_its_commit() {
    let old = OldHome::unpack();
    let before = tips(&old.shop);
    old.shop.settings(settings(json!({"command": "true", "verify": "echo Wrong totals; false"})));
    // With no agent at work, the cards stay as the checks leave them.
    old.config(json!({"dirs": [old.shop.path], "budget": {"runs": 4, "per": EVER}}));
    old.tick();
    for card in [3, 4] {
        assert_eq!(
            (&old.shop.card(card)["status"], &old.shop.card(card)["commit"]),
            (&json!("todo"), &Value::Null)
        );
        has(&body(&old.shop, card), &["is ready.", "Wrong totals"]);
    }
    assert_eq!((tips(&old.shop), runs(&old).len()), (before, 4));
}

#[test]
fn the_card_in_review_is_reviewed_and_accepted() {
    let old = OldHome::unpack();
    let work = tip(&old.shop, "karr/1");
    has(&old.kf(&["review", "shop#1"]).stdout, &["Card 1 is ready.", "$0.15", &work, "+The work of card 1"]);
    assert_says(&old.kf(&["accept", "shop#1"]).stdout, "landed on origin/main");
    assert_eq!((tip(&old.remote, "main"), &old.remote.card(1)["status"]), (work, &json!("done")));
    assert_says(&body(&old.remote, 1), "One row for each order.");
}

#[test]
fn the_chain_goes_on_without_its_killed_step_and_an_answer_frees_its_card() {
    let old = OldHome::unpack();
    old.kf(&["answer", "2", "eu"]);
    old.kf(&["chain"]);
    let steps = &old.kf(&["chain", "--show", "--json"]).json()["steps"];
    assert_eq!(
        columns(steps, &["id", "state"]),
        [
            json!(["announce", "done"]),
            json!(["build", "done"]),
            json!(["deploy", "failed"]),
            json!(["go", "done"])
        ]
    );
    assert_says(steps[2]["detail"].as_str().unwrap(), "so it is not run again");
    assert_eq!(old.read("announced"), "eu\n");

    assert_eq!(old.shop.card(5)["blocked"], true);
    old.kf(&["answer", "1", "Lisbon"]);
    old.kf(&["--command", "true"]);
    assert_eq!(old.shop.card(5)["blocked"], false);
    assert_says(&body(&old.shop, 5), "Lisbon");
}

#[test]
fn an_issue_that_is_stored_without_its_status_keeps_its_events_and_hides_no_other_status() {
    let old = OldHome::unpack();
    old.kf(&["triage", "record-outcome", ISSUE, "fixed"]);
    old.kf(&["resume", "--triage"]);
    let issues_after = |message: &str| {
        old.kf(&["triage", "report", "--owner", "shop", "--surface", "sync", message]);
        old.kf(&["triage", "sweep", "--command", &crate::triage::recording("ignored")]);
        columns(&old.kf(&["triage", "status", "--json"]).json()["issues"], &["family", "state", "count"])
    };
    let stored = json!(["HTTP * from *", "recurred", 2]);
    assert_eq!(issues_after("HTTP 404 from /carts"), std::slice::from_ref(&stored));
    assert_eq!(issues_after("HTTP 500 from /orders"), [stored, json!(["HTTP 500 from *", "ignored", 1])]);
}
