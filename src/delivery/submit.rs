//! The start of a delivery. It is on the disk before the run is told that its card is finished.

use anyhow::{Result, bail};

use super::{Delivery, Origin, Stage, Store};
use crate::base::clock;
use crate::board::{BoardConfig, CardId};
use crate::config::Workspace;
use crate::run::tally::Blame;
use crate::run::{Handling, Judged, Standing, Submissions, Veto};
use crate::workspace::{Note, Worktree};

/// Takes the submissions of one run.
pub struct Submitter {
    pub store: Store,
    pub run: Origin,
    pub skip_statuses: Vec<String>,
    /// With the note of the card's branch.
    pub worktree: Option<(Worktree, Note)>,
}

impl Submissions for Submitter {
    fn submit(&self, card: CardId, standing: Standing, asked: &str, config: &BoardConfig) -> Result<()> {
        if let Some((worktree, note)) = &self.worktree
            && let Some(why) = worktree.why_unfinished(note)?
        {
            bail!(
                "card {card} is not submitted, as only a commit can be delivered, and in its worktree {why}. Then run this again"
            );
        }
        self.store.save(&Delivery::new(
            card,
            standing,
            asked,
            (config, &self.skip_statuses),
            self.run.clone(),
        ))
    }

    fn restate(&self, card: CardId, standing: Standing) -> Result<()> {
        self.store.open(card)?.map_or(Ok(()), |delivery| self.store.save(&Delivery { standing, ..delivery }))
    }

    fn withdraw(&self, card: CardId) -> Result<()> {
        self.store.forget(card)
    }
}

impl Delivery {
    /// Takes in how its run ended. A veto stands even if the card has been put back since.
    pub fn take_verdict(&mut self, run: &Judged) {
        self.blame = run.blame;
        if let Some(veto) = &run.acts.veto
            && !(self.stage == Stage::Shipping && *veto == Veto::Finished)
        {
            self.stage = Stage::Withdrawn(veto.clone());
        }
    }

    pub(super) fn new(
        card: CardId,
        standing: Standing,
        asked: &str,
        (config, skip_statuses): (&BoardConfig, &[String]),
        run: Origin,
    ) -> Delivery {
        let review = config.review_status(skip_statuses);
        let (stage, target) = match run.workspace {
            // With worktrees, done means merged.
            Workspace::Worktree => (Stage::Submitted, review.unwrap_or(config.final_status())),
            // With nothing to pass, the run's own write has moved the card.
            Workspace::Checkout if run.checks.verify.is_none() => (Stage::Shipping, asked),
            Workspace::Checkout if review == Some(asked) || config.means_finished(asked, skip_statuses) => {
                (Stage::Submitted, asked)
            }
            Workspace::Checkout => (Stage::Submitted, config.final_status()),
        };
        // This stands if the supervisor is killed before it has judged the run.
        let blame = match run.handling {
            Handling::ByTheBoard => Blame::Judged,
            Handling::ByTheCaller => Blame::Nobody,
        };
        Delivery {
            card,
            submitted: clock::now(),
            stage,
            obstacle: None,
            target: target.to_owned(),
            standing,
            change: None,
            blame,
            history: Default::default(),
            approval: None,
            // A run that chose its own cards was not told of this one.
            run: Origin { place: run.place.with("KARR_TASK", card), ..run },
        }
    }
}
