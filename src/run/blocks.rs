//! Takes a card out of the agents' hands: blocks one that has had its share of runs, tells of one that its agent has
//! blocked, and releases one after a veto.

use anyhow::Result;
use tracing::info;

use super::{Judged, Pass};
use crate::base::clock;
use crate::board::{Action, Blocker, CardId};
use crate::config::{Event, board_address, own_command};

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

/// Tells the owner of the cards that the agent itself has blocked. A question has a notification of its own.
pub(super) fn announce_blocks(pass: &mut Pass, run: &Judged) {
    let was_open = |id: &CardId| run.before.cards.get(id).is_some_and(|card| !card.blocked);
    for (id, _) in run.acts.touched.iter().filter(|(id, left)| left.is_blocked() && was_open(id)) {
        if let Some(card) =
            pass.facts.board.cards.get(id).filter(|card| card.blocked && card.blocker == Blocker::Run)
        {
            let reason = card.why_blocked().to_owned();
            let (config, path) = (&pass.machine.config, &pass.checkout.path);
            let answer = own_command(config, &format!("revise {}#{id} -m TEXT", board_address(config, path)));
            pass.tell(Event::Blocked, card, &format!("its agent blocked it: {reason}\nTo answer: {answer}"));
            pass.event(format!("BLOCKED task#{id} by its agent: {reason}"));
        }
    }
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
