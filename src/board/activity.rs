//! The activity log: JSON lines in refs of limited size, one run of them for each role and e-mail address.

use std::fmt::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::legacy::Encoding;
use super::names::LOGS;
use super::{Action, Actor, Board, Card, CardId};
use crate::base::{clock, yaml};
use crate::git::{RefUpdate, contend};

/// A segment is rewritten whole for each entry, so a new one starts beyond this many characters.
const SEGMENT_LENGTH: usize = 8192;

/// The fields are in the order of their names, as the format wants them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub action: String,
    pub agent: String,
    /// The card's status after the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub task_id: CardId,
    pub ts: String,
}

impl Entry {
    /// Perl writes a number as text, and text as a number, as it pleases.
    pub(super) fn parse(line: &str, encoding: Encoding) -> Option<Entry> {
        let object: Value = serde_json::from_str(line).ok()?;
        let field = |key: &str| {
            let value = object.get(key).filter(|value| !value.is_null())?;
            let mut text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            encoding.repair_text(&mut text);
            Some(text)
        };
        Some(Entry {
            action: field("action")?,
            agent: field("agent").unwrap_or_else(|| "unknown".to_owned()),
            detail: field("detail"),
            task_id: field("task_id")?.parse().ok()?,
            ts: field("ts").unwrap_or_default(),
        })
    }

    /// The card that this entry says was deleted.
    pub(super) fn deleted_card(&self) -> Option<CardId> {
        (self.action == Action::Delete.name()).then_some(self.task_id)
    }
}

/// Whose entries to read, as seen from a role and git's e-mail address.
#[derive(Clone, Copy)]
pub enum Whose<'a> {
    Everyone,
    Own(&'a str),
    Others(&'a str),
}

impl Board {
    /// Entries by time, oldest first. Lines that are no entries are skipped.
    pub fn activity(&self, whose: Whose) -> Result<Vec<Entry>> {
        let email = self.log_email();
        let is_wanted = |name: &String| match whose {
            Whose::Everyone => true,
            Whose::Own(role) => belongs_to(name, role, &email),
            Whose::Others(role) => !belongs_to(name, role, &email),
        };
        let segments: Vec<_> =
            self.repo.list_below(LOGS)?.into_iter().filter(|(name, _)| is_wanted(name)).collect();
        let encoding = self.encoding()?;
        let entries = self.repo.map_texts(&segments, |name, text| {
            let text = text.inspect_err(|error| tracing::warn!("{LOGS}{name} cannot be read: {error:#}"));
            text.unwrap_or_default()
                .lines()
                .filter_map(|line| Entry::parse(line, encoding))
                .collect::<Vec<_>>()
        })?;
        let mut entries = entries.concat();
        entries.sort_by(|a, b| a.ts.cmp(&b.ts));
        Ok(entries)
    }

    /// The card is written already, so a failure here is only a warning.
    pub(super) fn log(&self, actor: &Actor, action: Action, card: &Card) {
        self.tell_guard(action, card);
        let entry = self.entry(actor, action, card);
        if let Err(error) = self.append_entry(&actor.role, &entry) {
            tracing::warn!("card {} was changed, but the activity log was not: {error:#}", card.id);
        }
    }

    fn entry(&self, actor: &Actor, action: Action, card: &Card) -> Entry {
        let surviving = if action == Action::Delete { None } else { Some(card) };
        let agent = actor.claim.clone().or_else(|| surviving?.claimed_by.clone());
        Entry {
            action: action.name().to_owned(),
            agent: agent.or_else(|| self.repo.identity().name).unwrap_or_else(|| self.log_email()),
            detail: surviving.map(|card| card.status.clone()),
            task_id: card.id,
            ts: clock::utc_stamp(clock::now()),
        }
    }

    fn log_email(&self) -> String {
        self.repo.setting("user.email").unwrap_or_else(|| "unknown".to_owned())
    }

    fn append_entry(&self, role: &str, entry: &Entry) -> Result<()> {
        let line = escape_noncharacters(&serde_json::to_string(entry)?);
        let first = format!("{LOGS}{}/{}", escape(role), escape(&self.log_email()));
        let segment = |number: u32| if number == 0 { first.clone() } else { format!("{first}+{number:06}") };
        contend(&first, || {
            let segments = self.repo.list_below(&first)?.into_iter();
            let last =
                segments.filter_map(|(suffix, version)| Some((segment_number(&suffix)?, version))).max();
            let (name, expected, text) =
                match last.map(|(number, version)| (number, version, self.repo.text(version))) {
                    None => (segment(0), None, line.clone()),
                    Some((number, version, Ok(text))) if text.is_empty() => {
                        (segment(number), Some(version), line.clone())
                    }
                    Some((number, version, Ok(text)))
                        if text.chars().count() + line.chars().count() < SEGMENT_LENGTH =>
                    {
                        (segment(number), Some(version), format!("{text}\n{line}"))
                    }
                    Some((number, ..)) => (segment(number.saturating_add(1)), None, line.clone()),
                };
            let update = RefUpdate { name, expected, new: Some(self.repo.store(&text)?) };
            Ok(self.repo.apply(&update)?.then(|| self.remember(update, Some(line.clone()))))
        })
    }

    /// Takes one line out of a segment that has been written to since.
    pub(super) fn retract_entry(&self, segment: &str, line: &str) -> Result<()> {
        let without_line = |text: Option<&str>| {
            let mut lines: Vec<&str> = text?.lines().collect();
            lines.remove(lines.iter().rposition(|other| *other == line)?);
            Some(lines.join("\n"))
        };
        self.repo.update(segment, |text| Ok(without_line(text))).map(drop)
    }
}

/// Perl does not read a noncharacter unless it is escaped.
fn escape_noncharacters(json: &str) -> String {
    let mut escaped = String::new();
    for c in json.chars() {
        if yaml::is_noncharacter(c) {
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn segment_number(suffix: &str) -> Option<u32> {
    if suffix.is_empty() { Some(0) } else { suffix.strip_prefix('+')?.parse().ok() }
}

fn is_safe(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

/// One component of a ref name, from which the text could be read back.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, byte) in text.bytes().enumerate() {
        let (before, after) = (&text.as_bytes()[..at], &text.as_bytes()[at + 1..]);
        let is_bad_dot =
            byte == b'.' && (matches!(before, [] | [.., b'.']) || matches!(after, [] | [b'.', ..] | b"lock"));
        let _ = if is_safe(byte.into()) && !is_bad_dot {
            escaped.write_char(byte.into())
        } else {
            write!(escaped, "%{byte:02X}")
        };
    }
    escaped
}

/// Whether a segment, named below `log/`, is this identity's, also under the two names of older releases.
fn belongs_to(segment: &str, role: &str, email: &str) -> bool {
    let name = segment.split('+').next().unwrap_or(segment);
    let blunt = |text: &str| text.replace(|c| !is_safe(c), "_");
    name == format!("{}/{}", escape(role), escape(email))
        || name == format!("{}/{}", blunt(role), blunt(email))
        || (role == "user" && name == blunt(email))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_address_becomes_a_valid_ref_name() {
        for (text, escaped) in [
            ("jo+ci@x.org", "jo%2Bci%40x.org"),
            (".a..b.", "%2Ea%2E%2Eb%2E"),
            ("a.lock.lock", "a.lock%2Elock"),
            ("ö/ %", "%C3%B6%2F%20%25"),
        ] {
            assert_eq!(escape(text), escaped);
        }
    }

    #[test]
    fn older_log_names_are_still_ones_own() {
        for name in ["user/jo%40x.org+000002", "user/jo_x.org", "jo_x.org"] {
            assert!(belongs_to(name, "user", "jo@x.org") && !belongs_to(name, "agent", "jo@x.org"), "{name}");
        }
    }
}
