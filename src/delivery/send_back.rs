//! The step of a delivery that returns its card to the agents, after a check, the reviewer or a landing has found fault
//! with it. It is safe to repeat.

use anyhow::Result;
use tracing::warn;

use super::{Cause, Delivery, Feedback, Stage};
use crate::base::clock;
use crate::board::{Action, BoardConfig, Card, Field, Sender};
use crate::run::tally::{self, Blame};
use crate::run::{self, LastRuns, Pass, RunEnd};

/// Tells the card what failed, and charges it for that. It keeps its status and its claim, unless it was in review.
pub(super) fn send_back(pass: &mut Pass, delivery: &Delivery, feedback: Feedback) -> Result<Stage> {
    let (id, is_from_review) = (delivery.card, feedback.cause == Cause::Landing);
    let write = |note: &str| {
        pass.amend(id, if is_from_review { Action::Move } else { Action::Edit }, |card, config| {
            if delivery.is_written_to(card) || (is_from_review && card.status != delivery.standing.status) {
                return Ok(false);
            }
            let found = card.clone();
            card.append_note(note);
            feedback.mark(card, config).map(|()| *card != found)
        })
    };
    // A card at its size limit has no room for the note, and is charged all the same.
    if let Err(error) = write(&feedback.note) {
        warn!("card #{id} in {} gets no note of the failure: {error:#}", pass.checkout.path.display());
        write("")?;
    }
    pass.refresh()?;
    pass.event(feedback.event(delivery));
    let version = pass.facts.board.versions.get(&id).map(ToString::to_string).unwrap_or_default();
    let (end, blame) = (feedback.run_end(), feedback.blame(delivery.blame));
    let reason = pass.remember(|state| {
        if is_from_review {
            tally::carry_on(state, id, delivery.history.runs, &delivery.standing.status);
        }
        tally::charge_refusal(state, (id, version), (blame, &end), &pass.facts.settings)
    });
    LastRuns::of(pass.checkout).note_end(id, end);
    // The run may have claimed it under a name of its own.
    pass.facts.claimant.aliases.extend(delivery.standing.holder().map(str::to_owned));
    let blocked = run::auto_block(pass, Vec::from_iter(reason.map(|reason| (id, reason))))?;
    Ok(if blocked.is_empty() { Stage::Returned(feedback) } else { delivery.after_block(feedback) })
}

impl Feedback {
    /// Leaves on the card what its next run has to know, on whichever machine that is.
    fn mark(&self, card: &mut Card, config: &BoardConfig) -> Result<()> {
        match &self.cause {
            Cause::Check | Cause::Unfinished => {}
            Cause::Reviewer(remarks) => {
                card.set_field(Field::Objections, Some((card.objections() + 1).to_string()));
                card.set_returned(Some((Sender::Reviewer, remarks)));
            }
            Cause::Landing => {
                card.reopen(config, clock::now())?;
                card.set_returned(Some((Sender::Landing, &self.summary)));
            }
        }
        Ok(())
    }

    fn event(&self, delivery: &Delivery) -> String {
        let (id, summary, status) = (delivery.card, &self.summary, &delivery.standing.status);
        match self.cause {
            Cause::Check | Cause::Unfinished => {
                format!("VERIFY task#{id} failed ({summary}) -- it stays in {status}")
            }
            Cause::Reviewer(_) => format!("REVIEW task#{id} -- the reviewer sends it back: {summary}"),
            Cause::Landing => format!("RETURNED task#{id} -- {summary}"),
        }
    }

    fn run_end(&self) -> RunEnd {
        RunEnd::SentBack(match self.cause {
            Cause::Check => format!("failed `verify` ({})", self.summary),
            Cause::Unfinished => format!("delivered nothing, as {}", self.summary),
            Cause::Reviewer(_) => "was sent back by the reviewer".to_owned(),
            Cause::Landing => format!("delivered work that did not land, as {}", self.summary),
        })
    }

    /// Work that a reviewer or a landing returns has passed its checks, so it costs a run and no attempt.
    fn blame(&self, for_its_run: Blame) -> Blame {
        match (&self.cause, for_its_run) {
            (Cause::Reviewer(_) | Cause::Landing, Blame::Judged) => Blame::Card,
            _ => for_its_run,
        }
    }
}
