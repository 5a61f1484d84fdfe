//! The log of one `chain` call: JSON lines in refs, so every machine can read what another did. A log that
//! cannot be written warns and stops no step.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::store::{self, Hub, LOGS};
use crate::base::clock::{self, DAY, Time};

/// In characters. An append rewrites its segment, so segments stay small.
const SEGMENT: usize = 8192;
const KEPT_DAYS: u32 = 14;
const KEPT_RUNS: usize = 500;

pub(super) struct RunLog<'a> {
    hub: &'a Hub,
    pub run: String,
    segment: u32,
}

impl<'a> RunLog<'a> {
    /// Makes room for a new run by deleting the old ones.
    pub fn begin(hub: &'a Hub, now: Time) -> RunLog<'a> {
        if let Err(error) = prune(hub, now) {
            hub.warn_once(format!("cannot delete old run logs: {error:#}"));
        }
        RunLog {
            hub,
            run: format!("{}{}", now.format("%Y-%m-%d-%H%M%S"), store::random_suffix()),
            segment: 0,
        }
    }

    /// Appends an object, less its null values.
    pub fn append(&mut self, event: &str, mut entry: Value) {
        entry["event"] = event.into();
        entry["ts"] = clock::utc_stamp(clock::now()).into();
        if let Some(entry) = entry.as_object_mut() {
            entry.retain(|_, value| !value.is_null());
        }
        if let Err(error) = self.write(&entry.to_string()) {
            self.hub.warn_once(format!("cannot write the run log {}: {error:#}", self.run));
        }
    }

    fn write(&mut self, line: &str) -> Result<()> {
        let extend = |lines: Option<&str>| match lines {
            None | Some("") => Ok(Some(line.to_owned())),
            Some(lines) => {
                Ok(Some(format!("{lines}\n{line}")).filter(|text| text.chars().count() <= SEGMENT))
            }
        };
        while self.hub.repo.update(&self.segment_name(), extend)?.is_none() {
            self.segment += 1;
        }
        Ok(())
    }

    fn segment_name(&self) -> String {
        match self.segment {
            0 => format!("{LOGS}{}", self.run),
            number => format!("{LOGS}{}+{number:06}", self.run),
        }
    }
}

fn prune(hub: &Hub, now: Time) -> Result<()> {
    let segments = hub.repo.list_below(LOGS)?;
    for name in expired(segments.keys().map(String::as_str).collect(), now) {
        hub.repo.delete(&format!("{LOGS}{name}"))?;
    }
    Ok(())
}

/// The segments of runs that are too old, or not among the newest.
fn expired(mut segments: Vec<&str>, now: Time) -> Vec<&str> {
    let oldest_day = (now - DAY * KEPT_DAYS).format("%Y-%m-%d").to_string();
    let runs: BTreeSet<&str> = segments.iter().filter_map(|name| run_of(name)).collect();
    let oldest_kept = runs.into_iter().nth_back(KEPT_RUNS - 1).unwrap_or_default().max(&oldest_day);
    segments.retain(|name| run_of(name).is_some_and(|run| run < oldest_kept));
    segments
}

/// `None` for a ref that is no run's segment.
fn run_of(segment: &str) -> Option<&str> {
    let (run, number) = segment.split_once('+').unwrap_or((segment, "0"));
    let (date, rest) = run.split_at_checked(10)?;
    let is_word =
        |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    let is_run = crate::board::parse_date(date).is_some() && is_word(rest.strip_prefix('-')?);
    (is_run && number.parse::<u32>().is_ok()).then_some(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_expire_by_day_and_by_number_with_all_their_segments() {
        let now = "2031-04-15T23:00:00Z".parse().unwrap();
        let names =
            vec!["2031-03-31-235959aa", "2031-03-31-235959aa+000001", "2031-04-01-000000aa", "1999-notes"];
        assert_eq!(expired(names.clone(), now), names[..2]);

        let many: Vec<String> = (0..502).map(|n| format!("2031-04-14-{n:06}aa")).collect();
        assert_eq!(expired(many.iter().map(String::as_str).collect(), now), many[..2]);
    }
}
