//! The main screens, whole. After a change to one, `INSTA_UPDATE=always` rewrites its file in `snapshots`.

use super::week::{HOUR, History};
use super::*;
use crate::land::{agent, publish};

/// Compares all that a command has shown with the snapshot of this name. What differs between machines and
/// moments is replaced by a placeholder.
#[track_caller]
fn pin(w: &World, name: &str, Done { code, stdout, stderr }: Done) {
    let root = regex::escape(w.root.to_str().unwrap());
    let filters = vec![
        (root.as_str(), "[root]"),
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", "YYYY-MM-DDThh:mm:ss"),
        (r":ss\] \d+:", ":ss] [pid]:"),
        (r"elapsed=\w+", "elapsed=[seconds]"),
        // Just after midnight a time of a moment ago has its weekday, which takes the place of padding.
        (r"\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?\d\d:\d\d +", "[time] "),
        (r"\b[0-9a-f]{7,64}\b", "[id]"),
    ];
    let screen = format!("exit code: {code}\n--- stdout\n{stdout}--- stderr\n{stderr}");
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, screen);
    });
}

/// A shop with a card of each kind. Its agent does card 1 well, and card 2 by weakening a test.
fn shop(w: &World) -> Repo {
    let cards = [
        json!({"title": "Export orders as CSV", "priority": "high", "tags": ["export"], "body": "One row for each order."}),
        json!({"title": "Speed up the basket"}),
        json!({"title": "Move to the new tax API", "blocked": true, "block_reason": "The key has expired"}),
        json!({
            "title": "Offer the export in the menu", "status": "backlog", "depends_on": [1], "assignee": "jo",
            "due": "2026-03-01", "tags": ["export", "web"], "body": "It needs the role that sees orders.",
        }),
        json!({"title": "Explain the refund window", "status": "done"}),
    ];
    let work = "case $KARR_TASK in 1) echo 'print(orders)' > export.py;; 2) : > tests/basket.py;; esac";
    write(&w.out.join("agent"), &agent(work));
    let settings = json!({"mode": "ticket", "workspace": "worktree", "command": r#"sh "$OUT/agent""#, "verify": "test -e README"});
    let shop = w.board("home/shop", &cards, settings);
    shop.commit_file("README", "shop\n");
    shop.commit_file("tests/basket.py", "assert total() == 3\n");
    shop
}

/// Each run so far is given two minutes, whatever it has taken on this machine.
fn level_run_times(w: &World) {
    let ledger = rusqlite::Connection::open(w.state_dir().join("foundation.db")).unwrap();
    ledger.execute("UPDATE runs SET seconds = 120", []).unwrap();
}

#[test]
fn the_help_of_both_programs() {
    let w = World::new();
    pin(&w, "help", w.kf(&["--help"]));
    pin(&w, "karr_help", w.kf(&["karr", "--help"]));
    for same in ["help", "--usage"] {
        assert_eq!(w.kf(&[same]).stdout, w.kf(&["--help"]).stdout);
    }
}

#[test]
fn the_cards_as_karr_shows_them() {
    let w = World::new();
    let shop = shop(&w);
    shop.does("move 1 in-progress --claim ann");
    pin(&w, "karr_list", shop.does("list"));
    pin(&w, "karr_board", shop.does("board"));
    pin(&w, "karr_show", shop.does("show 4"));
}

#[test]
fn the_evening_before_any_run() {
    let w = World::new();
    shop(&w);
    w.board("home/wiki", &[json!({"status": "done"})], json!({"command": "true"}));
    w.board("home/blog", &cards(1), json!({"command": "true"})).does("disable --reason 'Being moved'");
    pin(&w, "dry_run", w.kf(&["--dry-run"]));
    pin(&w, "dry_run_verbose", w.kf(&["--dry-run", "--verbose"]));
    pin(&w, "status", w.kf(&["status"]));
}

#[test]
fn a_verbose_tick() {
    // The board has no remote, as a slow run would look at that more often than a quick one.
    let w = World::new();
    shop(&w);
    pin(&w, "tick_verbose", w.kf(&["--verbose"]));
}

#[test]
fn the_morning_after_two_runs() {
    let w = World::new();
    publish(&w, &shop(&w));
    w.tick();
    w.tick();
    level_run_times(&w);
    pin(&w, "digest", w.kf(&["digest"]));
    pin(&w, "review", w.kf(&["review"]));
    pin(&w, "review_one", w.kf(&["review", "shop#2"]));
    pin(&w, "accept", w.foundation(&["accept", "shop#1", "shop#3"]).run());
}

#[test]
fn a_doctor_with_findings_of_each_level() {
    let w = World::new();
    w.remote_for(&w.board("home/shop", &[], json!({"command": "true"})));
    w.board("home/wiki", &[], json!({"command": "no-such-agent", "verfy": "make test"}));
    pin(&w, "doctor", with_bin(&w, &["doctor"]).run());
}

#[test]
fn the_history_of_a_night() {
    let w = World::new();
    let [shop, wiki] = ["shop", "wiki"].map(|name| w.board(name, &[], Value::Null));
    let history = History::begin(&w);
    history.run(&shop, 9 * HOUR, 754, "progress", Some(1.25));
    history.run(&wiki, 8 * HOUR, 3600, "timeout", None);
    history.run(&shop, 7 * HOUR, 45, "stuck", Some(0.1));
    pin(&w, "history", w.kf(&["history"]));
}
