//! Single lines, written and labelled by a model: errors in `errors.txt`, and in `harmless.txt` the kinds
//! of line that only look like one. Run with `--nocapture` for the figures.

use super::{classify, wait};
use crate::world::World;

#[test]
fn nearly_all_error_lines_get_their_class_and_all_of_those_their_reset() {
    let world = World::new();
    let (mut class, mut total, mut missed) = ("", 0, Vec::new());
    for entry in include_str!("errors.txt").lines().filter(|entry| !entry.starts_with("# ")) {
        if let Some(name) =
            entry.strip_prefix('[').and_then(|name| name.strip_suffix(']')).filter(|name| !name.contains(' '))
        {
            class = name;
            continue;
        }
        let (line, seconds) =
            entry.rsplit_once(" -> ").map_or((entry, None), |(line, seconds)| (line, seconds.parse().ok()));
        let answer = classify(&world, &[], line);
        total += 1;
        if answer["class"] != class {
            missed.push(line);
        } else if seconds.is_some() {
            assert_eq!(wait(&answer), seconds, "{line}");
        }
    }
    println!("{} of {total} errors get their class", total - missed.len());
    assert!(missed.len() * 50 <= total, "{missed:#?}");
}

#[test]
fn hardly_any_line_about_an_error_is_taken_for_one() {
    let world = World::new();
    let lines: Vec<&str> = include_str!("harmless.txt").lines().collect();
    let alarms: Vec<_> =
        lines.iter().filter(|line| !classify(&world, &[], line)["class"].is_null()).collect();
    println!("{} of {} harmless lines raise an alarm", alarms.len(), lines.len());
    assert!(alarms.len() * 100 <= lines.len(), "{alarms:#?}");
}

#[test]
fn labels_are_those_of_app_karr() {
    let world = World::new();
    for (line, label) in [
        ("API Error: 429", "429"),
        ("HTTP/1.1 502", "502"),
        ("429 Too Many Requests", "too many requests"),
        ("daily quota exhausted", "quota"),
        ("rate limit reached", "rate limit"),
        ("Error: usage limit reached", "usage limit"),
        ("API Error: 529 Overloaded", "overloaded"),
        ("529 Overloaded", "529"),
        ("Error: invalid API key", "invalid api key"),
        ("authentication failed", "authentication"),
        ("Error: credentials expired", "credentials"),
        ("Error: 401 Unauthorized", "unauthorized"),
        ("401 Unauthorized", "401"),
        ("403 Forbidden", "403"),
        ("network error", "network"),
        ("ECONNRESET", "connection"),
        ("TypeError: fetch failed", "fetch failed"),
        ("Temporary failure in name resolution", "name resolution"),
        ("connection timed out", "timed out"),
        ("503 Service Unavailable", "service unavailable"),
        ("API Error: 500 Internal Server Error", "internal server error"),
        ("Bad Gateway", "bad gateway"),
        ("status code 503", "503"),
    ] {
        assert_eq!(classify(&world, &[], line)["label"], label, "{line}");
    }
}

#[test]
fn numbers_and_topics_alone_are_no_error() {
    let output = "src/cart.rs | 503 ++--\nsee line 401\nsent 429 bytes\n#8 todo explain quota settings\n";
    assert!(classify(&World::new(), &[], output)["class"].is_null());
}
