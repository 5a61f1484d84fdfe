//! The dates, times and durations found on a board.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};

use crate::base::clock::Time;
use crate::base::waits;

/// A real date, written `YYYY-MM-DD`.
pub fn parse_date(text: &str) -> Option<NaiveDate> {
    text.parse::<NaiveDate>().ok().filter(|date| text.len() == 10 && date.to_string() == text)
}

/// A date with a time of day. Without a zone it is UTC.
pub(super) fn parse_instant(text: &str) -> Option<Time> {
    let text = text.trim().replacen(' ', "T", 1);
    let zoned = text.parse::<DateTime<chrono::FixedOffset>>().map(|time| time.to_utc());
    zoned.or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc())).ok()
}

/// Any time on a card. A bare date is its midnight in UTC.
pub fn parse_time(text: &str) -> Option<Time> {
    parse_instant(text).or_else(|| Some(parse_date(text)?.and_time(NaiveTime::MIN).and_utc()))
}

/// A duration as Go spells it, which is all that App::karr reads. A negative one is none.
pub fn parse_timeout(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 8] = [
        ("h", 3600.0),
        ("m", 60.0),
        ("s", 1.0),
        ("ms", 1e-3),
        ("us", 1e-6),
        ("µs", 1e-6),
        ("μs", 1e-6),
        ("ns", 1e-9),
    ];
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut seconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        seconds += number.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1;
        if after.is_empty() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        rest = after;
    }
}

/// Whether more than `timeout` has passed since `start`. A timeout of zero never passes.
pub(super) fn has_expired(start: Time, timeout: Duration, now: Time) -> bool {
    !timeout.is_zero() && waits::has_run_out(start, timeout, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_is_read() {
        let noon = parse_time("2026-02-03T12:00:00Z");
        assert!(noon.is_some());
        for text in ["2026-02-03T14:00:00+02:00", "2026-02-03T14:00:00.000+0200", "2026-02-03 12:00:00"] {
            assert_eq!(parse_time(text), noon, "{text}");
        }
        assert_eq!(parse_time("2026-02-03"), parse_time("2026-02-03T00:00:00Z"));
        assert_eq!(parse_instant("2026-02-03"), None);
        assert_eq!((parse_date("2026-02-30"), parse_date("2026-2-3")), (None, None));
    }

    #[test]
    fn timeouts_follow_go() {
        for (text, millis) in [("1h30m", 5_400_000), ("+1.5s", 1500), ("250ms", 250), ("0", 0), ("0s", 0)] {
            assert_eq!(parse_timeout(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "5", "1d", "-1h", "1h0", "h", "1h 30m"] {
            assert_eq!(parse_timeout(text), None, "{text}");
        }
    }
}
