//! The cards that wait in review, each with its evidence and the commands that settle it.

mod text;
mod waiting;

use anyhow::Result;
use tracing::{info, warn};

pub use text::{list_text, one_text};
pub use waiting::Waiting;

use crate::base::secrets;
use crate::board::{Card, CardId};
use crate::config::{Config, board_address, own_command};
use crate::delivery::{self, Inspector, Store};
use crate::run::{BoardFacts, Checkout, Machine};

/// How much of the network a look may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Fetch {
    Nothing,
    /// The code, if a card's commit is not here.
    WhatIsMissing,
    CardsAndCode,
}

/// The board as it is after `fetch`. A remote that is away only makes it less fresh.
pub fn facts(machine: &Machine, checkout: &Checkout, fetch: Fetch) -> Result<BoardFacts> {
    let mut facts = BoardFacts::at(machine, checkout)?;
    if facts.distrust.is_some() || fetch == Fetch::Nothing {
        return Ok(facts);
    }
    if fetch == Fetch::CardsAndCode && checkout.has_remote() {
        match checkout.pull() {
            Ok(_) => facts = BoardFacts::at(machine, checkout)?,
            Err(hold) => {
                warn!("this is the board as it was last pulled; {hold}");
                return Ok(facts);
            }
        }
    }
    let inspector = Inspector::new(&machine.config, checkout, &facts);
    let is_wanted = |card: &Card| {
        fetch == Fetch::CardsAndCode || inspector.as_ref().is_ok_and(|inspector| inspector.lacks_work(card))
    };
    let in_review = |card: &&Card| facts.is_in_review(card);
    if facts.board.cards.values().filter(in_review).any(is_wanted) {
        delivery::fetch_for((&machine.config, checkout, &facts), delivery::unmerged(&facts), None)
            .unwrap_or_else(|error| match delivery::unmerged(&facts).next() {
                Some(_) => warn!("this is the code as it was last fetched; {error:#}"),
                None => info!("{error:#}"),
            });
    }
    drop(inspector);
    Ok(facts)
}

/// The cards in one board's review column.
pub fn waiting(config: &Config, checkout: &Checkout, facts: &BoardFacts) -> Result<Vec<Waiting>> {
    let is_in_review = |card: &&Card| facts.is_in_review(card);
    let cards = Vec::from_iter(facts.board.cards.values().filter(is_in_review));
    if cards.is_empty() {
        return Ok(Vec::new());
    }
    let (inspector, address) =
        (Inspector::new(config, checkout, facts)?, board_address(config, &checkout.path));
    let entry = |card| Waiting {
        board: checkout.name(),
        address: address.clone(),
        evidence: inspector.evidence(card),
    };
    Ok(cards.into_iter().map(entry).collect())
}

/// A line for each finished card that cannot get to review yet, as when it waits for its reviewer.
pub fn on_their_way(checkout: &Checkout, facts: &BoardFacts) -> Vec<String> {
    let line = |id: &CardId| {
        let obstacle = Store::of(checkout).open(*id).ok()??.obstacle?;
        Some(format!("{}#{id} is not in review yet, as {}.", checkout.name(), secrets::mask(&obstacle)))
    };
    facts.submitted.iter().filter_map(line).collect()
}

/// One card in review, with its own diff.
pub fn one(
    config: &Config,
    checkout: &Checkout,
    facts: &BoardFacts,
    id: CardId,
) -> Result<(Waiting, String)> {
    let (card, inspector) = (delivery::find_card(checkout, id)?, Inspector::new(config, checkout, facts)?);
    anyhow::ensure!(
        facts.is_in_review(&card),
        "card {id} is in {}, not in review; `{}` lists the cards that are",
        card.status,
        own_command(config, "review")
    );
    let evidence = inspector.evidence(&card);
    let diff = if evidence.base.is_some() { inspector.diff(&card)? } else { String::new() };
    Ok((Waiting { board: checkout.name(), address: board_address(config, &checkout.path), evidence }, diff))
}

pub fn sort_worst_first(waiting: &mut [Waiting]) {
    waiting.sort_by_cached_key(|each| (each.evidence.grade(), each.board.clone(), each.evidence.card));
}
