//! Takes a delivery as far as it can go now: gathers the facts, asks for the step, takes it and stores the result.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracing::warn;

use super::next::{Facts, Step, next};
use super::send_back::send_back;
use super::{Delivery, Stage, Store, card, checks, landing, reviewer};
use crate::base::lock::{Access, Lock};
use crate::base::{clock, waits};
use crate::board::Card;
use crate::config::Workspace;
use crate::exec::Interrupted;
use crate::run::{self, Hold, Pass, Veto};

/// A look at the remote serves the quick steps that follow it at once.
const FRESH: Duration = Duration::from_secs(2);

/// What keeps a delivery from its next step, and passes by itself.
pub(super) enum Wait {
    Remote(Hold),
    Reviewer(Hold),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Wait::Remote(hold) => write!(f, "it waits for the remote: {hold}"),
            Wait::Reviewer(hold) => write!(f, "it waits for its reviewer: {hold}"),
        }
    }
}

/// The caller holds the card's lock. `looked` is when the remote last answered, if no command has run since.
/// Returns the stage that it has reached.
pub fn advance(pass: &mut Pass, mut delivery: Delivery, looked: Option<Instant>) -> Result<Stage> {
    let taken = take_steps(pass, &mut delivery, looked);
    // A limit or a budget is the ordinary course of things, and has a notification of its own.
    let is_trouble = !matches!(taken, Ok(Some(Wait::Reviewer(_))));
    let obstacle = match taken {
        Ok(None) => return Ok(delivery.stage),
        Err(error) if pass.machine.stop.signal().is_some() => return Err(error),
        Ok(Some(wait)) => wait.to_string(),
        Err(error) => format!("{error:#}"),
    };
    pass.event(format!("WAIT task#{} -- {obstacle}", delivery.card));
    if is_trouble {
        warn!("a later tick goes on with the delivery of card #{}, as {obstacle}", delivery.card);
    }
    delivery.obstacle = Some(obstacle);
    Store::of(pass.checkout).save(&delivery).map(|()| delivery.stage)
}

/// Returns what it has to wait for, if it is not over.
pub(super) fn take_steps(
    pass: &mut Pass,
    delivery: &mut Delivery,
    mut looked: Option<Instant>,
) -> Result<Option<Wait>> {
    let (store, id) = (Store::of(pass.checkout), delivery.card);
    let lease = delivery
        .run
        .lease
        .clone()
        .filter(|lease| pass.checkout.repo().is_some_and(|repo| lease.was_taken(repo)));
    if pass.remote.lease() != lease {
        pass.remote.hold(lease);
    }
    pass.log_apart((delivery.run.workspace == Workspace::Worktree).then_some(id))?;
    let mut turn = None;
    loop {
        if pass.machine.stop.signal().is_some() {
            return Err(Interrupted.into());
        }
        // Merges and pushes of cards that finish together would trip over each other. The wait comes before the
        // look, which it would otherwise outdate.
        if turn.is_none() {
            turn = take_turn(pass, delivery)?;
        }
        let away = look_if_needed(pass, delivery, &mut looked);
        let seen = pass.checkout.board.as_ref().map(|board| board.card(id)).transpose()?.flatten();
        let step = next(delivery, &facts(pass, delivery, seen.as_ref(), away.as_ref())?);
        // These take time, and the last may find that the card has changed on the remote.
        if matches!(
            step,
            Step::Verify | Step::Review | Step::RunOnDone | Step::VerifyMerge(_) | Step::MoveBase(_)
        ) {
            looked = None;
        }
        delivery.stage = match step {
            Step::TakeCommit => checks::take_commit(pass, delivery)?,
            Step::Verify => checks::verify(pass, delivery)?,
            Step::Review => match reviewer::review(pass, delivery)? {
                Ok(stage) => stage,
                Err(hold) => {
                    pass.machine.announce(&pass.checkout.path, &hold);
                    return Ok(Some(Wait::Reviewer(hold)));
                }
            },
            Step::MoveCard => card::move_on(pass, delivery)?,
            Step::RunOnDone => checks::run_on_done(pass, delivery)?,
            Step::Announce => card::announce(pass, delivery)?,
            Step::SendBack(feedback) => send_back(pass, delivery, feedback)?,
            Step::VerifyBase(feedback) => {
                checks::verify_base(pass, delivery).map(|()| Stage::Returned(feedback))?
            }
            Step::Merge => landing::merge(pass, delivery)?,
            Step::VerifyMerge(candidate) => landing::verify(pass, delivery, candidate)?,
            Step::MoveBase(candidate) => {
                landing::move_base(pass, delivery, candidate, &seen.context("its card is gone")?)?
            }
            Step::Close(base) => landing::close(pass, delivery, base)?,
            Step::Become(stage) => stage,
            Step::Wait => return Ok(away.map(Wait::Remote)),
            // A kill may have come between the last stage and the move of its file.
            Step::Rest => return store.save(delivery).map(|()| None),
        };
        delivery.log_end(pass);
        if matches!(delivery.stage, Stage::Withdrawn(_)) && delivery.approval.is_none() {
            run::release_claim(pass, id, delivery.standing.claim())?;
        }
        delivery.obstacle = None;
        store.save(delivery)?;
        if delivery.stage.is_over() {
            return Ok(None);
        }
    }
}

impl Delivery {
    /// For the ends that no step tells of by itself.
    pub(super) fn log_end(&self, pass: &mut Pass) {
        let (id, undone) = (self.card, if self.approval.is_some() { "landed" } else { "delivered" });
        match &self.stage {
            Stage::Withdrawn(veto) => pass.event(format!("VETO task#{id} -- {veto}, so nothing is {undone}")),
            Stage::Unlanded(why) => pass.event(format!("NOT-LANDED task#{id} -- {why}")),
            _ => {}
        }
    }
}

/// Waits for the lock that this stage needs, if it needs one.
fn take_turn(pass: &Pass, delivery: &Delivery) -> Result<Option<Lock>> {
    let name = match delivery.stage {
        Stage::Shipping if delivery.run.checks.on_done.is_some() => "on-done.lock",
        Stage::Approved | Stage::Merged(_) | Stage::Cleared(_) => "landing.lock",
        _ => return Ok(None),
    };
    pass.runner.show(format!("waiting for the turn of #{}", delivery.card));
    let attempt = || match pass.machine.stop.signal() {
        Some(_) => Some(Err(Interrupted.into())),
        None => Lock::attempt(&pass.checkout.private.join(name), Access::Exclusive).transpose(),
    };
    waits::within(Duration::MAX, attempt).transpose()
}

/// Returns why the remote is out of reach, if it is.
fn look_if_needed(pass: &Pass, delivery: &Delivery, looked: &mut Option<Instant>) -> Option<Hold> {
    let is_past_any_veto = delivery.stage.is_over()
        || matches!(delivery.stage, Stage::Shipped | Stage::DoubtingBase(_) | Stage::OnBase(_));
    if is_past_any_veto || looked.is_some_and(|looked| looked.elapsed() < FRESH) {
        return None;
    }
    let away = pass.remote.look(pass.checkout).err();
    *looked = away.is_none().then(Instant::now);
    away
}

fn facts(pass: &Pass, delivery: &Delivery, card: Option<&Card>, away: Option<&Hold>) -> Result<Facts> {
    let is_remote_away = away.is_some();
    let Some(board) = &pass.checkout.board else {
        return Ok(Facts { veto: Some(Veto::Deleted), is_written: false, is_remote_away });
    };
    let config = board.config()?;
    let on_card = delivery.standing.veto(card, &config, &pass.facts.settings.skip_statuses, clock::now());
    // Once a card is in its column, any move out of it takes the delivery back.
    let sent_back = card.filter(|card| delivery.stage == Stage::Shipping && card.status != delivery.target);
    let veto = on_card
        .or_else(|| sent_back.map(|card| Veto::Shelved(card.status.clone())))
        .or_else(|| pass.remote.veto())
        .or(checks::veto_on_branch(pass, delivery)?);
    Ok(Facts { veto, is_written: card.is_some_and(|card| delivery.is_written_to(card)), is_remote_away })
}
