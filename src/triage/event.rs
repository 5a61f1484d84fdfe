//! One report of a failure, from what its sender wrote to what may be stored: masked, cut and fingerprinted.

use anyhow::{Context, Result, anyhow, bail};
use chrono::{DateTime, Local, NaiveDateTime};
use serde_json::{Value, json};

use super::family;
use crate::base::clock::{self, Time};
use crate::base::{secrets, text};

pub const LONGEST_MESSAGE: usize = 16 << 10;
/// How much of a message is searched for secrets before the final cut, which could otherwise halve one and
/// leave a part that no longer looks like a secret.
pub const READ_OF_A_MESSAGE: usize = 256 << 10;
const LONGEST_NAME: usize = 200;

/// A report as it was sent.
#[derive(Debug, Default)]
pub struct Report {
    pub owner: String,
    pub surface: String,
    pub message: String,
    pub run_id: Option<String>,
    pub started_at: Option<Time>,
    pub branch: Option<String>,
}

impl Report {
    /// One line of the JSON Lines form.
    pub fn to_json(&self) -> String {
        let Report { owner, surface, message, run_id, started_at, branch } = self;
        let started_at = started_at.map(|time| time.to_rfc3339());
        json!({"owner": owner, "surface": surface, "message": message, "run_id": run_id, "started_at": started_at, "branch": branch}).to_string()
    }

    /// Reads one line of the JSON Lines form.
    pub fn from_json(line: &str) -> Result<Report> {
        let value: Value = serde_json::from_str(line).map_err(|error| {
            anyhow!("it is not JSON (column {}); write one whole object a line", error.column())
        })?;
        let Value::Object(mut object) = value else {
            bail!("it is not a JSON object; write one object a line")
        };
        let mut field = |key: &str| match object.remove(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.trim().is_empty())),
            Some(Value::Number(number)) if key != "message" => Ok(Some(number.to_string())),
            Some(_) => Err(anyhow!("`{key}` is not a string")),
        };
        let message = field("message")?.context("`message` is missing or empty")?;
        let (owner, surface) = (field("owner")?, field("surface")?);
        if owner.is_some() && surface.is_none() {
            bail!("`surface` is missing or empty; name the job or service that failed");
        }
        Ok(Report {
            owner: owner.unwrap_or_default(),
            surface: surface.unwrap_or_default(),
            message,
            run_id: field("run_id")?,
            started_at: field("started_at")?
                .map(|time| parse_time(&time))
                .transpose()
                .context("`started_at`")?,
            branch: field("branch")?,
        })
    }
}

/// Reads RFC 3339, the same without a zone as local time, or an epoch in seconds or milliseconds.
pub fn parse_time(text: &str) -> Result<Time> {
    let text = text.trim();
    let local =
        || text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok()?.and_local_timezone(Local).earliest();
    let time = match text.parse::<f64>() {
        // No run started before 2001, so a smaller number is a date without its dashes.
        Ok(seconds @ 1e9..1e10) => clock::from_epoch(seconds),
        Ok(milliseconds @ 1e12..1e13) => clock::from_epoch(milliseconds / 1000.0),
        _ => text.parse::<Time>().ok().or_else(|| local().as_ref().map(DateTime::to_utc)),
    };
    time.with_context(|| {
        format!(
            "{:?} is not a time; write one like 2026-02-03T08:15:00Z, or epoch seconds",
            text::head(text, 40)
        )
    })
}

/// A report that is safe to store.
#[derive(Debug)]
pub struct Event {
    pub report: Report,
    pub family: String,
    pub fingerprint: String,
}

impl From<Report> for Event {
    fn from(report: Report) -> Event {
        let name = |name: &str| text::one_line(&storable(name, LONGEST_NAME));
        let (owner, surface) = (name(&report.owner), name(&report.surface));
        let message = storable(&report.message, LONGEST_MESSAGE);
        let family = family::of(&message);
        let fingerprint = family::fingerprint(&owner, &surface, &family);
        Event { report: Report { owner, surface, message, ..report }, family, fingerprint }
    }
}

/// The text without secrets, in at most `limit` bytes.
pub fn storable(text: &str, limit: usize) -> String {
    excerpt(&secrets::mask(&excerpt(text.trim(), READ_OF_A_MESSAGE)), limit)
}

/// A long text loses its middle, since some programs put the error first and others last.
pub fn excerpt(text: &str, limit: usize) -> String {
    const CUT: &str = " […] ";
    if text.len() <= limit {
        return text.to_owned();
    }
    let share = (limit - CUT.len()) / 2;
    [text::head(text, share), CUT, text::tail(text, share)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_programs_print_them() {
        for text in [
            "2026-02-03T08:15:00Z",
            "2026-02-03 09:15:00+01:00",
            "2026-02-03 03:15:00 -0500",
            "2026-02-03 08:15:00 UTC",
            "1770106500",
            "1770106500000",
        ] {
            assert_eq!(clock::utc_stamp(parse_time(text).unwrap()), "2026-02-03T08:15:00Z", "{text}");
        }
        for text in ["yesterday", "03/02/2026", "20260203", "20260203081500", "NaN"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_cut_never_leaves_half_a_secret() {
        for padding in 0..120 {
            let text = format!("{} ftp://app:hunter2hunter2@db {}", "ä".repeat(padding), "z".repeat(300));
            let stored = storable(&text, 200);
            assert!(stored.len() <= 200 && !stored.contains("hu"), "{stored}");
        }
    }
}
