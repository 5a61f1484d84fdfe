//! `.karr.state`: what a board remembers between ticks, in Perl's format. Keys that we do not know survive,
//! a corrupt file or value reads as absent, and the file is only ever replaced whole.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use chrono::{Local, NaiveDateTime};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::provider_errors::ProviderErrors;
use super::{Checkout, Outcome};
use crate::base::clock::{self, Time};
use crate::base::lock::Lock;
use crate::base::waits::{Wait, WaitEnd};
use crate::base::{files, waits};
use crate::board::CardId;
use crate::classify::Class;
use crate::config::BoardSettings;
use crate::git::Commit;

pub(super) const LONGEST_REST: Duration = Duration::from_secs(64 * 60);

/// Declares the keys, each optional and read by [`lenient`].
macro_rules! state {
    ($($(#[$doc:meta])* $key:ident: $type:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct BoardState {
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "lenient", skip_serializing_if = "Option::is_none")]
                pub $key: Option<$type>,
            )*
            #[serde(default, deserialize_with = "per_card")]
            pub attempts: BTreeMap<CardId, u32>,
            #[serde(default, deserialize_with = "per_card", skip_serializing_if = "BTreeMap::is_empty")]
            pub card_runs: BTreeMap<CardId, CardRuns>,
            #[serde(default, deserialize_with = "per_card", skip_serializing_if = "BTreeMap::is_empty")]
            pub setup_failures: BTreeMap<CardId, SetupFailures>,
            #[serde(default, deserialize_with = "per_card", skip_serializing_if = "BTreeMap::is_empty")]
            pub provider_errors: BTreeMap<CardId, ProviderErrors>,
            #[serde(default, deserialize_with = "per_card", skip_serializing_if = "BTreeMap::is_empty")]
            pub budget_ends: BTreeMap<CardId, Streak>,
            #[serde(default, deserialize_with = "per_card", skip_serializing_if = "BTreeMap::is_empty")]
            pub quick_exits: BTreeMap<CardId, Streak>,
            #[serde(flatten)]
            unknown: Map<String, Value>,
        }
    };
}

state! {
    /// The board's fingerprint after the last pass.
    hash: String,
    last_run: String,
    /// `last_run` in epoch milliseconds, which orders the boards.
    last_run_ms: i64,
    last_exit: i32,
    last_outcome: Outcome,
    last_error: String,
    last_error_class: Class,
    last_result: Value,
    cooldown_level: u32,
    /// Epoch seconds. Perl may have written a fraction.
    cooldown_until: serde_json::Number,
    /// What began the cooldown, for people, and what its end stands for.
    cooldown_cause: String,
    cooldown_end: WaitEnd,
    rest_level: u32,
    rest_until: i64,
    /// The cards that the board rests on; any change ends the rest.
    rest_cards: String,
    on_drained_hash: String,
    on_drained_rounds: u32,
    /// The fingerprint at which the log was last told that the hook has had too many rounds.
    on_drained_suppressed: String,
    last_on_drained: Value,
    red_base: RedBase,
}

/// A commit of the base that fails the board's checks by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RedBase {
    pub commit: Commit,
    /// Tells whether the owner has changed the checks or their sandbox since.
    pub checks: String,
    /// What failed, in one line.
    pub failure: String,
}

/// How often in a row a card's directory could not be made ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetupFailures {
    pub count: u32,
    /// Until then the card is passed over.
    pub until: Time,
    pub error: String,
    /// A digest of `setup` and its sandbox. Editing either ends the wait.
    pub setup: String,
}

/// The runs that a card has had since it last got further.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CardRuns {
    pub runs: u32,
    /// The latest status that it has held.
    pub furthest: String,
    /// Its commit after the last of them, to notice when someone else has moved it since.
    pub version: String,
}

/// The runs of a card that have ended in the same way in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub(super) count: u32,
    pub(super) last: Time,
}

impl BoardState {
    pub fn read(checkout: &Checkout) -> Result<BoardState> {
        let bytes = files::read_own(&path(checkout))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    /// Changes the stored state. Cards of one board may be worked side by side, hence the lock.
    pub fn update<T>(checkout: &Checkout, change: impl FnOnce(&mut BoardState) -> T) -> Result<T> {
        files::make_dir(&checkout.private)?;
        let _lock = Lock::wait(&checkout.private.join("state.lock"))?;
        let before = BoardState::read(checkout)?;
        let mut state = before.clone();
        let result = change(&mut state);
        if state != before {
            // Through a `Value`, which sorts the keys.
            files::replace(&path(checkout), serde_json::to_value(&state)?.to_string())?;
        }
        Ok(result)
    }

    pub fn cooling_until(&self, settings: &BoardSettings, now: Time) -> Option<Time> {
        let until = clock::from_epoch(self.cooldown_until.as_ref()?.as_f64()?)?;
        waits::is_pending(until, settings.cooldown_max.max(waits::FURTHEST_RESET), now).then_some(until)
    }

    pub fn cooldown(&self, settings: &BoardSettings, now: Time) -> Option<Wait> {
        let cause = self.cooldown_cause.as_ref().or(self.last_error.as_ref());
        Some(Wait {
            until: self.cooling_until(settings, now)?,
            cause: cause.map_or("an error", String::as_str).to_owned(),
            end: self.cooldown_end.unwrap_or_default(),
        })
    }

    pub fn resting_until(&self, now: Time) -> Option<Time> {
        let until = Time::from_timestamp(self.rest_until?, 0)?;
        waits::is_pending(until, LONGEST_REST, now).then_some(until)
    }

    /// When an agent last ran here.
    pub fn last_run_at(&self, now: Time) -> Option<Time> {
        let by_perl = || {
            let local: NaiveDateTime = self.last_run.as_ref()?.parse().ok()?;
            Some(local.and_local_timezone(Local).earliest()?.to_utc())
        };
        let stated = [self.last_run_ms.and_then(Time::from_timestamp_millis), by_perl()];
        stated.into_iter().flatten().filter(|time| !waits::is_misdated(*time, now)).max()
    }
}

fn path(checkout: &Checkout) -> PathBuf {
    checkout.path.join(".karr.state")
}

/// A value of the right type, also if Perl wrote it as a string.
fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok().or_else(|| serde_json::from_str(value.as_str()?).ok())
}

fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(typed(&Value::deserialize(deserializer)?))
}

fn per_card<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<BTreeMap<CardId, T>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    Ok(value
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(id, value)| Some((id.parse().ok()?, typed(value)?)))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perls_strings_and_fractions_are_read_and_unknown_keys_kept() {
        let text = r#"{"attempts":{"3":"1"},"cooldown_level":"2","cooldown_until":"100.5","last_exit":[],"x":{"y":1}}"#;
        let state: BoardState = serde_json::from_str(text).unwrap();
        assert_eq!(
            state.cooling_until(&BoardSettings::default(), Time::UNIX_EPOCH).unwrap().timestamp_millis(),
            100_500
        );
        let written = r#"{"attempts":{"3":1},"cooldown_level":2,"cooldown_until":100.5,"x":{"y":1}}"#;
        assert_eq!(serde_json::to_value(&state).unwrap().to_string(), written);
    }
}
