//! The `triage:` section.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::Surroundings;
use super::value::{Hook, Seconds, Text, Texts, or};
use crate::base::clock::HOUR;

/// Marks the card of a triage issue.
pub const TRIAGE_TAG: &str = "triage";

#[derive(Clone, Debug)]
pub struct TriageSettings {
    /// The board that gets each owner's cards.
    pub owners: BTreeMap<String, PathBuf>,
    pub escalate_to: Option<String>,
    pub agent: Option<String>,
    pub max_per_hour: u32,
    pub max_new_per_hour: u32,
    pub max_events_per_hour: u32,
    pub stale_after: Duration,
    pub ignore: Vec<String>,
    pub peers_command: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct TriageKeys {
    owners: Option<OwnerTable>,
    escalate_to: Option<Text>,
    agent: Option<Text>,
    max_per_hour: Option<u32>,
    max_new_per_hour: Option<u32>,
    max_events_per_hour: Option<u32>,
    stale_after: Option<Seconds>,
    ignore: Option<Texts>,
    peers_command: Option<Hook>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "`OWNER: BOARD-DIRECTORY` lines below it")]
struct OwnerTable(BTreeMap<String, String>);

impl TriageKeys {
    pub(super) fn resolve(self, around: &Surroundings) -> Result<TriageSettings> {
        let OwnerTable(owners) = self.owners.unwrap_or_default();
        let settings = TriageSettings {
            owners: owners.into_iter().map(|(owner, dir)| (owner, around.expand(dir))).collect(),
            escalate_to: or(self.escalate_to, None),
            agent: or(self.agent, None),
            max_per_hour: or(self.max_per_hour, 3),
            max_new_per_hour: or(self.max_new_per_hour, 15),
            max_events_per_hour: or(self.max_events_per_hour, 80),
            stale_after: or(self.stale_after, 2 * HOUR),
            ignore: or(self.ignore, Vec::new()),
            peers_command: or(self.peers_command, None),
        };
        if let Some(owner) =
            settings.escalate_to.as_ref().filter(|owner| !settings.owners.contains_key(*owner))
        {
            bail!("triage.escalate_to: '{owner}' is not under `owners`; add it there");
        }
        Ok(settings)
    }
}
