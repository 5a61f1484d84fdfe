//! A command that is to be run, and what came of it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::{Place, Rights, Role};
use crate::agent::{Agent, Transcript};
use crate::base::{clock, text};
use crate::process::{Ending, Limits};

pub struct Command<'a> {
    pub role: Role,
    pub program: Program<'a>,
    pub place: Place,
    pub rights: Rights,
    pub limits: Limits,
    /// What it works on, for whoever watches.
    pub subject: Option<String>,
}

pub enum Program<'a> {
    /// Shell text, whose output is recorded but never classified.
    Script(&'a str),
    Agent {
        agent: &'a Agent,
        prompt: String,
        /// Where we do not confine it, what its own sandbox must let it write to beside its directory.
        writable: Vec<PathBuf>,
        /// Reads its output.
        transcript: &'a mut Transcript,
        allowance: &'a mut dyn Allowance,
    },
}

/// Decides what an agent's run may spend.
pub trait Allowance {
    /// How the run is to end, if it has spent more than that. Asked many times a second.
    fn check(&mut self, transcript: &Transcript) -> Option<Ending>;
}

impl<'a> Command<'a> {
    pub fn script(role: Role, text: &'a str, place: Place, runtime: Option<Duration>) -> Command<'a> {
        let limits = Limits { runtime, stall: None };
        Command { role, program: Program::Script(text), place, rights: Rights::Owners, limits, subject: None }
    }
}

/// A signal has ended the pass. As an error it unwinds past everything that would judge the command.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// A command that has run.
pub struct Ran {
    pub ending: Ending,
    pub elapsed: Duration,
    pub(super) limits: Limits,
    /// The end of its output, with secrets masked.
    pub evidence: String,
    /// What the sandbox seems to have refused it, and how to allow that.
    pub hint: Option<String>,
}

impl Ran {
    /// Fails if a signal to us ended it, which says nothing about the command.
    pub fn uninterrupted(self) -> Result<Ran> {
        if matches!(self.ending, Ending::Interrupted(_)) { Err(Interrupted.into()) } else { Ok(self) }
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn how(&self) -> String {
        let length = |limit: Option<Duration>| clock::span(limit.unwrap_or(self.elapsed));
        match self.ending {
            Ending::TimedOut => format!("timed out after {}", length(self.limits.runtime)),
            Ending::Stalled => format!("stalled for {}", length(self.limits.stall)),
            Ending::Capped => "reached max_run_tokens".to_owned(),
            ending => match ending.signal() {
                Some(signal) => format!("killed by signal {signal}"),
                None => format!("exit={}", ending.exit_code()),
            },
        }
    }

    /// How it failed and its last line, for a place with room for one line.
    pub fn summary(&self) -> String {
        let last = self.evidence.lines().rfind(|line| !line.trim().is_empty());
        let last = last.map(|line| format!(": {}", text::head(line.trim(), 300))).unwrap_or_default();
        let hint = self.hint.as_ref().map(|hint| format!(" -- {hint}")).unwrap_or_default();
        format!("{}{last}{hint}", self.how())
    }
}
