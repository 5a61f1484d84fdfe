//! What a supervisor does once it holds the board. Everything goes through one [`Shift`], which owns the
//! log and the record, and which leaves the board pushed and the lease freed however the work ends.

mod agent_pass;
mod agent_run;
mod backoff;
mod chores;
mod command;
mod delivery;
mod history;
mod prompt;
mod tally;
mod ticket;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

pub use delivery::Debt;

use super::log::{self, Log};
use super::record::{Notes, Record, Running};
use super::{BoardFacts, BoardState, Checkout, Machine, Progress, Work, lease};
use crate::base::{clock, files};
use crate::board::{Action, Actor, BoardConfig, Card, CardId};
use crate::config::Event;

/// Where and as whom the commands of a pass run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Placement {
    pub dir: PathBuf,
    pub claim: String,
    /// Set when `dir` is a card's worktree.
    pub branch: Option<String>,
    pub env: Vec<(String, String)>,
}

pub struct Shift<'a> {
    machine: &'a Machine,
    checkout: &'a Checkout,
    work: &'a Work,
    facts: BoardFacts,
    record: Record,
    log: Log,
    /// Takes the output instead of `log` while a card is worked in its worktree.
    card_log: Option<Log>,
    /// The latest agent run's row in the ledger.
    row: Option<i64>,
}

impl<'a> Shift<'a> {
    pub fn begin(
        machine: &'a Machine,
        checkout: &'a Checkout,
        work: &'a Work,
        facts: BoardFacts,
        shared: bool,
    ) -> Result<Shift<'a>> {
        let running = Running {
            board: checkout.real_path(),
            pid: std::process::id(),
            started: clock::now(),
            card: None,
            shared,
        };
        let placement = Placement {
            dir: checkout.path.clone(),
            claim: facts.claimant.name_for(None),
            branch: None,
            env: work.env().to_vec(),
        };
        let log = Log::open(log::board_log(checkout), facts.settings.log_max_size)?;
        let record = Record::begin(checkout, Notes { running, placement, ..Notes::default() })?;
        checkout.owe_push();
        Ok(Shift { machine, checkout, work, facts, record, log, card_log: None, row: None })
    }

    /// Carries on where a dead pass stopped.
    pub fn resume(
        machine: &'a Machine,
        checkout: &'a Checkout,
        work: &'a Work,
        facts: BoardFacts,
        mut record: Record,
    ) -> Result<Shift<'a>> {
        let log = Log::open(log::board_log(checkout), facts.settings.log_max_size)?;
        let dead = std::mem::replace(&mut record.notes.running.pid, std::process::id());
        record.save_if_possible();
        let mut shift = Shift { machine, checkout, work, facts, record, log, card_log: None, row: None };
        shift.open_card_log()?;
        shift.event(format!("RECOVER settling what process {dead} left unfinished"));
        Ok(shift)
    }

    /// Does `work`, and then whatever must follow it.
    pub fn complete<T>(mut self, work: impl FnOnce(&mut Shift) -> Result<T>) -> Result<T> {
        let result = work(&mut self);
        self.record.notes.debt.take_if(|debt| debt.is_paid());
        self.record.close();
        if self.machine.stop.signal().is_none() {
            self.checkout.publish();
        } else if let Some(board) = &self.checkout.board
            // After a signal there is no time to wait for a sync.
            && let Err(error) = lease::free_finished(self.checkout, board)
        {
            warn!("{error:#}; the next tick tries again");
        }
        result
    }

    fn card(&self) -> Option<CardId> {
        self.record.notes.running.card
    }

    fn placement(&self) -> &Placement {
        &self.record.notes.placement
    }

    fn open_card_log(&mut self) -> Result<()> {
        let Some(card) = self.card().filter(|_| self.placement().branch.is_some()) else { return Ok(()) };
        let path = log::card_log(&self.machine.config, self.checkout, card);
        path.parent().map(files::make_dir).transpose()?;
        self.card_log = Some(Log::open(path, self.facts.settings.log_max_size)?);
        Ok(())
    }

    fn event(&mut self, event: impl AsRef<str>) {
        let line = log::event_line(event.as_ref(), clock::now());
        info!("{line}");
        self.log.event(&line);
        self.card_log.iter_mut().for_each(|log| log.event(&line));
    }

    fn show(&self, what: String) {
        (self.machine.observer)(Progress::Doing {
            pass: std::process::id(),
            board: self.checkout.name(),
            what,
        });
    }

    /// Sends news of a card. Triage tells of its own cards, in one message for each issue.
    fn tell(&self, event: Event, card: &Card, news: String) {
        if !card.has_tag("triage") {
            self.machine.notify(
                event,
                &self.checkout.path,
                Some(card.id),
                format!("{}: {news}", card.title),
                None,
            );
        }
    }

    /// Changes `.karr.state`. The commands have run by now, so a full disk only warns.
    fn remember<T: Default>(&self, change: impl FnOnce(&mut BoardState) -> T) -> T {
        BoardState::update(self.checkout, change).inspect_err(|error| warn!("{error:#}")).unwrap_or_default()
    }

    /// Changes a card in the foundation's own name, if `change` still wants to when it sees the card.
    fn amend(
        &self,
        id: CardId,
        action: Action,
        mut change: impl FnMut(&mut Card, &BoardConfig) -> bool,
    ) -> Result<Option<Card>> {
        let Some(board) = &self.checkout.board else { return Ok(None) };
        board.amend(id, &Actor::foundation(), action, |card, config| Ok(change(card, config)))
    }
}

/// A signal ended the pass. As an error it unwinds past everything that would judge the run.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
