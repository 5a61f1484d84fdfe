//! The digest's page in a real browser. The pages and their pictures stay in `target/tmp/digest`, to be looked at.

use super::week::{HOUR, week};
use super::*;

fn chromium(w: &World, args: &[&str]) -> Done {
    let mut browser = w.command("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--hide-scrollbars",
        "--allow-file-access-from-files",
    ]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]);
    browser.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    browser.args(args).run().ok()
}

/// What `inspect.html` finds wrong with the page, in light and dark, on a desk and on a phone.
fn inspect(w: &World, name: &str, page: &str) -> String {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("digest").join(name);
    write(&dir.join("digest.html"), page);
    write(&dir.join("inspect.html"), include_str!("inspect.html"));
    let (picture, inspector) = (format!("--screenshot={}/all.png", dir.display()), dir.join("inspect.html"));
    let dom =
        chromium(w, &["--dump-dom", &picture, "--window-size=2760,2000", inspector.to_str().unwrap()]).stdout;
    dom.split_once("<output>").unwrap().1.split_once("</output>").unwrap().0.to_owned()
}

fn page(w: &World, since: &str) -> String {
    w.kf(&["digest", "--since", since, "--html", "-"]).stdout
}

#[test]
#[ignore = "needs Chromium"]
fn a_week_is_readable_over_any_period() {
    let w = World::new();
    week(&w, 4);
    for since in ["12h", "24h", "7d", "90d"] {
        assert_eq!(inspect(&w, since, &page(&w, since)), "4 views", "{since}");
    }
    // In this zone it is now 03:00, so the week's first night lies on an eighth day.
    let zone = format!("ZONE{:+}", epoch() / HOUR % 24 - 3);
    let at_dawn = w.foundation(&["digest", "--since", "7d", "--html", "-"]).env("TZ", zone).run().ok().stdout;
    has(&at_dawn, &[" in 8 days"]);
    assert_eq!(inspect(&w, "dawn", &at_dawn), "4 views");
}

#[test]
#[ignore = "needs Chromium"]
fn two_hundred_boards_are_readable() {
    let w = World::new();
    week(&w, 200);
    assert_eq!(inspect(&w, "many", &page(&w, "24h")), "4 views");
}

#[test]
#[ignore = "needs Chromium"]
fn no_history_is_readable_and_a_spoilt_page_is_noticed() {
    let w = World::new();
    w.board("shop", &[], Value::Null);
    assert_eq!(inspect(&w, "empty", &page(&w, "24h")), "4 views");
    let spoilt = page(&w, "24h").replace("</style>", "h1 { width: 500px } h2 { color: #888 }</style>");
    has(&inspect(&w, "spoilt", &spoilt), &["scrolls sideways", "too faint"]);
}
