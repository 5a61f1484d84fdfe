//! What may happen to a card, and which card is next. Pure decisions.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{BACKLOG, BadValue, BoardConfig, Card, CardId, Field, Snapshot};
use crate::base::clock::{self, Time};

/// Starts a tag that chooses a card's agent, and so what the card may cost.
pub const AGENT_TAG: &str = "agent:";

/// A change that the board's rules do not allow.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    UnknownStatus(#[from] BadValue),
    #[error("Task {id} is claimed by {holder}")]
    Claimed { id: CardId, holder: String },
    #[error("Status {status} requires a claim")]
    ClaimRequired { id: CardId, status: String },
    #[error("A card in backlog cannot be claimed")]
    HeldBack { id: CardId },
    #[error("Task {id} cannot depend on itself")]
    DependsOnItself { id: CardId },
    #[error("Task {id} is in {status}, which is no column of this board")]
    InNoColumn { id: CardId, status: String },
    #[error("Task {id} is already at the {end} status, {status}")]
    AtTheEnd { id: CardId, end: &'static str, status: String },
    #[error("this board has no open status to hand a card to")]
    NowhereToHandOff,
}

/// Another name's claim that no longer protected a card.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ExpiredClaim {
    pub claimed_at: Option<String>,
    pub held_by: String,
}

/// Whether `caller` may change or delete the card.
pub(super) fn check_claim(
    card: &Card,
    config: &BoardConfig,
    caller: Option<&str>,
    now: Time,
) -> Result<Option<ExpiredClaim>, Refusal> {
    match card.claimed_by.clone().filter(|holder| Some(holder.as_str()) != caller) {
        None => Ok(None),
        Some(held_by) if card.live_claim(config, now).is_none() => {
            Ok(Some(ExpiredClaim { claimed_at: card.claimed_at.clone(), held_by }))
        }
        Some(_) if config.is_terminal(&card.status) => Ok(None),
        Some(holder) => Err(Refusal::Claimed { id: card.id, holder }),
    }
}

/// Claims a card that is in `status`, or is about to be.
pub(super) fn claim_in(
    card: &mut Card,
    config: &BoardConfig,
    status: &str,
    name: &str,
    now: Time,
) -> Result<(), Refusal> {
    if config.is_held_back(status) {
        return Err(Refusal::HeldBack { id: card.id });
    }
    card.claim(name, now);
    Ok(())
}

/// Moves the card to `target`, and writes `claim` if one is given. False if it was in that status already.
pub fn change_status(
    card: &mut Card,
    config: &BoardConfig,
    target: &str,
    claim: Option<&str>,
    now: Time,
) -> Result<bool, Refusal> {
    config.check_statuses([target])?;
    if let Some(name) = claim {
        claim_in(card, config, target, name, now)?;
    }
    if card.status == target {
        return Ok(false);
    }
    let reopened = config.is_terminal(&card.status) && !config.is_terminal(target);
    let released = claim.is_none() && (reopened || config.is_held_back(target));
    if config.requires_claim(target) && (released || card.claimed_by.is_none()) {
        return Err(Refusal::ClaimRequired { id: card.id, status: target.to_owned() });
    }
    if released {
        card.release();
    }
    let stamp = clock::utc_stamp(now);
    if config.position(&card.status) == Some(0) || config.is_terminal(target) {
        card.started.get_or_insert_with(|| stamp.clone());
    }
    if config.is_terminal(target) {
        card.completed.get_or_insert(stamp);
    } else if reopened {
        card.completed = None;
    }
    card.status = target.to_owned();
    Ok(true)
}

/// The card to take first has the lesser key: by class, then due date among `fixed-date` cards, priority and id.
pub fn pick_order<'a>(config: &BoardConfig, card: &'a Card) -> impl Ord + use<'a> {
    let class = |name: &str| config.classes.iter().position(|class| class == name);
    let due = if card.class == "fixed-date" { card.due.as_deref() } else { None };
    let class = class(&card.class).or_else(|| class("standard")).unwrap_or(0);
    (class, due.is_none(), due, config.priority_rank(&card.priority), card.id)
}

/// Whose work is meant, which columns wait for a person, and which tags mark somebody else's cards.
#[derive(Clone, Copy)]
pub struct WorkRules<'a> {
    pub skip_statuses: &'a [String],
    pub skip_tags: &'a [String],
    pub claim: &'a str,
    /// How many cards that wait in review may lie beneath a card that starts.
    pub stack: usize,
}

impl Card {
    /// The agent that its tag asks for.
    pub fn chosen_agent(&self) -> Option<&str> {
        self.tags.iter().find_map(|tag| tag.strip_prefix(AGENT_TAG)).map(str::trim)
    }

    pub fn is_in_review(&self, config: &BoardConfig, skip_statuses: &[String]) -> bool {
        config.review_status(skip_statuses) == Some(&self.status)
    }

    /// Whether it was delivered as a commit, and waits in the review column.
    pub fn awaits_merge(&self, config: &BoardConfig, skip_statuses: &[String]) -> bool {
        self.field(Field::Commit).is_some() && self.is_in_review(config, skip_statuses)
    }

    /// The unfinished cards that it depends on, with those that they depend on.
    pub fn open_dependencies(&self, board: &Snapshot) -> BTreeSet<CardId> {
        // A deleted dependency holds nothing up. An unreadable one may be unfinished.
        let is_open = |other: &Card| !board.config.is_terminal(&other.status) || other.is_undelivered();
        let (mut open, mut queue) = (BTreeSet::new(), self.depends_on.clone());
        while let Some(id) = queue.pop() {
            let other = board.cards.get(&id);
            if id != self.id && other.map_or(board.versions.contains_key(&id), is_open) && open.insert(id) {
                queue.extend(other.iter().flat_map(|other| &other.depends_on));
            }
        }
        open
    }

    /// Whether all of its unfinished dependencies wait in review, and are few enough to be built on.
    fn can_stack(&self, board: &Snapshot, rules: &WorkRules) -> bool {
        let is_delivered = |id: &CardId| {
            board
                .cards
                .get(id)
                .is_some_and(|card| !card.blocked && card.awaits_merge(&board.config, rules.skip_statuses))
        };
        // The direct ones are asked first, so that a long chain of open cards is not walked for each of them.
        let is_settled = |id: &CardId| {
            let is_finished = |card: &Card| board.config.is_terminal(&card.status);
            *id == self.id || is_delivered(id) || board.cards.get(id).is_none_or(is_finished)
        };
        self.depends_on.iter().all(is_settled) && {
            let beneath = self.open_dependencies(board);
            beneath.len() <= rules.stack && beneath.iter().all(is_delivered)
        }
    }
}

/// Whether an unattended agent can do anything with the card now.
pub fn workable(card: &Card, board: &Snapshot, rules: &WorkRules, now: Time) -> bool {
    let config = &board.config;
    // A tag can reserve a card for another job, such as triage. That job ends with the delivery, so a card that is
    // sent back afterwards is left to the board's own agent.
    let is_anothers = rules.skip_tags.iter().any(|tag| card.has_tag(tag)) && card.returned().is_none();
    !card.blocked
        && !config.is_terminal(&card.status)
        && card.status != BACKLOG
        && !rules.skip_statuses.contains(&card.status)
        && !is_anothers
        && !card.awaits_merge(config, rules.skip_statuses)
        && card.can_stack(board, rules)
        && card.live_claim(config, now).is_none_or(|holder| holder == rules.claim)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::parse_time;

    fn noon() -> Time {
        parse_time("2026-02-03T12:00:00Z").unwrap()
    }

    fn card(status: &str, claimed_at: Option<&str>) -> Card {
        let (claimed_by, claimed_at) = (claimed_at.map(|_| "ann".to_owned()), claimed_at.map(str::to_owned));
        Card {
            status: status.to_owned(),
            claimed_by,
            claimed_at,
            ..Card::draft("t", &BoardConfig::default())
        }
    }

    #[test]
    fn a_claim_protects_until_it_expires_or_the_card_is_closed() {
        let check = |card: Card, caller| check_claim(&card, &BoardConfig::default(), caller, noon());
        let (live, expired) = (Some("2026-02-03T11:00:00Z"), Some("2026-02-03T10:59:59Z"));
        assert!(check(card("todo", live), None).is_err());
        assert_eq!(check(card("todo", live), Some("ann")), Ok(None));
        assert_eq!(check(card("done", live), Some("bob")), Ok(None));
        assert_eq!(check(card("todo", expired), Some("bob")).unwrap().unwrap().held_by, "ann");
        assert!(check(card("todo", Some("2020-01-01")), None).is_err(), "a bare date never expires");
    }

    #[test]
    fn a_status_change_keeps_times_and_claims_in_step() {
        let config = BoardConfig::default();
        let mut card = card("backlog", None);
        let mut step =
            |target, claim| change_status(&mut card, &config, target, claim, noon()).map(|_| card.clone());
        assert!(matches!(step("review", None), Err(Refusal::ClaimRequired { .. })));
        assert!(matches!(step("backlog", Some("ann")), Err(Refusal::HeldBack { .. })));
        assert!(step("in-progress", Some("ann")).unwrap().started.is_some());
        assert!(step("done", None).is_ok_and(|done| done.completed.is_some() && done.claimed_by.is_some()));
        assert!(
            matches!(step("review", None), Err(Refusal::ClaimRequired { .. })),
            "reopening releases first"
        );
        assert!(step("todo", None).is_ok_and(|open| open.completed.is_none() && open.claimed_by.is_none()));
    }

    #[test]
    fn cards_are_picked_by_class_then_due_date_then_priority_then_id() {
        let in_order = [
            ("expedite", "low", None),
            ("fixed-date", "low", Some("2026-01-01")),
            ("fixed-date", "high", Some("2026-06-01")),
            ("fixed-date", "critical", None),
            ("unheard-of", "high", None),
            ("standard", "medium", Some("2020-01-01")),
            ("standard", "unheard-of", None),
            ("intangible", "critical", None),
        ];
        let cards = (0..8).rev().zip(in_order).map(|(id, (class, priority, due))| Card {
            id,
            class: class.into(),
            priority: priority.into(),
            due: due.map(Into::into),
            ..Card::default()
        });
        assert!(
            Vec::from_iter(cards)
                .iter()
                .map(|card| pick_order(&BoardConfig::default(), card))
                .is_sorted_by(|a, b| a < b)
        );
    }
}
