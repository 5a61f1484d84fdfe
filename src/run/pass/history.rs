//! Puts each agent run into the ledger: reserved before it starts, completed as soon as it ends.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::Shift;
use super::command::{AgentRan, Role};
use crate::agent::Agent;
use crate::base::clock;
use crate::board::CardId;
use crate::classify::{Usage, Verdict};
use crate::ledger::{self, Ledger, runs};
use crate::process::Ending;
use crate::run::Outcome;
use crate::run::gate::budget::{Budgets, Uncounted};
use crate::run::record::OpenRow;

impl Shift<'_> {
    /// Reserves a run in the budgets and runs it. [`Shift::finish_row`] completes its row.
    pub(super) fn recorded_run(
        &mut self,
        role: Role,
        agent: &Agent,
        prompt: String,
        runtime: Option<Duration>,
    ) -> Result<AgentRan> {
        let config = &self.machine.config;
        let started = clock::now();
        // First, so that what the last run cost counts against this one.
        self.record.notes.close_rows();
        self.record.notes.open_rows.push(OpenRow { state_dir: config.state_dir.clone(), started, end: None });
        let budgets = Budgets::of(config, self.checkout, &self.facts.settings, agent);
        let reserved = self.record.save().and_then(|()| Ok(budgets.reserve(self.card(), started)?));
        self.row = reserved.inspect_err(|_| _ = self.record.notes.open_rows.pop())?;
        let ran = self.run_agent(role, agent, prompt, runtime);
        if ran.is_err() {
            self.close_row(runs::cancel);
        }
        ran
    }

    /// If the ledger cannot be written now, the record keeps the row for a later tick to close.
    fn close_row(&mut self, close: impl FnOnce(&rusqlite::Connection, i64) -> Result<()>) {
        if self.row.is_none_or(|id| self.in_ledger(|db| close(db, id))) {
            self.record.notes.open_rows.pop();
        }
    }

    /// Only a budget that bounds nothing is worth a mail from cron.
    fn note_uncounted(&mut self, agent: &Agent, usage: &Usage) {
        let budgets = Budgets::of(&self.machine.config, self.checkout, &self.facts.settings, agent);
        for Uncounted { cap, is_unbounded } in budgets.uncounted(usage) {
            self.event(format!("NOTE {cap} cannot count this run, which reported no such figure"));
            if is_unbounded {
                let board = self.checkout.path.display();
                warn!(
                    "{cap} cannot count the run in {board}, which reported no such figure; add a cap on `runs`"
                );
            }
        }
    }

    pub(super) fn finish_row(
        &mut self,
        agent: &Agent,
        verdict: &Verdict,
        ran: &AgentRan,
        outcome: Outcome,
        card: Option<CardId>,
    ) -> Option<i64> {
        let AgentRan { ending, elapsed, .. } = *ran;
        let outcome = match (ending, &verdict.fault) {
            (Ending::Interrupted(_), _) => runs::INTERRUPTED.to_owned(),
            (_, Some(_)) => Outcome::CommonError.to_string(),
            (_, None) => {
                self.note_uncounted(agent, &verdict.usage);
                outcome.to_string()
            }
        };
        let end = runs::End {
            seconds: Some(elapsed.as_millis() as f64 / 1000.0),
            outcome,
            class: verdict.fault.as_ref().map(|fault| fault.class.to_string()),
            exit: Some(ending.exit_code()),
            tokens: verdict.usage.tokens,
            cost_usd: verdict.usage.cost_usd,
        };
        self.record.notes.open_rows.last_mut()?.end = Some(end.clone());
        self.close_row(|db, id| runs::finish(db, id, card, &end));
        self.row
    }

    /// Whether it was written.
    pub(super) fn in_ledger(&self, write: impl FnOnce(&rusqlite::Connection) -> Result<()>) -> bool {
        let state_dir = &self.machine.config.state_dir;
        Ledger::open(state_dir)
            .and_then(|ledger| write(ledger.connection()))
            .map_err(|error| ledger::explain(state_dir, error))
            .inspect_err(|error| {
                warn!("the history of {} has a gap: {error:#}", self.checkout.path.display())
            })
            .is_ok()
    }
}
