//! The keys of a board's config that a person may set, and what each of them takes.

use anyhow::{Result, anyhow};

use super::known::did_you_mean;
use super::times::parse_timeout;
use super::{BadValue, BoardConfig};
use crate::base::clock;
use crate::base::yaml::Node;

const WRITABLE: [&str; 9] = [
    "board.name",
    "board.description",
    "defaults.status",
    "defaults.priority",
    "defaults.class",
    "claim_timeout",
    "lock_timeout",
    "foundation.enabled",
    "foundation.reason",
];

pub fn check_writable(key: &str) -> Result<()> {
    if WRITABLE.contains(&key) {
        Ok(())
    } else {
        Err(unknown_key("cannot set the config key", key, WRITABLE))
    }
}

/// Fails for a key without a value, unless it could be given one. `present` are the keys that have one.
pub fn check_unset<'a>(key: &str, present: impl IntoIterator<Item = &'a str>) -> Result<()> {
    if WRITABLE.contains(&key) { Ok(()) } else { Err(unknown_key("unknown config key", key, present)) }
}

fn unknown_key<'a>(complaint: &str, key: &str, known: impl IntoIterator<Item = &'a str>) -> anyhow::Error {
    let guess = did_you_mean(key, known);
    anyhow!(
        "{complaint} {key:?}{guess}. The keys that can be set are {}.\nkarr config show",
        WRITABLE.join(", ")
    )
}

impl BoardConfig {
    /// This config with a key that has passed [`check_writable`] set to what a person has typed.
    pub fn with_setting(&self, key: &str, text: &str) -> Result<BoardConfig> {
        let as_typed = |()| Node::from(text);
        let value = match key {
            "defaults.status" => self.check_statuses([text]).map(as_typed),
            "defaults.priority" => self.check_priorities([text]).map(as_typed),
            "defaults.class" => self.check_classes([text]).map(as_typed),
            "claim_timeout" | "lock_timeout" => timeout(text),
            "foundation.enabled" => match Node::from(text).as_bool() {
                Some(is_on) => Ok(Node::number(u8::from(is_on))),
                None => Err(BadValue(format!("{text:?} is neither true nor false"))),
            },
            _ => Ok(text.into()),
        };
        self.with(key, Some(value?))
    }

    /// This config with karr-foundation told to leave the board alone.
    pub fn disable(&self, reason: Option<&str>) -> Result<BoardConfig> {
        self.with("foundation.enabled", Some(Node::number(0)))?
            .with("foundation.reason", reason.map(Node::from))
    }

    pub fn enable(&self) -> Result<BoardConfig> {
        self.with("foundation.enabled", Some(Node::number(1)))?.with("foundation.reason", None)
    }
}

/// The duration in a spelling that App::karr reads too, which has no days and no bare numbers.
fn timeout(text: &str) -> Result<Node, BadValue> {
    if parse_timeout(text).is_some() {
        return Ok(text.into());
    }
    let millis = clock::parse_seconds(text).map_err(|error| BadValue(error.to_string()))?.as_millis();
    let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| millis % size == 0).unwrap_or((1, "ms"));
    Ok(format!("{}{unit}", millis / size).into())
}
