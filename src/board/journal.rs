//! What the agent of one supervised run did to the board.
//!
//! The activity log cannot say: other runs and other machines may share its ref.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Action, Actor, Board, Card, activity};
use crate::base::files;

/// A write that the agent was about to make.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub write: activity::Entry,
    /// How the card stood just before, if the write changes one. Others may have moved it since the run began.
    pub found: Option<Standing>,
}

impl Entry {
    pub fn keeps_status(&self) -> bool {
        self.found.as_ref().is_some_and(|found| self.write.detail.as_ref() == Some(&found.status))
    }
}

/// What a card gets back if its delivery is refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    pub status: String,
    pub claimed_by: Option<String>,
    pub claimed_at: Option<String>,
    pub completed: Option<String>,
}

impl Standing {
    pub fn of(card: &Card) -> Standing {
        Standing {
            status: card.status.clone(),
            claimed_by: card.claimed_by.clone(),
            claimed_at: card.claimed_at.clone(),
            completed: card.completed.clone(),
        }
    }
}

/// The supervisor creates this file. Without it nothing is recorded.
pub fn path(private_dir: &Path, run: &str) -> PathBuf {
    private_dir.join("runs").join(format!("{}.journal", run.replace('/', "_")))
}

/// The entries so far, in the order they were made. The write of one may have lost a race, or been cut off.
pub fn read(path: &Path) -> Vec<Entry> {
    let bytes = files::read_own(path).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

impl Board {
    /// Comes before the write that it announces, so that no kill can hide a changed card from the supervisor.
    pub(super) fn announce(
        &self,
        actor: &Actor,
        action: Action,
        card: &Card,
        found: Option<Standing>,
    ) -> Result<()> {
        let Some(run) = actor.run.as_ref().filter(|_| actor.role == "agent") else { return Ok(()) };
        let path = path(&self.repo.private_dir(), run);
        let entry = Entry { write: self.entry(actor, action, card), found };
        // One write, so that concurrent lines do not mix. The first newline ends any line that a full disk cut short.
        let line = format!("\n{}\n", serde_json::to_string(&entry)?);
        match files::open_own(&path, File::options().append(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            opened => {
                opened.and_then(|mut file| file.write_all(line.as_bytes()).and_then(|()| file.sync_data()))
            }
        }
        .with_context(|| format!("cannot write {}", path.display()))
    }
}
