//! Reading when a limit lifts.

use super::{classify, wait};
use crate::world::{Run, World};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

#[track_caller]
fn assert_waits(cases: &[(&str, Option<i64>)]) {
    let world = World::new();
    for &(words, seconds) in cases {
        let answer = classify(&world, &[], format!("Usage limit reached. {words}\n"));
        assert_eq!((answer["class"].as_str(), wait(&answer)), (Some("usage-limit"), seconds), "{words}");
    }
}

#[test]
fn durations_are_added_up_and_rounded_up() {
    assert_waits(&[
        ("Try again in 1.2s.", Some(2)),
        ("Try again in 20ms.", Some(1)),
        ("Try again in an hour.", Some(HOUR)),
        ("Try again in about 5 minutes.", Some(300)),
        ("Try again in 1 day, 2 hours and 3 minutes.", Some(DAY + 2 * HOUR + 180)),
        ("It resets after 2h30m0s.", Some(9000)),
        ("Resets in: 4 hrs 5 min", Some(4 * HOUR + 300)),
        ("Retry-After: 90", Some(90)),
        ("retry-after-ms: 1500", Some(2)),
        ("Try again in a moment.", None),
        ("Try again in a minute or so.", Some(60)),
        ("Try again in 2 months.", None),
        ("Try again in a different chat.", None),
    ]);
}

#[test]
fn clock_times_are_read_in_the_zone_that_they_name() {
    assert_waits(&[
        ("Resets 3pm (Europe/Berlin)", Some(4 * HOUR)),
        ("Resets 4:30pm (Asia/Calcutta)", Some(HOUR)),
        ("Resets 9am (America/Argentina/Buenos_Aires)", Some(2 * HOUR)),
        ("Resets 4pm (Etc/GMT-3)", Some(3 * HOUR)),
        ("Access resets at 3:00 AM PST.", Some(HOUR)),
        ("Access resets at 2:00 PM GMT+2.", Some(2 * HOUR)),
        ("Resets at midnight Pacific Time.", Some(22 * HOUR)),
        ("Resets at 12pm.", Some(2 * HOUR)),
        ("Resets at 12 a.m.", Some(14 * HOUR)),
        ("Resets at 2026-12-26T12:00:00+05:30", Some(20 * HOUR + 1800)),
        ("Retry-After: Sat, 26 Dec 2026 10:00:00 GMT", Some(DAY)),
        ("Resets 3pm (Mars/Olympus)", None),
    ]);
}

#[test]
fn a_date_is_the_next_one_that_fits() {
    assert_waits(&[
        ("Resets Jan 1, 8am (America/New_York)", Some(171 * HOUR)),
        ("Resets Dec 27", Some(38 * HOUR)),
        ("Resets on Monday at 10:00", Some(3 * DAY)),
        ("Resets Fri 9am", Some(7 * DAY - HOUR)),
        ("Resets tomorrow at 11am", Some(25 * HOUR)),
        ("Resets at 11am tomorrow", Some(25 * HOUR)),
        ("Try again at 11:00 on 28 Dec.", Some(3 * DAY + HOUR)),
        ("Resets 9am", Some(23 * HOUR)),
    ]);
}

#[test]
fn a_reset_that_is_past_too_far_or_impossible_is_ignored() {
    assert_waits(&[
        ("Resets 9:55am", None),
        ("Resets 10am", None),
        ("Resets 9:49am", Some(DAY - 660)),
        ("Resets Dec 24, 3pm", None),
        ("Resets Jan 3, 3pm", None),
        ("Resets Feb 30, 3pm", None),
        ("Resets at 25:61", None),
        ("Try again in 8 days", Some(8 * DAY)),
        ("Try again in 8 days 1 second", None),
        ("Try again in 99999999999999999999999 days", None),
        ("resets_at: 1798192000", None),
        ("resets_at: 1798196400000", Some(HOUR)),
    ]);
}

#[test]
fn a_time_without_a_zone_is_local_also_when_the_clocks_change() {
    let world = World::new();
    for (now, words, reset) in [
        ("2026-12-25T10:00:00Z", "6:00 PM", "2026-12-25T17:00:00Z"),
        ("2026-03-28T20:00:00Z", "2:30 AM", "2026-03-29T01:30:00Z"),
        ("2026-03-28T20:00:00Z", "9:00 AM", "2026-03-29T07:00:00Z"),
        ("2026-10-25T01:00:00Z", "2:30 AM", "2026-10-25T01:30:00Z"),
    ] {
        let mut command = world.foundation(&["classify", "--now", now]);
        let line = format!("You've hit your usage limit. Try again at {words}.");
        let answer = command.env("TZ", "Europe/Berlin").run_with(line).ok().json();
        assert_eq!(
            answer["reset_at"],
            chrono::DateTime::parse_from_rfc3339(reset).unwrap().timestamp(),
            "{now} {words}"
        );
    }
}

#[test]
fn a_reset_on_the_next_line_of_a_box_is_found() {
    let output =
        "╭───╮\n│ Usage limit reached for all models. │\n│ Access resets at 11:00 AM UTC. │\n╰───╯\n";
    assert_eq!(wait(&classify(&World::new(), &[], output)), Some(HOUR));
}

#[test]
fn a_delay_that_the_cli_has_already_waited_out_is_no_reset() {
    let answer = classify(&World::new(), &[], "API Error: 529 · Retrying in 8 seconds\nAPI Error: 529\n");
    assert_eq!((answer["class"].as_str(), wait(&answer)), (Some("overloaded"), None));
}
