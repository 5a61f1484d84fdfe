//! The part of the day in which agents may start.

use std::fmt;

use anyhow::{Context, Result};
use chrono::{DateTime, NaiveTime, TimeDelta, TimeZone, Timelike};

use super::value;
use crate::base::yaml::Node;

/// From `opens` up to `closes`, across midnight if need be. Equal times mean the whole day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours {
    opens: NaiveTime,
    closes: NaiveTime,
}

impl Hours {
    pub(super) fn read(node: &Node) -> Result<Option<Hours>> {
        let parse = |text: String| {
            let (opens, closes) = text.split_once(['-', '–'])?;
            Some(Hours { opens: time_of_day(opens)?, closes: time_of_day(closes)? })
        };
        let complaint =
            || format!("{} is not a range of times; write one like 22:00-07:00", value::shown(node));
        value::hook(node)?.map(|text| parse(text).with_context(complaint)).transpose()
    }

    /// When the hours next begin, or `None` while they last.
    pub fn closed_until<Zone: TimeZone>(&self, now: DateTime<Zone>) -> Option<DateTime<Zone>> {
        if self.include(now.time()) {
            return None;
        }
        // Walking the minutes gives the right instant also on the nights when the clocks change.
        let this_minute = now.clone() - TimeDelta::seconds(now.second().into());
        let later = (1..=2 * 24 * 60).map(|minutes| this_minute.clone() + TimeDelta::minutes(minutes));
        later.into_iter().find(|time| self.include(time.time()))
    }

    fn include(&self, time: NaiveTime) -> bool {
        if self.opens < self.closes {
            (self.opens..self.closes).contains(&time)
        } else {
            time >= self.opens || time < self.closes
        }
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{}", self.opens.format("%H:%M"), self.closes.format("%H:%M"))
    }
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    let (hour, minute) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
    match (hour.parse().ok()?, minute.parse().ok()?) {
        (24, 0) => Some(NaiveTime::MIN),
        (hour, minute) => NaiveTime::from_hms_opt(hour, minute, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opens_after(hours: &str, now: &str) -> Option<String> {
        let now = DateTime::parse_from_rfc3339(now).unwrap().with_timezone(&chrono_tz::Europe::Berlin);
        Hours::read(&hours.into()).unwrap().unwrap().closed_until(now).map(|time| time.to_rfc3339())
    }

    #[test]
    fn night_hours_span_midnight() {
        assert_eq!(opens_after("22:00-07:00", "2026-01-05T23:30:00+01:00"), None);
        assert_eq!(opens_after("22 – 7", "2026-01-05T06:59:59+01:00"), None);
        assert_eq!(
            opens_after("22:00-07:00", "2026-01-05T07:00:10+01:00").unwrap(),
            "2026-01-05T22:00:00+01:00"
        );
    }

    #[test]
    fn hours_that_begin_in_a_skipped_hour_open_when_it_ends() {
        assert_eq!(
            opens_after("02:30-05:00", "2026-03-29T01:00:00+01:00").unwrap(),
            "2026-03-29T03:00:00+02:00"
        );
    }
}
