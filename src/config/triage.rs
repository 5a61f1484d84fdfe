//! The `triage:` section.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Surroundings;
use super::section::{self, Section};
use crate::base::clock::HOUR;
use crate::base::yaml::Node;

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

impl TriageSettings {
    pub(super) fn read(triage: &mut Section, around: &Surroundings) -> Result<TriageSettings> {
        let owners = |node: &Node| {
            let owners = node.as_map().context("expected `OWNER: BOARD-DIRECTORY` lines below it")?;
            owners
                .iter()
                .map(|(owner, dir)| Ok((owner.clone(), around.path(dir).context(owner.clone())?)))
                .collect()
        };
        let settings = TriageSettings {
            owners: triage.get("owners", owners)?.unwrap_or_default(),
            escalate_to: triage.get("escalate_to", section::optional_string)?.flatten(),
            agent: triage.get("agent", section::optional_string)?.flatten(),
            max_per_hour: triage.get("max_per_hour", section::count)?.unwrap_or(3),
            max_new_per_hour: triage.get("max_new_per_hour", section::count)?.unwrap_or(15),
            max_events_per_hour: triage.get("max_events_per_hour", section::count)?.unwrap_or(80),
            stale_after: triage.get("stale_after", section::seconds)?.unwrap_or(2 * HOUR),
            ignore: triage.get("ignore", section::strings)?.unwrap_or_default(),
            peers_command: triage.get("peers_command", section::hook)?.flatten(),
        };
        if let Some(owner) =
            settings.escalate_to.as_ref().filter(|owner| !settings.owners.contains_key(*owner))
        {
            bail!("{}: '{owner}' is not under `owners`; add it there", triage.path("escalate_to"));
        }
        Ok(settings)
    }
}
