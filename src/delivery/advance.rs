//! Takes a delivery as far as it can go now: gathers the facts, asks for the step, takes it and stores the result.

use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::next::{Facts, Step, next};
use super::{Delivery, Stage, Store, card, checks};
use crate::base::clock;
use crate::base::lock::Lock;
use crate::config::Workspace;
use crate::exec::Interrupted;
use crate::run::{self, Hold, Pass, Veto};

/// A look at the remote serves the quick steps that follow it at once.
const FRESH: Duration = Duration::from_secs(2);

/// The caller holds the card's lock. `looked` is when the remote last answered, if no command has run since.
/// Returns the stage that it has reached.
pub fn advance(pass: &mut Pass, mut delivery: Delivery, looked: Option<Instant>) -> Result<Stage> {
    let obstacle = match take_steps(pass, &mut delivery, looked) {
        Ok(None) => return Ok(delivery.stage),
        Err(error) if pass.machine.stop.signal().is_some() => return Err(error),
        Ok(Some(away)) => format!("it waits for the remote: {away}"),
        Err(error) => format!("{error:#}"),
    };
    pass.event(format!("WAIT task#{} -- {obstacle}", delivery.card));
    warn!("a later tick goes on with the delivery of card #{}, as {obstacle}", delivery.card);
    delivery.obstacle = Some(obstacle);
    Store::of(pass.checkout).save(&delivery).map(|()| delivery.stage)
}

/// Returns why the remote is out of reach, if that stops it.
fn take_steps(pass: &mut Pass, delivery: &mut Delivery, mut looked: Option<Instant>) -> Result<Option<Hold>> {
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
        if delivery.stage == Stage::Shipping && delivery.run.checks.on_done.is_some() && turn.is_none() {
            turn = Some(Lock::wait(&pass.checkout.private.join("on-done.lock"))?);
        }
        let away = look_if_needed(pass, delivery, &mut looked);
        let step = next(delivery, &facts(pass, delivery, away.as_ref())?);
        if matches!(step, Step::Verify | Step::RunOnDone) {
            looked = None;
        }
        delivery.stage = match step {
            Step::TakeCommit => checks::take_commit(pass, delivery)?,
            Step::Verify => checks::verify(pass, delivery)?,
            Step::MoveCard => card::move_on(pass, delivery)?,
            Step::RunOnDone => checks::run_on_done(pass, delivery)?,
            Step::Announce => card::announce(pass, delivery)?,
            Step::SendBack(feedback) => card::send_back(pass, delivery, feedback)?,
            Step::VerifyBase(feedback) => {
                checks::verify_base(pass, delivery).map(|()| Stage::Returned(feedback))?
            }
            Step::Become(stage) => stage,
            Step::Wait => return Ok(away),
            // A kill may have come between the last stage and the move of its file.
            Step::Rest => return store.save(delivery).map(|()| None),
        };
        if let Stage::Withdrawn(veto) = &delivery.stage {
            pass.event(format!("VETO task#{id} -- {veto}, so nothing is delivered"));
            run::release_claim(pass, id, delivery.standing.claim())?;
        }
        delivery.obstacle = None;
        store.save(delivery)?;
        if delivery.stage.is_over() {
            return Ok(None);
        }
    }
}

/// Returns why the remote is out of reach, if it is.
fn look_if_needed(pass: &Pass, delivery: &Delivery, looked: &mut Option<Instant>) -> Option<Hold> {
    let is_past_any_veto =
        delivery.stage.is_over() || matches!(delivery.stage, Stage::Shipped | Stage::DoubtingBase(_));
    if is_past_any_veto || looked.is_some_and(|looked| looked.elapsed() < FRESH) {
        return None;
    }
    let away = pass.remote.look(pass.checkout).err();
    *looked = away.is_none().then(Instant::now);
    away
}

fn facts(pass: &Pass, delivery: &Delivery, away: Option<&Hold>) -> Result<Facts> {
    let is_remote_away = away.is_some();
    let Some(board) = &pass.checkout.board else {
        return Ok(Facts { veto: Some(Veto::Deleted), is_written: false, is_remote_away });
    };
    let (card, config) = (board.card(delivery.card)?, board.config()?);
    let on_card =
        delivery.standing.veto(card.as_ref(), &config, &pass.facts.settings.skip_statuses, clock::now());
    // Once a card is in its column, any move out of it takes the delivery back.
    let sent_back =
        card.as_ref().filter(|card| delivery.stage == Stage::Shipping && card.status != delivery.target);
    let veto = on_card
        .or_else(|| sent_back.map(|card| Veto::Shelved(card.status.clone())))
        .or_else(|| pass.remote.veto())
        .or(checks::veto_on_branch(pass, delivery)?);
    Ok(Facts { veto, is_written: card.is_some_and(|card| delivery.is_written_to(&card)), is_remote_away })
}
