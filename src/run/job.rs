//! What a supervisor is asked to do, and what it answers.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Hold;
use crate::board::CardId;
use crate::classify::Fault;
use crate::process::Ending;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub board: PathBuf,
    pub work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Whatever the board's own settings call for. In ticket mode the card `first` is tried first.
    Board { force: bool, first: Option<CardId> },
    /// One run on one card, whatever the board's mode. With `card: None` it can only be previewed, which
    /// asks whether the board would take a card that is yet to be made.
    Ticket {
        card: Option<CardId>,
        /// Replaces the board's own agent.
        agent: Option<String>,
        /// Replaces the whole prompt.
        prompt: Option<String>,
        /// Follows the prompt.
        note: Option<String>,
        /// For the agent and for `setup`, `verify` and `on_done`.
        env: Vec<(String, String)>,
        source: Source,
    },
    /// Only the checks that an interrupted pass still owes.
    Settle,
    /// A chain's shell step. Without a `timeout` the board's `max_runtime` holds; zero is no limit.
    Shell { command: String, timeout: Option<Duration>, env: Vec<(String, String)> },
    /// The coordination agent, in the hub. `wanted` is the reason for the log.
    Coordinator { agent: String, prompt: String, wanted: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Chain,
    /// Triage counts its own runs and settles its own cards: it gets no second agent and no auto-block.
    Triage,
}

impl Work {
    pub(super) fn is_triage(&self) -> bool {
        matches!(self, Work::Ticket { source: Source::Triage, .. })
    }

    pub(super) fn env(&self) -> &[(String, String)] {
        match self {
            Work::Ticket { env, .. } | Work::Shell { env, .. } => env,
            Work::Board { .. } | Work::Settle | Work::Coordinator { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Pass {
    /// Nothing was started.
    Held(Hold),
    Worked(Worked),
    /// A signal ended it, or kept it from starting.
    Interrupted,
    /// We failed. A command may have run, but none is running.
    Failed(String),
    /// The supervisor was killed. What it had started has been ended.
    Killed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worked {
    pub outcome: Outcome,
    /// How the last command ended, and the same as a shell would report it.
    pub ending: Ending,
    pub exit: i32,
    pub fault: Option<Fault>,
    /// The ending in the agent's own report.
    pub reported: Option<String>,
    /// `verify` refused a delivery.
    pub sent_back: bool,
    /// `on_done` failed, and the card is blocked.
    pub on_done_failed: bool,
}

impl Worked {
    pub(super) fn new(outcome: Outcome, ending: Ending) -> Worked {
        let exit = ending.exit_code();
        Worked { outcome, ending, exit, fault: None, reported: None, sent_back: false, on_done_failed: false }
    }
}

/// Ordered so that a pass's outcome is the greatest of its runs'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Idle,
    Stuck,
    Progress,
    CommonError,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Worked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.outcome)?;
        self.fault.as_ref().map_or(Ok(()), |fault| write!(f, " ({}, {})", fault.class, fault.label))
    }
}
