//! What a supervisor is asked to do.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Looked;
use crate::board::CardId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub board: PathBuf,
    pub work: Work,
    /// Where its result is stored, for a caller that may not live to hear it. See [`super::Receipt`].
    pub receipt: Option<PathBuf>,
    pub looked: Option<Looked>,
}

impl Job {
    pub fn new(board: impl Into<PathBuf>, work: Work) -> Job {
        Job { board: board.into(), work, receipt: None, looked: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Whatever the board's own settings call for. In ticket mode the card `first` is tried first. In the others it
    /// is a card that is tagged for an agent, and the only one of this job.
    Board { force: bool, first: Option<CardId> },
    /// One run on one card, whatever the board's mode.
    Ticket(Ticket),
    /// Only what earlier passes have left unfinished.
    Resume,
    /// Close and land the cards in review that need no person.
    Settle,
    /// A chain's shell step. Without a `timeout` the board's `max_runtime` holds; zero is no limit.
    Shell { command: String, timeout: Option<Duration>, variables: Vec<(String, String)> },
    /// The coordination agent, in the hub. `wanted` is the reason for the log.
    Coordinator { agent: String, prompt: String, wanted: String },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ticket {
    /// Without one it can only be previewed, which asks whether the board would take a card that is yet to be made.
    pub card: Option<CardId>,
    /// Replaces the board's own agent.
    pub agent: Option<String>,
    /// Replaces the whole prompt.
    pub prompt: Option<String>,
    /// Follows the prompt.
    pub note: Option<String>,
    /// For every command that runs on the card.
    pub variables: Vec<(String, String)>,
    pub handling: Handling,
}

/// Who looks after a card beyond its one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Handling {
    #[default]
    ByTheBoard,
    /// The caller counts its runs, tells people of it and decides whether it is tried again. So the card gets no
    /// second agent, no automatic block and no notification, and does not wait for a failing base to be mended.
    ByTheCaller,
}

impl Work {
    pub fn handling(&self) -> Handling {
        match self {
            Work::Ticket(ticket) => ticket.handling,
            _ => Handling::ByTheBoard,
        }
    }

    pub fn variables(&self) -> &[(String, String)] {
        match self {
            Work::Ticket(Ticket { variables, .. }) | Work::Shell { variables, .. } => variables,
            Work::Board { .. } | Work::Resume | Work::Settle | Work::Coordinator { .. } => &[],
        }
    }

    pub fn is_on_cards(&self) -> bool {
        matches!(self, Work::Board { .. } | Work::Ticket(_) | Work::Settle)
    }
}
