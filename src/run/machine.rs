//! What one call of the program works with: the config, its agents, the flags, and someone to tell.

use std::path::Path;
use std::sync::Arc;

use crate::agent::Roster;
use crate::config::{Config, Event, board_name};
use crate::exec::Progress;
use crate::notify::{self, Notice};
use crate::process::Stop;

pub struct Machine {
    pub config: Config,
    pub roster: Roster,
    /// `--command`, which replaces every board's agent.
    pub command: Option<String>,
    pub dry_run: bool,
    /// Whether anybody wants [`Progress::Output`].
    pub shows_output: bool,
    pub stop: Stop,
    pub observer: Arc<dyn Fn(Progress) + Send + Sync>,
}

impl Machine {
    /// A machine without flags, watched by nobody.
    pub fn new(config: Config) -> Machine {
        Machine {
            roster: Roster::new(&config),
            config,
            command: None,
            dry_run: false,
            shows_output: false,
            stop: Stop::default(),
            observer: Arc::new(drop),
        }
    }

    pub fn say(&self, line: impl Into<String>) {
        (self.observer)(Progress::Said(line.into()));
    }

    /// The reason for a pause of the whole machine, if there is one.
    pub fn paused(&self) -> Option<String> {
        super::pause::EVERYTHING.reason(&self.config)
    }

    /// Everything that is wrong with the config but does not stop the whole machine.
    pub fn warnings(&self) -> Vec<String> {
        let about_agents = self
            .roster
            .broken()
            .map(|(_, problem)| problem)
            .chain(self.roster.warnings().iter().map(AsRef::as_ref));
        let about_agents = about_agents.map(|problem| format!("{}: {problem}", self.config.path.display()));
        self.config.warnings.iter().cloned().chain(about_agents).collect()
    }

    /// Queues a notification about a board or one of its cards.
    pub fn notify(&self, event: Event, board: &Path, card: Option<u64>, text: String, once: Option<String>) {
        if !self.dry_run {
            notify::post(&self.config, Notice { event, board: Some(board_name(board)), card, text, once });
        }
    }
}
