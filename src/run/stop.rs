//! A person's `stop`. Blocking a card is the veto that ends its run, on any machine. A run that has no assigned card
//! is ended by a signal to its supervisor.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::warn;

use super::record::{self, Running};
use super::{BoardFacts, Checkout, Machine};
use crate::base::{clock, waits};
use crate::board::{Action, Actor, CardId};

/// A command gets some seconds to end by itself, and its work is saved after that.
const PATIENCE: Duration = Duration::from_secs(30);
const REASON: &str = "stopped by a person";

pub struct Stopped {
    /// The cards that it blocks.
    pub cards: Vec<CardId>,
    /// How many runs of this machine it ends.
    pub runs: usize,
    /// How many of those were still ending when it stopped waiting.
    pub lingering: usize,
}

/// Stops the run on `card`, or without one every run on the board.
pub fn stop(machine: &Machine, checkout: &Checkout, actor: &Actor, card: Option<CardId>) -> Result<Stopped> {
    let mut facts = BoardFacts::at(machine, checkout)?;
    let running = facts.passes.running.clone();
    // Stopping a run on this machine must not wait for the network, so the pull is only for one elsewhere.
    if card.is_some()
        && running.is_empty()
        && !machine.dry_run
        && let Err(hold) = checkout.pull()
    {
        warn!("{hold}");
    }
    facts.refresh(machine, checkout)?;
    let held = facts.held_cards(clock::now());
    let is_meant = |pass: &&Running| match (card, pass.card) {
        (Some(card), None) => held.contains(&card),
        (wanted, assigned) => wanted.is_none() || wanted == assigned,
    };
    let passes = Vec::from_iter(running.iter().filter(is_meant));
    let cards = match card {
        Some(id) => vec![open_card(&facts, id)?],
        // An agent that picks its own cards would be started on the same ones again by the next tick.
        None => passes.iter().flat_map(|pass| pass.card.map_or(held.clone(), |id| vec![id])).collect(),
    };
    if machine.dry_run {
        return Ok(Stopped { cards, runs: passes.len(), lingering: 0 });
    }
    let cards = block(checkout, actor, cards)?;
    passes
        .iter()
        .filter(|pass| pass.card.is_none())
        .try_for_each(|pass| record::interrupt(checkout, pass))?;
    checkout.publish();
    let lingering = || {
        let now_running = record::passes(checkout).running;
        passes.iter().filter(|pass| now_running.iter().any(|other| other.started == pass.started)).count()
    };
    waits::within(PATIENCE, || (lingering() == 0).then_some(()));
    Ok(Stopped { cards, runs: passes.len(), lingering: lingering() })
}

fn open_card(facts: &BoardFacts, id: CardId) -> Result<CardId> {
    let card = facts
        .board
        .cards
        .get(&id)
        .with_context(|| format!("there is no card {id}; `karr list` shows them"))?;
    if facts.board.config.is_terminal(&card.status) {
        bail!("card {id} is {}, so no run has it; `karr-foundation status` lists the runs", card.status);
    }
    Ok(id)
}

/// Returns the cards that are blocked now. One that was finished meanwhile is not.
fn block(checkout: &Checkout, actor: &Actor, cards: Vec<CardId>) -> Result<Vec<CardId>> {
    let (Some(board), mut blocked) = (&checkout.board, Vec::new()) else { return Ok(Vec::new()) };
    checkout.owe_push();
    for id in cards {
        let written = board.amend(id, actor, Action::Edit, |card, config| {
            if !card.blocked {
                card.block(REASON);
            }
            card.release();
            Ok(!config.is_terminal(&card.status))
        })?;
        blocked.extend(written.map(|card| card.id));
    }
    Ok(blocked)
}
