//! Reads runs from the ledger: those under way on a board, with what each has cost so far, and those of a period.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use crate::base::clock::{self, SECOND, Time};
use crate::board::CardId;
use crate::config::Config;
use crate::ledger::Ledger;
use crate::ledger::runs::{self, Delivery, RUNNING, Run, Scope};
use crate::run::record::Running;
use crate::run::{BoardFacts, Checkout};

pub struct LiveRun {
    pub card: Option<CardId>,
    pub worker: Worker,
    pub started: Time,
    pub cost_usd: Option<f64>,
}

pub enum Worker {
    Agent(String),
    Command,
    /// No agent just now: `setup`, a check, a landing or one of the owner's commands.
    Supervisor,
}

impl LiveRun {
    pub fn elapsed(&self, now: Time) -> Duration {
        Duration::from_secs(clock::between(self.started, now).as_secs())
    }
}

pub fn live_runs(config: &Config, checkout: &Checkout, facts: &BoardFacts, now: Time) -> Vec<LiveRun> {
    let Some(earliest) = facts.passes.running.iter().map(|pass| pass.started).min() else {
        return Vec::new();
    };
    let rows = || match Ledger::open_existing(&config.state_dir)? {
        Some(ledger) => {
            runs::since(ledger.connection(), Scope::Board(&checkout.real_path()), earliest - SECOND)
        }
        None => Ok(Vec::new()),
    };
    let rows = rows().inspect_err(|error| warn!("{error:#}")).unwrap_or_default();
    let live =
        |pass: &Running| match rows.iter().rfind(|row| row.end.outcome == RUNNING && row.card == pass.card) {
            Some(row) => LiveRun {
                // An agent that picks its own card shows which by its claim.
                card: pass.card.or_else(|| facts.held_cards(now).first().copied()),
                worker: row.agent.clone().map_or(Worker::Command, Worker::Agent),
                started: row.started,
                cost_usd: row.end.usage.cost_usd,
            },
            None => {
                LiveRun { card: pass.card, worker: Worker::Supervisor, started: pass.started, cost_usd: None }
            }
        };
    let mut found = Vec::from_iter(facts.passes.running.iter().map(live));
    found.sort_by_key(|run| run.card);
    found
}

/// The runs and deliveries after `since`, oldest first.
pub fn recorded(config: &Config, since: Time) -> Result<(Vec<Run>, Vec<Delivery>)> {
    let Some(ledger) = Ledger::open_existing(&config.state_dir)? else { return Ok(Default::default()) };
    let db = ledger.connection();
    Ok((runs::since(db, Scope::Machine, since)?, runs::deliveries_since(db, since)?))
}
