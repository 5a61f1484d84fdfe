//! Takes a card out of the agents' hands: blocks one that has had its share of runs, and releases one after a veto.

use anyhow::Result;
use tracing::info;

use super::Pass;
use crate::base::clock;
use crate::board::{Action, CardId};
use crate::config::Event;

/// Returns the cards that it blocked. One that somebody else has taken or settled meanwhile is left alone.
pub fn auto_block(pass: &mut Pass, blocks: Vec<(CardId, String)>) -> Result<Vec<CardId>> {
    let mut blocked = Vec::new();
    if blocks.is_empty() {
        return Ok(blocked);
    }
    if let Err(hold) = pass.checkout.pull() {
        info!("{hold}");
    }
    for (id, reason) in blocks {
        let mut holder = None;
        let written = pass.amend(id, Action::Edit, |card, config| {
            let is_ours = pass.facts.claimant.holds(card);
            holder = if is_ours { None } else { card.live_claim(config, clock::now()).map(str::to_owned) };
            let is_ours_to_block = holder.is_none() && !card.blocked && !config.is_terminal(&card.status);
            card.block(&reason);
            card.ascribe_block_to_run();
            Ok(is_ours_to_block)
        })?;
        if let Some(card) = written {
            pass.event(format!("AUTOBLOCK task#{id}: {reason}"));
            // Only its holder may change a claimed card.
            let release = if card.claimed_by.is_some() { " --release" } else { "" };
            pass.tell(
                Event::AutoBlock,
                &card,
                &format!("{reason}. To try again: karr edit {id} --unblock{release}"),
            );
            blocked.push(id);
        } else if let Some(holder) = holder {
            pass.event(format!("AUTOBLOCK-SKIP task#{id}: claimed by {holder}"));
        }
    }
    pass.refresh().map(|()| blocked)
}

/// A claim that its run has no use for any more would keep people from changing the card.
pub fn release_claim(pass: &Pass, card: CardId, claim: &str) -> Result<()> {
    let released = pass.amend(card, Action::Edit, |card, _| {
        let is_ours = card.claimed_by.as_deref() == Some(claim);
        card.release();
        Ok(is_ours)
    });
    released.map(drop)
}
