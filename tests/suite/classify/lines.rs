//! Single lines: their labels, and the resets that the labelled errors state.

use super::{classify, wait};
use crate::world::World;

#[test]
fn labelled_errors_give_the_wait_that_they_state() {
    let world = World::new();
    let entries = include_str!("../../fixtures/lines/errors.txt").lines();
    let labelled = Vec::from_iter(entries.filter_map(|entry| entry.rsplit_once(" -> ")));
    assert!(!labelled.is_empty(), "no line of the fixture states a wait");
    for (line, seconds) in labelled {
        assert_eq!(wait(&classify(&world, &[], line)), Some(seconds.parse().unwrap()), "{line}");
    }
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
