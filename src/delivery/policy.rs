//! Whether `land: auto` may land a card without a person. Pure.

use std::fmt;

use super::{Delivery, Evidence, Review, Stage};
use crate::base::clock::{self, HOUR, Time};
use crate::base::waits;
use crate::board::{Card, CardId, Field};
use crate::run::BoardFacts;

/// After this many landings of one delivery that came to nothing, the next is tried only once an hour.
pub(super) const QUICK_TRIES: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Objection {
    Flagged,
    Unchanged,
    BranchDeleted,
    FiledByARun,
    Claimed(String),
    NotCheckedHere,
    NotReviewed,
    Dependency(CardId),
    RedBase,
    Resting(Time),
}

/// `delivery` is this machine's, of the commit that the card names.
pub(super) fn objection(
    card: &Card,
    evidence: &Evidence,
    delivery: Option<&Delivery>,
    facts: &BoardFacts,
    now: Time,
) -> Option<Objection> {
    if evidence.obstacle.is_some() || !evidence.flags.is_empty() {
        return Some(Objection::Flagged);
    }
    if evidence.is_unchanged {
        return Some(Objection::Unchanged);
    }
    if evidence.branch.is_none() {
        return Some(Objection::BranchDeleted);
    }
    if card.field(Field::FiledBy).is_some() {
        return Some(Objection::FiledByARun);
    }
    if let Some(holder) = card.live_claim(&facts.board.config, now) {
        return Some(Objection::Claimed(holder.to_owned()));
    }
    // Whoever can write a card can write its fields, so only our own record counts.
    let Some(delivery) =
        delivery.filter(|delivery| delivery.has_reached_review() && delivery.run.checks.verify.is_some())
    else {
        return Some(Objection::NotCheckedHere);
    };
    let wants_a_review = facts.settings.reviewer.is_some() || delivery.run.checks.reviewer.is_some();
    if wants_a_review && !matches!(delivery.history.review, Some(Review::Passes(_))) {
        return Some(Objection::NotReviewed);
    }
    if let Some(id) = evidence.beneath.first().or(card.open_dependencies(&facts.board).first()) {
        return Some(Objection::Dependency(*id));
    }
    if facts.waits.red_base.is_some() {
        return Some(Objection::RedBase);
    }
    match (&delivery.stage, delivery.history.tries.last()) {
        (Stage::Unlanded(_), Some(&last)) if delivery.history.tries.len() >= QUICK_TRIES => {
            waits::is_pending(last + HOUR, HOUR, now).then(|| Objection::Resting(last + HOUR))
        }
        _ => None,
    }
}

/// It follows the word "waits".
impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Objection::Flagged => f.write_str("for you, as it is flagged"),
            Objection::Unchanged => f.write_str("for you, as it has no new commit since it was sent back"),
            Objection::BranchDeleted => f.write_str("for you, as its branch has been deleted"),
            Objection::FiledByARun => f.write_str("for you, as a run created it"),
            Objection::Claimed(holder) => write!(f, "for {holder}, who has claimed it"),
            Objection::NotCheckedHere => {
                f.write_str("for you or another machine, as this one has not checked it")
            }
            Objection::NotReviewed => f.write_str("for you, as no reviewer has passed it"),
            Objection::Dependency(id) => write!(f, "for #{id} to land"),
            Objection::RedBase => f.write_str("for the base to pass its own checks"),
            Objection::Resting(until) => {
                write!(f, "until {}, for its next try", clock::when(*until, clock::now()))
            }
        }
    }
}
