//! How a card stands on its board, as far as the forge is concerned.

use crate::base::{clock, text};
use crate::board::{ARCHIVED, Blocker, Card, Field};
use crate::run::BoardFacts;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// It waits for a run.
    Queued,
    /// A run has it, or a person has set it aside. What is written to it keeps until that is over.
    Engaged,
    /// A run has blocked it, or has asked a question.
    Asking,
    InReview,
    Landed,
    /// A person has moved it to the last column, and may yet merge it.
    Finished,
    Archived,
}

impl Phase {
    pub fn is_over(self) -> bool {
        matches!(self, Phase::Landed | Phase::Finished | Phase::Archived)
    }
}

pub fn phase_of(card: &Card, facts: &BoardFacts) -> Phase {
    let (config, skipped, status) = (&facts.board.config, &facts.settings.skip_statuses, &card.status);
    match card.blocker {
        _ if status == ARCHIVED => Phase::Archived,
        _ if config.is_terminal(status) && card.field(Field::Landed).is_some() => Phase::Landed,
        _ if config.is_terminal(status) => Phase::Finished,
        // `on_done` or a landing is still at work on it.
        _ if facts.submitted.contains(&card.id) => Phase::Engaged,
        Blocker::Run | Blocker::Question(_) => Phase::Asking,
        _ if card.blocked => Phase::Engaged,
        _ if card.is_in_review(config, skipped) => Phase::InReview,
        _ if !config.is_worked(status, skipped) => Phase::Engaged,
        _ if facts.is_in_hand(card.id) || card.live_claim(config, clock::now()).is_some() => Phase::Engaged,
        _ => Phase::Queued,
    }
}

pub fn topic_of(card: &Card, phase: Phase) -> Option<String> {
    let about = match phase {
        Phase::Asking => card.block_reason.as_deref(),
        Phase::InReview => card.field(Field::Commit),
        _ => return None,
    };
    Some(text::head(&text::digest(about.unwrap_or_default()), 12).to_owned())
}
