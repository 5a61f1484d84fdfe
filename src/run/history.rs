//! Puts each agent run into the ledger: reserved before it starts, completed as soon as it ends. Until the ledger
//! has a result, the pass's record does, so that neither a kill nor a full disk leaves a run unfinished there.

use std::path::Path;

use anyhow::Result;
use tracing::warn;

use super::gate::budget::{Budgets, Uncounted};
use super::open_row::OpenRow;
use super::{Checkout, Halt, Machine, Pass, spending};
use crate::agent::{Agent, Spent};
use crate::base::clock::{self, Time};
use crate::base::text;
use crate::board::CardId;
use crate::config::Event;
use crate::ledger::{self, Ledger, runs};

/// Reserves a run in the budgets. Returns its row, unless the ledger is unusable and no budget depends on it.
pub(super) fn reserve(pass: &mut Pass, budgets: &Budgets, now: Time) -> Result<Option<i64>, Halt> {
    let config = &pass.machine.config;
    // Earlier rows are completed first, so that what those runs cost counts against this one.
    pass.record.close_rows();
    pass.record.notes.open_rows.push(OpenRow {
        state_dir: config.state_dir.clone(),
        started: now,
        end: None,
    });
    let reserved =
        pass.record.save().map_err(Halt::from).and_then(|()| Ok(budgets.reserve(pass.card(), now)?));
    reserved.inspect_err(|_| _ = pass.record.notes.open_rows.pop())
}

/// Takes back a run whose command never started, or never asked its model.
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
    if row.is_none_or(|id| in_ledger((pass.machine, pass.checkout), |db| write(db, id))) {
        pass.record.notes.open_rows.pop();
    }
}

/// Logs each cap that could not count the run. If that leaves a budget with no cap that counts, it warns, which makes
/// cron send a mail for every run. Otherwise one notification is enough.
pub(super) fn note_uncounted(pass: &mut Pass, agent: &Agent, spent: &Spent) {
    let board = &pass.checkout.path;
    for Uncounted { cap, is_unbounded } in budgets(pass, agent).uncounted(spending::usage(spent)) {
        pass.event(format!("NOTE {cap} cannot count this run, which reported no such figure"));
        let what = format!("{cap} cannot count the run in {}", board.display());
        if is_unbounded {
            warn!("{what}, which reported no such figure; add a cap on `runs`");
        } else {
            let text = format!(
                "{what}, which reported no such figure, so only that budget's other caps hold; use an agent with a \
                 `kind`, or remove the cap"
            );
            pass.machine.notify(Event::Budget, board, None, text, Some(what));
        }
    }
}

/// Says that a run's answers could not all be counted as they came. That is worth a mail if a cap depends on it.
pub(super) fn note_gap(pass: &mut Pass, agent: &Agent, gap: &str) {
    const FALLBACK: &str = "so the CLI's final totals stand in, which a run that is cut off does not have";
    pass.event(format!("NOTE a session file could not be read ({gap}), {FALLBACK}"));
    if agent.definition.max_run_tokens.is_some() || budgets(pass, agent).caps_usage() {
        warn!(
            "a run may have passed its budget unseen, as a session file could not be read ({}), {FALLBACK}; check the \
             CLI's version, and that its command does not move its directory",
            text::one_line(gap)
        );
    }
}

/// Tells the owner now, and not only when the next tick finds it so.
pub(super) fn announce_spent_budget(pass: &Pass, agent: &Agent) {
    if let Err(hold) = budgets(pass, agent).check(&mut None, clock::now()) {
        pass.machine.announce(&pass.checkout.path, &hold);
    }
}

/// The agent's runs from `since` on, on any card but this one. A plain command is known only on its own board.
pub(super) fn on_other_cards(pass: &Pass, agent: &Agent, card: CardId, since: Time) -> Vec<runs::Run> {
    let (path, mut found) = (pass.checkout.real_path(), Vec::new());
    let scope = agent.name.as_deref().map_or(runs::Scope::Board(&path), runs::Scope::Agent);
    in_ledger((pass.machine, pass.checkout), |db| runs::since(db, scope, since).map(|runs| found = runs));
    found.retain(|run| run.agent == agent.name && !(run.card == Some(card) && path == Path::new(&run.path)));
    found
}

pub(super) fn budgets<'a>(pass: &Pass<'a>, agent: &'a Agent) -> Budgets<'a> {
    let mut budgets = Budgets::of(&pass.machine.config, pass.checkout, &pass.facts.settings, agent);
    budgets.read_edits();
    budgets
}

/// Opens the ledger for `write`, and returns whether that succeeded. A failure only warns.
pub fn in_ledger(
    (machine, checkout): (&Machine, &Checkout),
    write: impl FnOnce(&rusqlite::Connection) -> Result<()>,
) -> bool {
    let state_dir = &machine.config.state_dir;
    Ledger::open(state_dir)
        .and_then(|ledger| write(ledger.connection()))
        .map_err(|error| ledger::explain(state_dir, error))
        .inspect_err(|error| warn!("the history of {} has a gap: {error:#}", checkout.path.display()))
        .is_ok()
}
