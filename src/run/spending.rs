//! Holds a run to its caps while it lasts. What it has used goes into the ledger as it comes, so the runs under way
//! share what is left of a budget, and a killed supervisor takes no figure with it.

use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::gate::budget::{Budgets, Room};
use crate::agent::{Conversation, Cost, Spent, Transcript};
use crate::base::clock;
use crate::exec::Allowance;
use crate::ledger::{self, Ledger, runs};
use crate::process::Ending;

/// Each entry is flushed to disk, and a stream can change its figures thousands of times a second.
const BETWEEN_ENTRIES: Duration = Duration::from_millis(100);

/// Stores a run's conversation whenever that changes, for the case that the supervisor is killed.
pub type Keep<'a> = &'a mut dyn FnMut(Option<Conversation>);

pub(super) struct Spending<'a> {
    budgets: Budgets<'a>,
    token_cap: Option<u64>,
    row: Option<i64>,
    keep: Keep<'a>,
    ledger: Option<Ledger>,
    /// What the other runs had left of each budget at the last entry.
    rooms: Vec<Room>,
    entered: Option<Entry>,
    has_missed_an_entry: bool,
}

struct Entry {
    at: Instant,
    figures: (Spent, Option<Conversation>),
}

impl<'a> Spending<'a> {
    pub fn new(
        budgets: Budgets<'a>,
        token_cap: Option<u64>,
        row: Option<i64>,
        keep: Keep<'a>,
    ) -> Spending<'a> {
        let (ledger, rooms, entered, has_missed_an_entry) = (None, Vec::new(), None, false);
        Spending { budgets, token_cap, row, keep, ledger, rooms, entered, has_missed_an_entry }
    }

    /// Why the budgets let a run with this usage go no further, in words.
    pub fn passed_budget(&self, spent: &Spent) -> Option<String> {
        // No other run would know of what it went on to spend, and after a kill no later one would either.
        if self.has_missed_an_entry && self.budgets.cap_usage() {
            return Some("the ledger cannot record what it spends".to_owned());
        }
        self.rooms.iter().find_map(|room| room.passed_by(usage(spent)))
    }

    fn enter_if_due(&mut self, transcript: &Transcript) {
        if self.entered.as_ref().is_some_and(|entry| entry.at.elapsed() < BETWEEN_ENTRIES) {
            return;
        }
        let figures = (transcript.spent(), transcript.conversation(None));
        if self.entered.as_ref().is_some_and(|entry| entry.figures == figures) {
            return;
        }
        if let Err(error) = self.enter(&figures.0)
            && !std::mem::replace(&mut self.has_missed_an_entry, true)
        {
            let error = ledger::explain(self.budgets.state_dir(), error);
            warn!("other runs cannot see what this one spends: {error:#}");
        }
        (self.keep)(figures.1.clone());
        self.entered = Some(Entry { at: Instant::now(), figures });
    }

    fn enter(&mut self, spent: &Spent) -> Result<()> {
        let Some(row) = self.row else { return Ok(()) };
        if *spent == Spent::default() {
            return Ok(());
        }
        let ledger = match &self.ledger {
            Some(ledger) => ledger,
            None => self.ledger.insert(Ledger::open(self.budgets.state_dir())?),
        };
        runs::note_usage(ledger.connection(), row, usage(spent))?;
        self.budgets.read_edits();
        self.rooms = self.budgets.rooms(ledger.connection(), row, clock::now())?;
        Ok(())
    }
}

impl Allowance for Spending<'_> {
    fn check(&mut self, transcript: &Transcript) -> Option<Ending> {
        self.enter_if_due(transcript);
        let spent = transcript.spent();
        if self.passed_budget(&spent).is_some() {
            return Some(Ending::OverBudget);
        }
        (spent.token_count()? > self.token_cap?).then_some(Ending::Capped)
    }
}

/// As the ledger has it.
pub(super) fn usage(spent: &Spent) -> runs::Usage {
    runs::Usage {
        tokens: spent.token_count(),
        cost_usd: spent.cost.map(Cost::usd),
        cost_estimated: matches!(spent.cost, Some(Cost::Estimated(_))),
    }
}
