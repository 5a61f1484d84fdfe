//! The morning read.

use super::week::{HOUR, History};
use super::*;

#[test]
fn each_command_settles_the_need_that_it_stands_under() {
    let w = World::new();
    let claimed =
        json!({"status": "review", "title": "Export", "claimed_by": "some one", "claimed_at": stamp(0)});
    let cards = [json!({"blocked": true, "block_reason": "needs a key"}), claimed, json!({})];
    let shop = w.board("home/my shop", &cards, json!({"command": "true"}));
    w.repo("src/clone").commit_file(".karr", "command: 'true'\n");
    let config = w.machine("other", json!({"hub": w.repo("hub").path, "scan": w.root.join("src")}));
    let kf = |args: &[&str]| {
        w.foundation(args).args(["--config", &config]).current_dir(&shop.path).run().ok().stdout
    };
    kf(&["ask", "Which region?", "--card", "3"]);
    kf(&["pause"]);
    let digest = kf(&["digest"]);
    let needs: Vec<&str> =
        digest.lines().filter_map(|line| line.strip_prefix("  ")?.split(':').next()).collect();
    let expected = [
        "stopped   this machine",
        "stopped   clone",
        "question  my shop #3",
        "blocked   my shop #1",
        "review    my shop #2",
    ];
    assert_eq!(needs.into_iter().filter(|line| !line.starts_with(' ')).collect::<Vec<_>>(), expected);
    has(&digest, &["5 things need you", "needs a key"]);
    for command in digest.lines().filter_map(|line| line.trim().strip_prefix("$ ")) {
        paste(&w, command);
    }
    kf(&[]);
    has(&kf(&["digest"]), &["Nothing needs you"]);
}

#[test]
fn a_login_needs_a_person_and_a_rate_limit_only_time() {
    let w = World::new();
    w.board("shop", &cards(1), json!({"agent": "expired"}));
    w.board("wiki", &cards(1), json!({"agent": "limited"}));
    w.board("blog", &cards(1), json!({"command": "no-such-agent"}));
    let failing = |message: &str| json!({"command": format!("echo '{message}'; exit 1")});
    let (expired, limited) = (failing("Invalid API key"), failing("API Error: 429 rate limit exceeded"));
    w.config(json!({"agents": {"expired": expired, "limited": limited}}));
    w.tick();
    let digest = w.kf(&["digest"]).stdout;
    let needs = [
        "2 things need you",
        "logged in again",
        "wake --agent expired",
        "blog: The agent's command cannot start",
    ];
    has(&digest, &needs);
    has(digest.split_once("Waiting").unwrap().1, &["wiki: agent 'limited' waits: rate limit; next try at"]);
}

#[test]
fn a_silent_night_with_work_ready_is_not_called_fine() {
    let w = World::new();
    let board = w.board("shop", &[json!({"updated": stamp(60)})], json!({"command": "true"}));
    has(&w.kf(&["digest"]).stdout, &["Nothing needs you"]);
    board.put_card(1, json!({"updated": stamp(8 * HOUR)}));
    has(&w.kf(&["digest"]).stdout, &["no agent has started", "On shop", "$ karr-foundation doctor"]);
}

#[test]
fn a_card_that_was_delivered_twice_is_listed_once_with_its_last_evidence() {
    let w = World::new();
    let work = "if [ -e first.py ]; then git mv first.py second.py; else echo 1 > first.py; fi";
    crate::land::shop(&w, &cards(1), json!({"command": crate::land::agent(work)}));
    w.tick();
    w.kf(&["revise", "shop#1", "-m", "Rename it"]);
    w.tick();
    let digest = w.kf(&["digest"]).stdout;
    assert_eq!(digest.matches("(review, on karr/1)").count(), 1, "{digest}");
    assert!(digest.contains("second.py") && !digest.contains("first.py"), "{digest}");
    has(&w.kf(&["digest", "--html", "-"]).stdout, &["<b>1</b> <span>delivered"]);
}

#[test]
fn only_the_period_counts_and_runs_without_a_price_are_owned_up_to() {
    let w = World::new();
    let shop = w.board("shop", &[], Value::Null);
    let history = History::begin(&w);
    history.run(&shop, HOUR, 600, "progress", Some(1.25));
    history.run(&shop, 2 * HOUR, 3600, "timeout", None);
    history.run(&shop, 30 * HOUR, 60, "progress", Some(4.0));
    history.run(&shop, 300 * HOUR, 60, "progress", Some(90.0));
    history.delivery(&shop, 30 * HOUR, 1, "Older", "done");
    let day = [
        "In all: 2 runs, 1 failed, 1h10m, 112k tokens, $1.25\n",
        "1 run reported no cost",
        "Nothing was delivered",
    ];
    has(&w.kf(&["digest"]).stdout, &day);
    has(&w.kf(&["digest", "--since", "2d"]).stdout, &["Delivered in the last 2 days", "Older", "$5.25"]);
    has(&w.kf(&["digest", "--html", "-"]).stdout, &["<b>$1.25</b>", "$5.25 in 7 days"]);
    has(&w.kf(&["digest", "--html", "-", "--since", "36500d"]).stdout, &["$95.25 in 1"]);
    has(&w.kf(&["digest", "--html", "-", "--since", "0"]).stdout, &["No agent ran"]);
}

#[test]
fn text_stays_text_and_the_page_is_private() {
    let w = World::new();
    let title = "<img src=x onerror=alert(1)>\"\x1b[2J";
    let cards = [json!({"title": title}), json!({"title": title, "blocked": true, "block_reason": title})];
    w.board(title, &cards, json!({"command": FINISH_NEXT}));
    w.tick();
    assert!(!w.kf(&["digest"]).stdout.contains('\x1b'));
    w.kf(&["digest", "--html", "out/page.html"]);
    let page = w.read("page.html");
    assert!(page.contains("&lt;img src=x") && !page.contains("<img") && !page.contains('\x1b'));
    assert_eq!(w.out.join("page.html").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
