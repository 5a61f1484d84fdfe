//! What a command is there for, and what it has done.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::board::{BoardConfig, CardId};
use crate::run::{Standing, Veto};

/// Of the words with which a card is sent back, in bytes. They have to fit into a prompt beside the card.
pub const LONGEST_FEEDBACK: usize = 16_000;

/// Of the note at a handoff, as it is shown with the evidence. The card's body has all of it.
pub const LONGEST_NOTE: usize = 2000;

/// A reviewer's verdict, with its remarks.
#[derive(Clone, Debug)]
pub enum Opinion {
    Pass(String),
    Revise(String),
}

/// Takes the cards that a run calls finished.
pub trait Submissions: Send + Sync {
    /// Stores that the card is to go to `asked`, or says why it cannot be submitted. `standing` is how the
    /// write leaves it.
    fn submit(&self, card: CardId, standing: Standing, asked: &str, config: &BoardConfig) -> Result<()>;

    /// The run has changed a submitted card in a way that takes nothing back.
    fn restate(&self, card: CardId, standing: Standing) -> Result<()>;

    fn withdraw(&self, card: CardId) -> Result<()>;
}

/// What a command is there for.
#[derive(Default)]
pub struct Assignment {
    /// Its card, as it stood when the supervisor last looked. A veto on this one ends the command.
    pub card: Option<(CardId, Standing)>,
    /// Takes the cards that it calls finished. Without this it can finish none that has checks to pass.
    pub submissions: Option<Box<dyn Submissions>>,
}

/// What one command has done.
#[derive(Clone, Debug, Default)]
pub struct Acts {
    /// The cards of its own board that it wrote to or picked, each as it last left it.
    pub touched: BTreeMap<CardId, Standing>,
    pub submitted: BTreeSet<CardId>,
    /// The names that it claimed under.
    pub names: BTreeSet<String>,
    pub veto: Option<Veto>,
    pub opinion: Option<Opinion>,
    pub(in crate::run) refusals: Vec<String>,
    /// A write that was allowed and may be on the board already, though it is not among `touched` yet.
    pub(super) allowed: Option<(CardId, Standing)>,
    /// By the git directory of their board.
    pub(super) created: BTreeSet<(PathBuf, CardId)>,
}
