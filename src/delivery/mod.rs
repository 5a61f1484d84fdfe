//! What follows an agent's word that a card is finished: the check, the move to review, `on_done`, or the way back.
//!
//! A delivery is a stored value. [`next`] gives its next step from that value and the facts, and each step ends by
//! storing the stage that it leads to. So going on after a kill is just asking again, with the checks that were
//! stored.

mod advance;
mod card;
mod checks;
mod next;
mod store;
mod submit;
pub mod upgrade;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use advance::advance;
pub use store::Store;
pub use submit::Submitter;

use crate::base::clock::Time;
use crate::board::CardId;
use crate::config::{BoardSettings, Workspace};
use crate::exec::Place;
use crate::git::Commit;
use crate::run::confinement::Launcher;
use crate::run::lease::Lease;
use crate::run::tally::Blame;
use crate::run::{Handling, Standing, Veto};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub card: CardId,
    pub submitted: Time,
    pub stage: Stage,
    /// What kept its next step from being taken, the last time that was tried.
    pub obstacle: Option<String>,
    /// The status that the card gets once it has passed.
    target: String,
    /// The card as we last left it. What differs from this may be a veto.
    standing: Standing,
    /// Set once the work is known to be one commit.
    change: Option<Change>,
    /// What its run may cost the card if a check fails.
    blame: Blame,
    pub run: Origin,
}

/// What a delivery keeps of the run that it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// Where the agent worked, and what it was told.
    pub place: Place,
    pub workspace: Workspace,
    /// In the checkout, `verify` is confined if the agent was.
    #[serde(default)]
    launcher: Launcher,
    checks: Checks,
    lease: Option<Lease>,
    handling: Handling,
}

/// The commit that is delivered, and what it was built on.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Change {
    commit: Commit,
    base_branch: String,
    base: Commit,
    dependencies: Vec<(CardId, Commit)>,
}

/// The board's settings when the run began. Neither the run nor a later edit changes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Checks {
    setup: Option<String>,
    verify: Option<String>,
    on_done: Option<String>,
    runtime: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// The run may still be going on.
    Submitted,
    Checking,
    Passed,
    /// The card is about to be moved, or just was.
    Moving,
    /// The card is in its column, and `on_done` is to run.
    Shipping,
    Shipped,
    /// A check failed, and the card does not say so yet.
    Failed(Feedback),
    /// That blocked the card, so the base is to be tried too.
    DoubtingBase(Feedback),

    // The delivery is over.
    Delivered,
    Returned(Feedback),
    /// `on_done` failed, and the card is blocked with this reason.
    Undelivered(String),
    Withdrawn(Veto),
}

/// Why a card goes back to its agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub cause: Cause,
    /// One line, for the log.
    pub summary: String,
    /// For the card, and so for the next run.
    note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// The work is not one commit that can be checked out.
    Unfinished,
    Check,
}

impl Stage {
    pub fn is_over(&self) -> bool {
        matches!(self, Stage::Delivered | Stage::Returned(_) | Stage::Undelivered(_) | Stage::Withdrawn(_))
    }
}

impl Origin {
    pub fn new(
        place: Place,
        (workspace, launcher): (Workspace, Launcher),
        settings: &BoardSettings,
        lease: Option<Lease>,
        handling: Handling,
    ) -> Origin {
        let BoardSettings { setup, verify, on_done, max_runtime, .. } = settings.clone();
        Origin {
            place,
            workspace,
            launcher,
            checks: Checks { setup, verify, on_done, runtime: max_runtime },
            lease,
            handling,
        }
    }
}
