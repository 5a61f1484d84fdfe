//! Which agent gets which of a board's tickets. Pure.

use chrono::Local;

use super::circumstances::Circumstances;
use super::{BoardFacts, Hold, Plan, Reason};
use crate::agent::Agent;
use crate::base::clock::Time;
use crate::board::{Card, CardId};
use crate::config::Mode;
use crate::run::Work;

/// The cards that get a run of their own although the board's agent picks its cards by itself.
pub(super) fn tagged_tickets(facts: &BoardFacts, now: Time) -> Vec<CardId> {
    if facts.settings.mode == Mode::Ticket || facts.settings.max_iterations == 0 {
        return Vec::new();
    }
    let mut cards = facts.claimant.workable(&facts.board, now);
    cards.retain(|id| facts.board.cards[id].chosen_agent().is_some());
    cards
}

/// The plan for the first of the tickets whose agent can start. That is the one which its tag names, or else one of
/// the board's own `agents`.
pub(super) fn staff(
    facts: &BoardFacts,
    work: &Work,
    cards: Vec<CardId>,
    agents: &[Agent],
    around: &Circumstances,
) -> Result<Plan, Hold> {
    let tag_of = |id: &CardId| facts.board.cards.get(id).and_then(Card::chosen_agent);
    let agent_for = |card: Option<&CardId>| {
        let tagged = match card.and_then(|id| Some((*id, tag_of(id)?))) {
            // Another machine may have that agent.
            Some((id, name)) => {
                vec![
                    (around.named)(name)
                        .map_err(|problem| Reason::Card(id, format!("waits for its agent: {problem}")))?,
                ]
            }
            None => Vec::new(),
        };
        let agents = if tagged.is_empty() { agents } else { &tagged };
        if work.is_on_cards() {
            agents.iter().try_for_each(around.confinement)?;
        }
        check_hours(facts, around.now)?;
        first_available(agents, around.availability).cloned()
    };
    if work.is_on_cards()
        && let Some(name) = facts.settings.reviewer()
    {
        (around.named)(name).map_err(|problem| Reason::Broken(format!("reviewer: {problem}")))?;
    }
    let (mut left, mut first_hold) = (cards, None);
    loop {
        let (tag, agent) = (left.first().and_then(tag_of), agent_for(left.first()));
        let (cards, others): (Vec<_>, Vec<_>) = left.into_iter().partition(|id| tag_of(id) == tag);
        match agent {
            Ok(agent) => return Ok(Plan::Agent { agent: Box::new(agent), cards, others }),
            Err(hold) if hold.is_trouble() => return Err(hold),
            Err(hold) if others.is_empty() => return Err(first_hold.unwrap_or(hold)),
            Err(hold) => (left, first_hold) = (others, first_hold.or(Some(hold))),
        }
    }
}

/// Fails outside the `hours` in which the board lets an agent start.
pub(super) fn check_hours(facts: &BoardFacts, now: Time) -> Result<(), Hold> {
    let Some(hours) = facts.settings.hours else { return Ok(()) };
    let closed = hours.closed_until(now.with_timezone(&Local));
    closed.map_or(Ok(()), |opens| Err(Reason::OutsideHours(hours.to_string()).until(opens.to_utc())))
}

/// The first agent that can start; or else the hold that ends soonest.
fn first_available<'a>(
    agents: &'a [Agent],
    availability: &dyn Fn(&Agent) -> Result<(), Hold>,
) -> Result<&'a Agent, Hold> {
    let mut holds = Vec::new();
    for agent in agents {
        match availability(agent) {
            Ok(()) => return Ok(agent),
            Err(hold) => holds.push(hold),
        }
    }
    let soonest = holds.into_iter().min_by_key(|hold| (!hold.is_trouble(), hold.until.is_none(), hold.until));
    Err(soonest.unwrap_or_else(|| Reason::NoAgent.into()))
}
