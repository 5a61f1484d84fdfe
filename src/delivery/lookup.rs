//! What settling a card starts from: the board as the remote has it, the card, and its code.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::info;

use crate::board::{Card, CardId, Field};
use crate::config::{Config, Workspace};
use crate::git::Look;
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

/// The cards in review that may have a commit. Without any, a tick need not fetch the code.
pub fn unmerged(facts: &BoardFacts) -> impl Iterator<Item = &Card> {
    let column = facts.board.config.review_status(&facts.settings.skip_statuses);
    let may_have_a_commit =
        |card: &Card| facts.settings.workspace == Workspace::Worktree || card.field(Field::Commit).is_some();
    facts.board.cards.values().filter(move |card| column == Some(&card.status) && may_have_a_commit(card))
}

/// Brings up to date the board's base, the bases of these cards, and the cards' work.
pub fn fetch_for<'c>(
    (config, checkout, facts): (&Config, &Checkout, &BoardFacts),
    cards: impl Iterator<Item = &'c Card>,
    look: Option<&Look>,
) -> Result<()> {
    let Some(workspaces) = checkout.workspaces(config, &facts.settings) else { return Ok(()) };
    let usual = workspaces.fetch_after(look, facts.settings.base.as_deref());
    let mut others = cards
        .filter_map(|card| workspaces.base_branch_of(card).transpose())
        .collect::<Result<BTreeSet<_>>>()?;
    others.remove(&usual?.name);
    // A card whose own base is gone says so by itself, and must not hold up the others.
    others.iter().for_each(|name| {
        _ = workspaces.fetch_after(look, Some(name)).inspect_err(|error| info!("{error:#}"))
    });
    Ok(())
}
