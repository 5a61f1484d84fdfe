//! What each of a person's commands on a card starts from: the board as the remote has it, and the card.

use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::info;

use super::{fetch_for, unmerged};
use crate::board::{Card, CardId};
use crate::run::{BoardFacts, Checkout, Machine};

/// Pulls the cards and fetches the code first, unless it is a dry run. Fails without the board's remote, where somebody
/// may have settled the card already.
pub fn latest_facts(machine: &Machine, checkout: &Checkout) -> Result<BoardFacts> {
    let (mut facts, path) = (BoardFacts::at(machine, checkout)?, checkout.path.display());
    if let Some(why) = &facts.distrust {
        bail!("{path} is {why}");
    }
    if !machine.dry_run {
        checkout.pull().map_err(|hold| anyhow!("nothing was changed in {path}: {hold}"))?;
    }
    ensure!(checkout.is_board()?, "{path} has no board; name a card of one as BOARD#ID");
    facts.refresh(machine, checkout)?;
    if !machine.dry_run {
        // Even a clone that works no cards in worktrees may be asked about one that was. A landing fetches its own base
        // once more, and fails there if it must.
        fetch_for((&machine.config, checkout, &facts), unmerged(&facts), None)
            .unwrap_or_else(|error| info!("{error:#}"));
    }
    Ok(facts)
}

/// The whole card, also if it is a finished one.
pub fn find_card(checkout: &Checkout, id: CardId) -> Result<Card> {
    let found = checkout.board.as_ref().map(|board| board.card(id)).transpose()?.flatten();
    found
        .with_context(|| format!("there is no card {id} in {}; `karr list` shows its cards", checkout.name()))
}
