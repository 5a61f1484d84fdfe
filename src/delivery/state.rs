//! A delivery as it is stored: its card, its commit, the checks that it has to pass, and the stage that it has reached.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verdict::Review;
use crate::base::clock::Time;
use crate::base::text;
use crate::board::{Card, CardId, Field};
use crate::config::{BoardSettings, Workspace};
use crate::exec::Place;
use crate::git::{Commit, Tree};
use crate::run::confinement::Launcher;
use crate::run::lease::Lease;
use crate::run::tally::Blame;
use crate::run::{Handling, Standing, Veto};
use crate::workspace::Base;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub card: CardId,
    pub submitted: Time,
    pub stage: Stage,
    /// What kept its next step from being taken, the last time that was tried.
    pub obstacle: Option<String>,
    /// The status that the card gets once it has passed.
    pub(super) target: String,
    /// The card as we last left it. What differs from this may be a veto.
    pub(super) standing: Standing,
    /// Set once the work is known to be one commit.
    pub(super) change: Option<Change>,
    /// What its run may cost the card if a check fails.
    pub(super) blame: Blame,
    pub run: Origin,
    #[serde(default)]
    pub(super) history: History,
    /// Set from the moment that it is to land.
    pub(super) approval: Option<Approval>,
}

/// What a delivery has been through.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct History {
    /// The checks that have passed, each as [`Checks::key_for`] gives it.
    pub(super) passed: Vec<String>,
    /// How often its reviewer was started and never heard of again.
    pub(super) reviews: u32,
    pub(super) review: Option<Review>,
    /// The runs that its card had had, which go on counting if it comes back by no person's wish.
    pub(super) runs: u32,
    /// When its last few landings began, and how often the latest has merged.
    pub(super) tries: Vec<Time>,
    pub(super) rounds: u32,
}

/// The word that a delivery is to land.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Approval {
    pub(super) by: Approver,
    /// The delivered one, or a later tip of its branch.
    pub(super) commit: Commit,
    /// The board's when the word was given.
    pub(super) checks: Checks,
    /// Stands for the card as it was then.
    #[serde(default)]
    pub(super) version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Approver {
    Person,
    /// With `--no-verify`.
    PersonUnchecked,
    /// `land: auto`.
    Policy,
    /// Somebody has merged it by other means, so the card has only to be closed.
    Merge,
}

/// A commit that the base may move to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub(super) base: Base,
    pub(super) commit: Commit,
    /// Names the check of its files.
    pub(super) check: String,
}

/// What a delivery keeps of the run that it came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// Where the agent worked, and what it was told.
    pub place: Place,
    pub workspace: Workspace,
    /// In the checkout, `verify` is confined if the agent was.
    #[serde(default)]
    pub(super) launcher: Launcher,
    pub(super) checks: Checks,
    pub(super) lease: Option<Lease>,
    pub(super) handling: Handling,
}

/// The commit that is delivered, and what it was built on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) commit: Commit,
    pub(super) base_branch: String,
    pub(super) base: Commit,
    /// A variable whose value is in a commit that the base's remote lacks. Whoever lands it may not have that variable.
    pub(super) secret: Option<String>,
}

/// The board's settings when the run began. Neither the run nor a later edit changes them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checks {
    pub(super) setup: Option<String>,
    pub(super) verify: Option<String>,
    pub(super) on_done: Option<String>,
    pub(super) reviewer: Option<String>,
    pub(super) runtime: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// The run may still be going on.
    Submitted,
    Checking,
    Passed,
    Reviewing,
    /// The card is about to be moved, or just was.
    Moving,
    /// The card is in its column, and `on_done` is to run.
    Shipping,
    Shipped,
    /// A check failed, and the card does not say so yet.
    Failed(Feedback),
    /// That blocked the card, so the base is to be tried too.
    DoubtingBase(Feedback),

    // It is being landed.
    Approved,
    Merged(Candidate),
    /// The merge has passed its check.
    Cleared(Candidate),
    /// This commit of the base has it, and the card does not say so yet.
    OnBase(Base),
    /// The merge has failed, and the card does not say so yet.
    Bounced(Feedback),

    // It rests until it is approved.
    Delivered,
    /// A landing came to nothing, for this reason.
    Unlanded(String),

    // It rests until the forge has had its say.
    /// It is approved, and waits for the checks of its pull request or for the cards beneath it.
    Accepted,
    /// The merge has passed its check, and is for the forge to make.
    Mergeable(Candidate),

    // The delivery is over.
    Landed(Base),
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
    pub(super) note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// The work is not one commit that can be checked out.
    Unfinished,
    Check,
    /// With its remarks.
    Reviewer(String),
    /// Its merge onto the base.
    Landing,
}

impl Stage {
    /// Whether no step follows by itself.
    pub fn is_over(&self) -> bool {
        use Stage::{Accepted, Delivered, Landed, Mergeable, Returned, Undelivered, Unlanded, Withdrawn};
        matches!(self, Delivered | Unlanded(_) | Accepted | Mergeable(_))
            || matches!(self, Landed(_) | Returned(_) | Undelivered(_) | Withdrawn(_))
    }
}

impl Delivery {
    /// Those of its landing, once it has one.
    pub(super) fn checks(&self) -> &Checks {
        self.approval.as_ref().map_or(&self.run.checks, |approval| &approval.checks)
    }

    pub(super) fn is_named_by(&self, card: &Card) -> bool {
        self.change
            .as_ref()
            .is_some_and(|change| card.field(Field::Commit) == Some(&change.commit.to_string()))
    }

    /// Whether it has got through all that comes before a landing, and has not been sent back since.
    pub(super) fn has_reached_review(&self) -> bool {
        self.stage == Stage::Delivered
            || (self.approval.is_some() && !matches!(self.stage, Stage::Returned(_)))
    }
}

impl Change {
    /// A commit that is checked for its own sake, and is no card's delivery.
    pub(super) fn of(commit: Commit, base: &Base) -> Change {
        Change { commit, base_branch: base.name.clone(), base: base.commit, secret: None }
    }
}

impl Checks {
    pub(super) fn of(settings: &BoardSettings) -> Checks {
        let BoardSettings { setup, verify, on_done, reviewer, max_runtime, .. } = settings.clone();
        Checks { setup, verify, on_done, reviewer, runtime: max_runtime }
    }

    /// Stands for these checks on these files.
    pub(super) fn key_for(&self, tree: Tree) -> String {
        text::digest(format!("{} {:?} {:?}", tree.0, self.setup, self.verify))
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
        Origin { place, workspace, launcher, checks: Checks::of(settings), lease, handling }
    }
}
