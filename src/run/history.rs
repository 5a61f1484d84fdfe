//! Puts each agent run into the ledger: reserved before it starts, completed as soon as it ends. Until the ledger
//! has a result, the pass's record does, so that neither a kill nor a full disk leaves a run unfinished there.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::gate::budget::{Budgets, Uncounted};
use super::record::Running;
use super::{Halt, Pass};
use crate::agent::Agent;
use crate::base::clock::{SECOND, Time};
use crate::board::CardId;
use crate::classify::Usage;
use crate::ledger::{self, Ledger, runs};

/// Names a row by its start, which unlike its id is known before the row is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    state_dir: PathBuf,
    started: Time,
    /// `None` stands for a run that was cut off.
    end: Option<runs::End>,
}

impl Row {
    pub(super) fn close(&self, pass: &Running) -> Result<()> {
        let close = || {
            let Some(ledger) = Ledger::open_existing(&self.state_dir)? else { return Ok(()) };
            let cut_off = runs::End { outcome: runs::INTERRUPTED.to_owned(), ..runs::End::default() };
            let db = ledger.connection();
            let rows = runs::since(db, runs::Scope::Board(&pass.board), self.started - SECOND)?;
            let own = rows.iter().find(|run| {
                (run.started.timestamp_millis(), run.card) == (self.started.timestamp_millis(), pass.card)
            });
            own.map_or(Ok(()), |run| runs::finish(db, run.id, None, self.end.as_ref().unwrap_or(&cut_off)))
        };
        close().map_err(|error| ledger::explain(&self.state_dir, error))
    }
}

/// Reserves a run in the budgets. Returns its row, unless the ledger is unusable and no budget depends on it.
pub(super) fn reserve(pass: &mut Pass, agent: &Agent, now: Time) -> Result<Option<i64>, Halt> {
    let config = &pass.machine.config;
    // First, so that what the last run cost counts against this one.
    pass.record.close_rows();
    pass.record.notes.open_rows.push(Row { state_dir: config.state_dir.clone(), started: now, end: None });
    let budgets = Budgets::of(config, pass.checkout, &pass.facts.settings, agent);
    let reserved =
        pass.record.save().map_err(Halt::from).and_then(|()| Ok(budgets.reserve(pass.card(), now)?));
    reserved.inspect_err(|_| _ = pass.record.notes.open_rows.pop())
}

/// Takes back a run whose command never started.
pub(super) fn cancel(pass: &mut Pass, row: Option<i64>) {
    close(pass, row, runs::cancel);
}

/// `card` names the run's card if none was assigned beforehand.
pub(super) fn finish(pass: &mut Pass, row: Option<i64>, card: Option<CardId>, end: &runs::End) {
    if let Some(open) = pass.record.notes.open_rows.last_mut() {
        open.end = Some(end.clone());
    }
    close(pass, row, |db, id| runs::finish(db, id, card, end));
}

/// If the ledger cannot be written now, the record keeps the row for a later tick to close.
fn close(pass: &mut Pass, row: Option<i64>, write: impl FnOnce(&rusqlite::Connection, i64) -> Result<()>) {
    if row.is_none_or(|id| in_ledger(pass, |db| write(db, id))) {
        pass.record.notes.open_rows.pop();
    }
}

/// Only a budget that bounds nothing is worth a mail from cron.
pub(super) fn note_uncounted(pass: &mut Pass, agent: &Agent, usage: &Usage) {
    let budgets = Budgets::of(&pass.machine.config, pass.checkout, &pass.facts.settings, agent);
    for Uncounted { cap, is_unbounded } in budgets.uncounted(usage) {
        pass.event(format!("NOTE {cap} cannot count this run, which reported no such figure"));
        if is_unbounded {
            let board = pass.checkout.path.display();
            warn!(
                "{cap} cannot count the run in {board}, which reported no such figure; add a cap on `runs`"
            );
        }
    }
}

/// Whether it was written.
pub fn in_ledger(pass: &Pass, write: impl FnOnce(&rusqlite::Connection) -> Result<()>) -> bool {
    let state_dir = &pass.machine.config.state_dir;
    Ledger::open(state_dir)
        .and_then(|ledger| write(ledger.connection()))
        .map_err(|error| ledger::explain(state_dir, error))
        .inspect_err(|error| warn!("the history of {} has a gap: {error:#}", pass.checkout.path.display()))
        .is_ok()
}
