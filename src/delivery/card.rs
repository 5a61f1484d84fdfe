//! The steps of a delivery that write to its card, or tell people of it. Each is safe to repeat.

use anyhow::Result;

use super::inspector::IN_THE_CHECKOUT;
use super::{Delivery, Evidence, Feedback, Inspector, Review, Stage, Store};
use crate::base::{clock, stored};
use crate::board::{Action, Blocker, BoardConfig, Card, Field};
use crate::config::{Event, board_address, own_command};
use crate::ledger::runs;
use crate::run::{self, Handling, LastRuns, Pass, RunEnd, tally};
use crate::workspace;

impl Delivery {
    /// Whether the card is as this stage's move, or its return, leaves it.
    pub(super) fn is_written_to(&self, card: &Card) -> bool {
        if let Stage::Failed(feedback) | Stage::Bounced(feedback) = &self.stage {
            return card.body.ends_with(&feedback.note);
        }
        card.status == self.target
            && card.claimed_by.is_none()
            && (self.change.is_none() || self.is_named_by(card))
    }
}

/// Puts a passed card into its column and releases it, so that a person can act on it at once.
pub(super) fn move_on(pass: &mut Pass, delivery: &mut Delivery) -> Result<Stage> {
    if let Some(change) = &delivery.change
        && !pass.facts.board.cards.get(&delivery.card).is_some_and(|card| delivery.is_written_to(card))
    {
        pass.workspaces()?.put_on_branch(delivery.card, change.commit)?;
    }
    let (skipped, now, mut veto) = (&pass.facts.settings.skip_statuses, clock::now(), None);
    pass.amend(delivery.card, Action::Move, |card, config| {
        if delivery.is_written_to(card) {
            return Ok(false);
        }
        veto = delivery.standing.veto(Some(card), config, skipped, now);
        // The owner may have renamed the column since.
        if config.position(&delivery.target).is_none() {
            delivery.target = config.review_status(skipped).unwrap_or(config.final_status()).to_owned();
        }
        card.move_released(config, &delivery.target, now)?;
        card.set_returned(None);
        let checked =
            delivery.change.as_ref().map_or(IN_THE_CHECKOUT.to_owned(), |change| change.commit.to_string());
        card.set_field(Field::Verified, delivery.run.checks.verify.is_some().then_some(checked));
        Review::write_to(delivery.history.review.as_ref(), card);
        if let Some(change) = &delivery.change {
            card.set_field(Field::Branch, Some(workspace::branch(card.id)));
            card.set_field(Field::Commit, Some(change.commit.to_string()));

            card.set_field(Field::Landed, None);
        }
        Ok(veto.is_none())
    })?;
    if let Some(veto) = veto {
        return Ok(Stage::Withdrawn(veto));
    }
    delivery.standing = delivery.standing.released_in(&delivery.target);
    if let Some(counted) = pass.remember(|state| state.card_runs.get(&delivery.card).cloned()) {
        delivery.history.runs = counted.runs;
    }
    pass.remember(|state| tally::clear(state, delivery.card));
    Ok(Stage::Shipping)
}

/// Blocks a card whose `on_done` failed. It keeps its status, and the cards that depend on it wait.
pub(super) fn block_undelivered(pass: &mut Pass, delivery: &Delivery, failure: &Feedback) -> Result<Stage> {
    let (id, reason) = (delivery.card, format!("on_done failed ({})", failure.summary));
    let block = |card: &mut Card, _: &BoardConfig| {
        card.block_as(Blocker::OnDone, &reason);
        Ok(true)
    };
    let with_note = pass.amend(id, Action::Edit, |card, config| {
        card.append_note(&failure.note);
        block(card, config)
    });
    // A card at its size limit has no room for the note, and must not pass for delivered because of that.
    let card = with_note.or_else(|_| pass.amend(id, Action::Edit, block))?;
    pass.event(format!("AUTOBLOCK task#{id}: {reason}"));
    if let (Some(card), Handling::ByTheBoard) = (card, delivery.run.handling) {
        pass.tell(Event::AutoBlock, &card, &reason);
    }
    Ok(Stage::Undelivered(reason))
}

/// Records the delivery for the digest, and sends its notification.
pub(super) fn announce(pass: &mut Pass, delivery: &Delivery) -> Result<Stage> {
    let found = pass.checkout.board.as_ref().map(|board| board.card(delivery.card)).transpose()?.flatten();
    let Some(card) = found else { return Ok(Stage::Delivered) };
    LastRuns::of(pass.checkout).note_end(card.id, RunEnd::Delivered);
    let branch = workspace::branch(card.id);
    let news = match &delivery.change {
        Some(change) => format!("{}, on branch {branch} at {}", card.status, change.commit.short()),
        None => card.status.clone(),
    };
    pass.event(format!("DELIVERED task#{} -- {news}", card.id));
    let evidence = if delivery.change.is_some() {
        Store::of(pass.checkout).watch(card.id)?;
        pass.refresh()?;
        Some(Evidence {
            held: None,
            ..Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?.evidence(&card)
        })
    } else {
        None
    };
    let row = runs::Delivery {
        at: clock::now(),
        board: pass.checkout.name(),
        path: pass.checkout.real_path().to_string_lossy().into_owned(),
        card: card.id,
        title: card.title.clone(),
        status: card.status.clone(),
        branch: delivery.change.is_some().then_some(branch),
        evidence: evidence.as_ref().map(stored::to_text).transpose()?,
    };
    run::in_ledger((pass.machine, pass.checkout), |db| runs::record_delivery(db, &row, delivery.submitted));
    if delivery.run.handling == Handling::ByTheBoard {
        let once = format!("delivered:{}:{}:{}", pass.checkout.key(), card.id, delivery.submitted);
        let mut text = format!("{}: delivered to {news}", card.title);
        if let Some(evidence) = evidence {
            let (config, path) = (&pass.machine.config, &pass.checkout.path);
            let look = own_command(config, &format!("review {}#{}", board_address(config, path), card.id));
            text.extend(
                evidence
                    .findings()
                    .iter()
                    .map(|finding| format!("\n{finding}"))
                    .chain([format!("\nTo read it: {look}")]),
            );
        }
        pass.machine.notify(Event::Delivered, &pass.checkout.path, Some(card.id), text, Some(once));
    }
    Ok(Stage::Delivered)
}
