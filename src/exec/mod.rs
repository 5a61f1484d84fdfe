//! The one way to run a command: its environment, its sandbox, its log, its limits, and a trace by which its processes can be
//! ended if we are killed.

pub mod channel;
mod confined;
mod environment;
mod log;
mod output;
mod runner;
mod scratch;
mod trace;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use environment::{Prepared, RUN_VARIABLE, Rights, SUPERVISOR_VARIABLE, Start};
pub use log::{Log, event_line, rotated};
pub use runner::{Interrupted, Runner};
pub use trace::Trace;

use crate::agent::{Agent, Transcript};
use crate::base::{clock, text};
use crate::process::{Ending, Limits};

/// The value of `KARR_ROLE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Agent,
    Coordinator,
    Chain,
    Hook,
    Setup,
    Verify,
    OnDone,
    Reviewer,
}

impl Role {
    pub fn name(self) -> &'static str {
        ["agent", "coordinator", "chain", "hook", "setup", "verify", "on_done", "reviewer"][self as usize]
    }
}

/// Where a command runs, and what it is told about that place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub dir: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl Place {
    pub fn with(mut self, name: &str, value: impl ToString) -> Place {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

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

/// A command that has run.
pub struct Ran {
    pub ending: Ending,
    pub elapsed: Duration,
    limits: Limits,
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

/// What is going on, for whoever watches. `pass` tells simultaneous passes apart.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// A line of the command's result.
    Said(String),
    Doing {
        pass: u32,
        board: String,
        what: String,
    },
    Output {
        pass: u32,
        text: String,
    },
    /// The command is over, and with it a last line that has no end.
    OutputEnded {
        pass: u32,
    },
    Ended {
        pass: u32,
        summary: Option<String>,
    },
}
