//! Mends what early releases of App::karr left behind: text encoded twice, and cards that seem to have
//! started before they were created.

use anyhow::Result;
use serde_json::Value;

use super::legacy::Encoding;
use super::names::{BOARD, ENCODING, Kind};
use super::{Board, BoardConfig, Card, parse_date, parse_time};
use crate::git::contend;

/// Full ref names, by what is wrong with them.
#[derive(Default)]
pub struct Repairs {
    pub encoded_twice: Vec<String>,
    pub started_early: Vec<String>,
    pub unreadable: Vec<String>,
    /// Whether the board lacks the marker that says its text is encoded once.
    pub is_legacy: bool,
}

impl Repairs {
    /// Whether a repair would change nothing. It cannot mend what is unreadable.
    pub fn is_empty(&self) -> bool {
        self.encoded_twice.is_empty() && self.started_early.is_empty() && !self.is_legacy
    }
}

#[derive(Default)]
struct Mended {
    text: String,
    encoded_twice: bool,
    started_early: bool,
}

impl Board {
    /// Finds what needs repair, and with `apply` repairs it. `updated` stays as it is.
    pub fn repair(&self, apply: bool) -> Result<Repairs> {
        let encoding = self.encoding()?;
        let mut repairs = Repairs { is_legacy: encoding == Encoding::MaybeDouble, ..Repairs::default() };
        for name in self.repo.list(BOARD.prefix)?.into_keys() {
            let mended = contend(&name, || {
                let Some(version) = self.repo.target(&name)? else {
                    return Ok(Some(Some(Mended::default())));
                };
                let Ok(mended) =
                    self.repo.text(version).and_then(|text| mend(Kind::of(&name), &text, encoding))
                else {
                    return Ok(Some(None));
                };
                let must_write = apply && (mended.encoded_twice || mended.started_early);
                Ok((!must_write || self.replace(&name, Some(version), Some(&mended.text))?)
                    .then_some(Some(mended)))
            })?;
            match mended {
                None => repairs.unreadable.push(name),
                Some(mended) => {
                    repairs.encoded_twice.extend(mended.encoded_twice.then(|| name.clone()));
                    repairs.started_early.extend(mended.started_early.then_some(name));
                }
            }
        }
        // The marker vouches for every ref, so it comes last and waits for the unreadable ones.
        if apply && repairs.is_legacy && repairs.unreadable.is_empty() {
            self.overwrite(ENCODING, Some(self.repo.store(Encoding::MARKER)?))?;
        }
        Ok(repairs)
    }
}

fn mend(kind: Kind, text: &str, encoding: Encoding) -> Result<Mended> {
    Ok(match kind {
        Kind::Card(_) if !text.is_empty() => {
            let mut card = Card::parse(text, encoding)?;
            let encoded_twice = card != Card::parse(text, Encoding::Single)?;
            let is_early = |started: &str| {
                parse_date(started).is_some() && parse_time(started) < parse_time(&card.created)
            };
            let started_early = card.started.as_deref().is_some_and(is_early);
            if started_early {
                card.started = Some(card.created.clone());
            }
            Mended { text: card.to_text()?, encoded_twice, started_early }
        }
        Kind::Config => {
            let config = BoardConfig::parse(text, encoding)?;
            let encoded_twice = config != BoardConfig::parse(text, Encoding::Single)?;
            Mended { text: config.to_text()?, encoded_twice, started_early: false }
        }
        Kind::Log => {
            let mended = mend_segment(text, encoding);
            Mended { encoded_twice: !text.lines().eq(mended.lines()), text: mended, started_early: false }
        }
        _ => Mended::default(),
    })
}

/// An activity segment with its text encoded once.
pub(super) fn mend_segment(text: &str, encoding: Encoding) -> String {
    let lines = text.lines().map(|line| mend_entry(line, encoding).unwrap_or_else(|| line.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}

/// `None` if the line is sound, or is no entry.
fn mend_entry(line: &str, encoding: Encoding) -> Option<String> {
    let entry: serde_json::Map<String, Value> = serde_json::from_str(line).ok()?;
    let mut mended = entry.clone();
    for value in mended.values_mut() {
        if let Value::String(text) = value {
            encoding.repair_text(text);
        }
    }
    (mended != entry).then(|| Value::Object(mended).to_string())
}
