//! When a limit lifts, read from its message: an epoch, a duration, or a clock time with or without
//! date and zone.

use chrono::{
    DateTime, Datelike, Days, FixedOffset, Local, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta,
    TimeZone, Utc, Weekday,
};
use chrono_tz::Tz;

use super::line;
use super::pattern::{Groups, Pattern};
use crate::base::clock::{self, Time};
use crate::base::waits::FURTHEST_RESET;

/// A clock time that passed this recently means today, so the limit is about to lift. Waiting for
/// the same time tomorrow would lose a day.
const JUST_PASSED: TimeDelta = TimeDelta::minutes(10);

static EPOCH: Pattern =
    Pattern::new(r#"(?: \| | resets?(?:[\s_-]?at)? [\\"':=\s]+ ) (?<seconds>\d{10}) (?:\d{3})? \b"#);

static DURATION: Pattern = Pattern::new(
    r#"(?: \b(?: again | retry | retrying | resets? | resetting | wait(?:ing)? | available | back | renews?
               | refresh(?:es)? | lifts? | resumes? ) :?\s
             (?: (?:in|after|for|about|approximately|around|at\sleast|another):?\s | ~ )*
         | (?: retry | reset ) [\s_-]? (?:delay|after) [\\"':=\s]+ )
         (?<parts> (?: (?: \d+(?:\.\d+)?\s? | an?\s | one\s )
                         (?: weeks? | days? | hours? | hrs? | minutes? | mins? | milliseconds? | seconds?
                           | secs? | ms | [dhms] ) (?:\(s\))? (?: ,?\s(?:and\s)? )? )+ ) (?: [^a-z] | \b )"#,
);

static DURATION_PART: Pattern =
    Pattern::new(r"(?: (?<count>\d+(?:\.\d+)?)\s? | \b(?:an?|one)\s ) (?<unit>[a-z]+)");

/// Headers and JSON fields whose unit is in their name, or is seconds by convention.
static COUNT: Pattern = Pattern::new(
    r#"(?: retry[_-]?after(?:_seconds)? | resets?_(?:in|after)_seconds ) (?<ms>[_-]?ms)? [\\"':=\s]+
         (?<count>\d+(?:\.\d+)?) (?: $ | [^\d:-] )"#,
);

static CLOCK: Pattern = Pattern::new(
    r#"\b(?: resets?(?:_?at|[\s_]?time(?:stamp)?)? | resetting | again | retry(?:-after)? | until
           | available | renews? | refresh(?:es)? | resumes? | access | lifts? ) [\\"':=\s]+
         (?: (?:at|on|after|by|around|next)\s )*
         (?: (?<relative>today|tomorrow) ,?\s?
           | (?<weekday>mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day|s|rs?)?\b ,?\s? )?
         (?: (?<iso>\d{4}[-/]\d\d[-/]\d\d) T? | (?<us>\d\d?/\d\d?/\d{4})
           | (?: (?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?\s
                   (?<day>\d\d?)(?:st|nd|rd|th)?\b
               | (?<day_first>\d\d?)(?:st|nd|rd|th)?\s
                   (?<month_last>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* )
               (?: ,?\s (?<year>\d{4})\b )? )? ,?\s? (?:at\s)?
         (?: (?<named>midnight|noon)
           | (?<hour>\d\d?) (?: :(?<minute>\d\d) (?: :(?<second>\d\d) (?:\.\d+)? )? )? \s?
               (?: (?<half>[ap])\.?m\b\.? )? )? \s? \(?
         (?: (?<place>[a-z]+(?:/[\w+-]+)+) | (?:utc|gmt)? (?<sign>[+-]) (?<hours>\d\d?) :? (?<minutes>\d\d)?
           | (?<zone>[a-z]{1,4}|pacific|mountain|eastern|tomorrow)\b )?
         (?: \s(?:on\s)? (?: (?<relative_last>tomorrow)
                           | (?<day_after>\d\d?)\s
                               (?<month_after>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) ) )?"#,
);

/// The reset that `message` states, if it is believable. A time without a zone is local.
pub fn reset_in(message: &str, now: Time) -> Option<Time> {
    let text = line::plain(message);
    let epochs = EPOCH.all(&text).filter_map(|found| DateTime::from_timestamp(found.number("seconds")?, 0));
    let clocks = CLOCK.all(&text).filter_map(|found| clock_time(&found, now));
    let durations = DURATION.all(&text).filter_map(|found| after(now, seconds_in(found.text("parts")?)?));
    let counts = COUNT.all(&text).filter_map(|found| {
        let per_second = if found.text("ms").is_some() { 1000.0 } else { 1.0 };
        after(now, found.number::<f64>("count")? / per_second)
    });
    epochs.chain(clocks).chain(durations).chain(counts).find(|&reset| is_believable(reset, now))
}

pub fn is_believable(reset: Time, now: Time) -> bool {
    now < reset && clock::between(now, reset) <= FURTHEST_RESET
}

fn after(now: Time, seconds: f64) -> Option<Time> {
    now.checked_add_signed(TimeDelta::try_seconds(seconds.ceil() as i64)?)
}

fn seconds_in(parts: &str) -> Option<f64> {
    let seconds = |part: Groups| {
        let unit = match part.text("unit")?.to_ascii_lowercase().as_bytes() {
            b"ms" | [b'm', b'i', b'l', ..] => 0.001,
            [b's', ..] => 1.0,
            [b'm', ..] => 60.0,
            [b'h', ..] => 3600.0,
            [b'd', ..] => 86_400.0,
            [b'w', ..] => 604_800.0,
            _ => return None,
        };
        Some(part.number("count").unwrap_or(1.0) * unit)
    };
    DURATION_PART.all(parts).map(seconds).sum()
}

fn clock_time(found: &Groups, now: Time) -> Option<Time> {
    if let Some(place) = found.text("place") {
        return instant(found, &place.parse::<Tz>().ok()?, now);
    }
    if let Some(hours) = found.number::<i32>("hours") {
        let east = hours * 3600 + found.number("minutes").unwrap_or(0) * 60;
        let offset = FixedOffset::east_opt(if found.text("sign") == Some("-") { -east } else { east })?;
        return instant(found, &offset, now);
    }
    match found.text("zone").and_then(abbreviated_zone) {
        Some(zone) => instant(found, &zone, now),
        None => instant(found, &Local, now),
    }
}

/// A name for standard or summer time is a fixed offset, whatever the season; `PT` is a place.
/// The `Etc` zones count westwards.
fn abbreviated_zone(name: &str) -> Option<Tz> {
    Some(match name.to_ascii_uppercase().as_str() {
        "Z" | "UTC" | "GMT" => Tz::UTC,
        "PT" | "PACIFIC" => Tz::America__Los_Angeles,
        "MT" | "MOUNTAIN" => Tz::America__Denver,
        "CT" => Tz::America__Chicago,
        "ET" | "EASTERN" => Tz::America__New_York,
        "PST" => Tz::Etc__GMTPlus8,
        "PDT" | "MST" => Tz::Etc__GMTPlus7,
        "MDT" | "CST" => Tz::Etc__GMTPlus6,
        "CDT" | "EST" => Tz::Etc__GMTPlus5,
        "EDT" => Tz::Etc__GMTPlus4,
        "BRT" => Tz::Etc__GMTPlus3,
        "BST" | "CET" => Tz::Etc__GMTMinus1,
        "CEST" | "EET" => Tz::Etc__GMTMinus2,
        "EEST" | "MSK" => Tz::Etc__GMTMinus3,
        "IST" => Tz::Asia__Kolkata,
        "SGT" | "HKT" => Tz::Etc__GMTMinus8,
        "JST" | "KST" => Tz::Etc__GMTMinus9,
        "AEST" => Tz::Etc__GMTMinus10,
        "AEDT" => Tz::Etc__GMTMinus11,
        "NZST" => Tz::Etc__GMTMinus12,
        "NZDT" => Tz::Etc__GMTMinus13,
        _ => return None,
    })
}

/// The first instant that fits what was written and is not long past.
fn instant<Z: TimeZone>(found: &Groups, zone: &Z, now: Time) -> Option<Time> {
    let today = now.with_timezone(zone).date_naive();
    let (days, time) = match (stated_days(found, today), time_of_day(found)) {
        (Some(days), time) => (days, time.unwrap_or(NaiveTime::MIN)),
        (None, time) => (today.pred_opt()?.iter_days().take(3).collect(), time?),
    };
    let mut instants = days.into_iter().flat_map(|day| in_zone(day.and_time(time), zone));
    instants.find(|&instant| now - instant < JUST_PASSED)
}

/// The night the clocks go back has some times twice, and the night they go forward skips some.
fn in_zone<Z: TimeZone>(time: NaiveDateTime, zone: &Z) -> Vec<Time> {
    let mut mapped = zone.from_local_datetime(&time);
    if mapped.clone().earliest().is_none() {
        mapped = zone.from_local_datetime(&(time + TimeDelta::hours(1)));
    }
    let both = [mapped.clone().earliest(), mapped.latest()];
    let mut instants: Vec<Time> = both.into_iter().flatten().map(|time| time.with_timezone(&Utc)).collect();
    instants.sort();
    instants
}

/// The days that the date can mean, earliest first: none for a date that does not exist.
fn stated_days(found: &Groups, today: NaiveDate) -> Option<Vec<NaiveDate>> {
    let first_of = |names: &[&str]| names.iter().find_map(|name| found.text(name));
    if let Some(date) = first_of(&["iso", "us"]) {
        let formats = ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d"].iter();
        return Some(
            formats.filter_map(|format| NaiveDate::parse_from_str(date, format).ok()).take(1).collect(),
        );
    }
    if let Some(month) = first_of(&["month", "month_last", "month_after"]) {
        let month = month.parse::<Month>().ok()?.number_from_month();
        let day = first_of(&["day", "day_first", "day_after"])?.parse().ok()?;
        let years = found.number("year").map_or(today.year()..=today.year() + 1, |year| year..=year);
        return Some(years.filter_map(|year| NaiveDate::from_ymd_opt(year, month, day)).collect());
    }
    if let Some(weekday) = found.number::<Weekday>("weekday") {
        return Some(today.iter_days().take(8).filter(|day| day.weekday() == weekday).collect());
    }
    // In "3pm tomorrow" the word stands where a zone would.
    let is = |word: &str| {
        ["relative", "relative_last", "zone"]
            .iter()
            .filter_map(|name| found.text(name))
            .any(|text| text.eq_ignore_ascii_case(word))
    };
    match (is("tomorrow") && time_of_day(found).is_some(), is("today") && time_of_day(found).is_some()) {
        (true, _) => Some(vec![today.checked_add_days(Days::new(1))?]),
        (_, true) => Some(vec![today]),
        _ => None,
    }
}

fn time_of_day(found: &Groups) -> Option<NaiveTime> {
    if let Some(name) = found.text("named") {
        return NaiveTime::from_hms_opt(if name.eq_ignore_ascii_case("noon") { 12 } else { 0 }, 0, 0);
    }
    let (hour, minute) = (found.number::<u32>("hour")?, found.number("minute"));
    let hour = match found.text("half") {
        Some("a" | "A") if hour <= 12 => hour % 12,
        Some("p" | "P") if hour <= 12 => hour % 12 + 12,
        // A bare number is a count of something, not an hour.
        _ => minute.and(Some(hour))?,
    };
    NaiveTime::from_hms_opt(hour, minute.unwrap_or(0), found.number("second").unwrap_or(0))
}
