//! What a ticket step's card says of the step. It is asked before the step is run and afterwards, so the step is
//! done only once its card is delivered, whoever's run did that.

use crate::board::{ARCHIVED, Card};
use crate::hub::step::Step;
use crate::run::BoardFacts;

#[derive(Debug, PartialEq)]
pub(super) enum CardState {
    /// A pass or a delivery still has the card, so its status may yet change.
    InHand,
    Delivered(String),
    /// No run can help it, for this reason.
    Stopped(String),
    Open,
}

pub(super) fn state_of(step: &Step, card: &Card, facts: &BoardFacts) -> CardState {
    let (id, status, config, skipped) =
        (card.id, &card.status, &facts.board.config, &facts.settings.skip_statuses);
    // Without a commit to show for it, a card that was in review already was put into the plan to be worked there.
    let was_handed_off = config.review_status(skipped) == Some(status)
        && step.text("card_was").is_some_and(|was| was != status);
    let is_delivered = config.is_terminal(status) || was_handed_off || card.awaits_merge(config, skipped);
    let is_blocked = card.is_undelivered() || (card.blocked && !config.is_terminal(status));
    if facts.is_in_hand(id) || facts.passes.running.iter().any(|pass| !pass.shared) {
        CardState::InHand
    } else if status == ARCHIVED {
        CardState::Stopped(format!("card #{id} is archived"))
    } else if config.is_held_back(status) && step.text("card_was").is_some_and(|was| was != status) {
        // One that was there from the start was put into the plan to be worked.
        CardState::Stopped(format!("card #{id} was moved to {status}"))
    } else if is_blocked {
        CardState::Stopped(format!("card #{id} is blocked ({})", card.why_blocked()))
    } else if is_delivered {
        CardState::Delivered(format!("card #{id} has reached {status}"))
    } else {
        CardState::Open
    }
}
