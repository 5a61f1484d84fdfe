//! The start of a landing. A person, `land: auto` and a merge by other means all approve a delivery here, and it goes
//! on as any stored delivery does.

use std::time::Duration;

use anyhow::{Result, bail};

use super::advance::take_steps;
use super::{Approval, Approver, Checks, Delivery, Origin, Stage, Store, policy, proposal};
use crate::base::clock;
use crate::base::lock::Lock;
use crate::board::{Card, CardId};
use crate::config::Workspace;
use crate::git::Commit;
use crate::run::confinement::Launcher;
use crate::run::{self, Handling, Pass, Standing};
use crate::workspace;

/// Makes the card this pass's, for as long as the lock lives. `None` if another pass has it for longer than
/// `patience`, or its delivery is not over.
pub(super) fn take_in_hand(pass: &mut Pass, id: CardId, patience: Duration) -> Result<Option<Lock>> {
    let lock = run::card_lock_within(pass.checkout, id, patience)?;
    if lock.is_none() || Store::of(pass.checkout).open(id)?.is_some_and(|open| open.approval.is_none()) {
        return Ok(None);
    }
    // The lock may have come free only because its holder was killed, whose check is then still running.
    run::end_orphans(pass.checkout);
    pass.record.notes.running.card = Some(id);
    pass.record.save().map(|()| lock)
}

/// Lands `commit` as the card's work, and returns how that ended. The caller has the card in hand.
///
/// Unlike a delivery, a landing that cannot go on does not wait. The card is in review all the while, and nobody
/// expects it to land hours after an `accept` has failed or was interrupted. It waits only for a forge's checks.
pub(super) fn land(pass: &mut Pass, card: &Card, commit: Commit, by: Approver) -> Result<Stage> {
    let (store, mut delivery) = (Store::of(pass.checkout), approved(pass, card, commit, by)?);
    store.save(&delivery)?;
    let why = match take_steps(pass, &mut delivery, None) {
        Ok(None) => return Ok(delivery.stage),
        Ok(Some(wait)) => wait.to_string(),
        Err(error) => format!("{error:#}"),
    };
    if matches!(delivery.stage, Stage::OnBase(_) | Stage::Bounced(_)) {
        bail!("{why}; a tick, or another `accept`, goes on with it");
    }
    delivery.stage = Stage::Unlanded(why);
    delivery.log_end(pass);
    store.save(&delivery).map(|()| delivery.stage)
}

/// This machine's delivery of the card, or one that is made from the card, approved with the checks of today.
fn approved(pass: &Pass, card: &Card, commit: Commit, by: Approver) -> Result<Delivery> {
    let (settings, config, now) = (&pass.facts.settings, &pass.facts.board.config, clock::now());
    let standing =
        Standing::of(card, config, &pass.facts.claimant.name_for(Some(card.id)), now).for_landing(card);
    let from_the_card = || {
        let place = pass.place(Some(card.id), &[]).with("KARR_BRANCH", workspace::branch(card.id));
        let run =
            Origin::new(place, (Workspace::Worktree, Launcher::Owner), settings, None, Handling::ByTheBoard);
        Delivery::new(card.id, standing.clone(), &card.status, (config, &settings.skip_statuses), run)
    };
    let own = Store::of(pass.checkout)
        .latest(card.id)?
        .filter(|delivery| delivery.is_named_by(card) && delivery.has_reached_review());
    let mut delivery = own.unwrap_or_else(from_the_card);
    let mut checks = Checks::of(settings);
    if by == Approver::PersonUnchecked {
        checks.verify = None;
    }
    // The base's own compare-and-swap keeps two machines from landing one card, so a landing needs no lease.
    delivery.run.lease = None;
    delivery.history.tries.push(now);
    delivery.history.tries.drain(..delivery.history.tries.len().saturating_sub(policy::QUICK_TRIES));
    delivery.history.rounds = 0;
    let known_base = || pass.workspaces()?.base_of(card, settings.base.as_deref());
    let stage = if by == Approver::Merge { Stage::OnBase(known_base()?) } else { Stage::Approved };
    let approval = Approval { by, commit, checks, version: proposal::approved_version(card) };
    Ok(Delivery { stage, standing, approval: Some(approval), ..delivery })
}
