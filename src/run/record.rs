//! What a pass writes down so that another can clean up if its supervisor is killed: its processes, its
//! ledger row, and the checks that it still owes.
//!
//! A pass has `ID.journal`, `ID.json` and `ID.family` in the board's private `runs` directory. Its supervisor
//! holds a lock on the journal, so a record whose journal is free belongs to a dead pass. Each note is
//! on the disk before the thing that it tells of begins.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::pass::{Debt, Placement};
use super::{Checkout, enter_board};
use crate::base::clock::{SECOND, Time};
use crate::base::files;
use crate::base::lock::{self, Access, Lock};
use crate::board::{CardId, journal};
use crate::config::Config;
use crate::ledger::{self, Ledger, runs};
use crate::process::Family;

/// Marks the processes of a pass, and tells `karr` that it runs inside one.
pub const RUN_VARIABLE: &str = "KARR_RUN";

/// A pass in progress, as others see it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Running {
    pub board: PathBuf,
    pub pid: u32,
    pub started: Time,
    pub card: Option<CardId>,
    /// Whether it keeps to a worktree of its own, and so leaves room for other cards.
    pub shared: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    pub running: Running,
    pub placement: Placement,
    /// The agent runs that the ledger may still have as running, the latest last.
    pub open_rows: Vec<OpenRow>,
    pub debt: Option<Debt>,
}

/// Names a row by its start, which unlike its id is known before the row is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenRow {
    pub state_dir: PathBuf,
    pub started: Time,
    /// Known if the run ended while the ledger could not be written.
    pub end: Option<runs::End>,
}

impl Notes {
    /// Linked worktrees share their records, and each settles its own.
    fn is_owed_by(&self, checkout: &Checkout) -> bool {
        self.debt.is_some() && self.running.board == checkout.real_path()
    }

    /// Closes the rows of runs that are over. Those that cannot be closed now are kept.
    pub fn close_rows(&mut self) {
        self.open_rows.retain(|row| {
            let closed = row.close(&self.running).map_err(|error| ledger::explain(&row.state_dir, error));
            closed.inspect_err(|error| warn!("{error:#}")).is_err()
        });
    }
}

impl OpenRow {
    fn close(&self, pass: &Running) -> Result<()> {
        let Some(ledger) = Ledger::open_existing(&self.state_dir)? else { return Ok(()) };
        let interrupted = runs::End { outcome: runs::INTERRUPTED.to_owned(), ..runs::End::default() };
        let db = ledger.connection();
        for run in runs::since(db, runs::Scope::Board(&pass.board), self.started - SECOND)? {
            if (run.started.timestamp_millis(), run.card) == (self.started.timestamp_millis(), pass.card) {
                runs::finish(db, run.id, None, self.end.as_ref().unwrap_or(&interrupted))?;
            }
        }
        Ok(())
    }
}

/// A record that this process holds.
pub struct Record {
    pub id: String,
    pub journal: PathBuf,
    pub notes: Notes,
    lock: Lock,
}

impl Record {
    pub fn begin(checkout: &Checkout, notes: Notes) -> Result<Record> {
        let id = format!("{:016x}", fastrand::u64(..));
        let journal = journal::path(&checkout.private, &id);
        files::make_dir(&runs_dir(checkout))?;
        let record = Record { lock: Lock::wait(&journal)?, id, journal, notes };
        record.save()?;
        Ok(record)
    }

    /// Takes over the record if its pass is dead.
    fn adopt(journal: PathBuf) -> Result<Option<Record>> {
        // A refusal alone proves nothing, as somebody else's look holds the lock for a moment.
        while !lock::is_held(&journal) {
            let Some(lock) = Lock::attempt(&journal, Access::Exclusive)? else {
                std::thread::sleep(SECOND / 1000);
                continue;
            };
            let id = journal.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let notes = load(&journal, "json").unwrap_or_else(|error| {
                warn!("{error:#}; if that run delivered a card, check the card yourself");
                None
            });
            return Ok(Some(Record { id, notes: notes.unwrap_or_default(), journal, lock }));
        }
        Ok(None)
    }

    pub fn save(&self) -> Result<()> {
        files::replace(&self.journal.with_extension("json"), serde_json::to_vec(&self.notes)?)
    }

    /// For after a command has run, when a full disk must not stop the bookkeeping.
    pub fn save_if_possible(&self) {
        if let Err(error) = self.save() {
            warn!("{error:#}");
        }
    }

    pub fn family(&self) -> Family {
        Family::marked(RUN_VARIABLE, &self.id)
    }

    pub fn save_family(&self, family: &Family) {
        // Without this file the mark in their environment still finds nearly all of them.
        let _ = serde_json::to_vec(family)
            .map(|json| files::replace(&self.journal.with_extension("family"), json));
    }

    /// Shows that the pass is still alive, so that it can be told later how long it lasted.
    pub fn beat(&self) {
        let _ = self.lock.file().set_modified(SystemTime::now());
    }

    pub fn last_beat(&self) -> Option<Time> {
        Some(self.lock.file().metadata().ok()?.modified().ok()?.into())
    }

    /// Removes the record, unless it holds something for a later tick to settle.
    pub fn close(self) {
        if self.notes.debt.is_some() || !self.notes.open_rows.is_empty() {
            return self.save_if_possible();
        }
        // With the drafts that a kill has left, and the journal last, as that is what leads to the others.
        let is_part = |path: &PathBuf| {
            *path != self.journal && path.file_prefix().is_some_and(|prefix| *prefix == *self.id)
        };
        let parts = entries(self.journal.parent().unwrap_or(&self.journal)).filter(is_part);
        if let Err(error) = parts.chain([self.journal.clone()]).try_for_each(|part| files::remove(&part)) {
            warn!("{error:#}");
        }
    }
}

/// The passes of a repository, live and dead.
#[derive(Debug, Default)]
pub struct Passes {
    pub running: Vec<Running>,
    /// Whether a dead pass on this board left something to settle.
    pub owed: bool,
}

pub fn passes(checkout: &Checkout) -> Passes {
    let mut passes = Passes::default();
    for journal in journals(checkout) {
        // A pass whose notes are damaged may be anywhere.
        let Some(notes) = load(&journal, "json").unwrap_or(Some(Notes::default())) else { continue };
        if lock::is_held(&journal) {
            passes.running.push(notes.running);
        } else {
            passes.owed |= notes.is_owed_by(checkout);
        }
    }
    passes
}

/// Ends the processes that dead passes left in this repository, and closes their ledger rows.
pub fn end_orphans(checkout: &Checkout) {
    let _board = enter_board(&checkout.path);
    adopt_dead(checkout).into_iter().for_each(Record::close);
}

/// [`end_orphans`], handing over one record of this board that has something to settle.
pub fn adopt_owing(checkout: &Checkout) -> Option<Record> {
    let mut records = adopt_dead(checkout);
    let owing = records
        .iter()
        .position(|record| record.notes.is_owed_by(checkout))
        .map(|found| records.remove(found));
    records.into_iter().for_each(Record::close);
    owing
}

/// Whether another pass has this card: a live one, or a dead one whose agent or checks may be left.
pub fn is_with_another(checkout: &Checkout, card: CardId, ours: &Record) -> bool {
    let others = journals(checkout).into_iter().filter(|journal| *journal != ours.journal);
    others
        .filter_map(|journal| load::<Notes>(&journal, "json").ok()?)
        .any(|notes| notes.running.card == Some(card) && notes.debt.is_some())
}

/// Whether the pass with this id is neither over nor settled.
pub fn exists(checkout: &Checkout, id: &str) -> bool {
    journal::path(&checkout.private, id).exists()
}

pub fn any_exists(checkout: &Checkout) -> bool {
    !journals(checkout).is_empty()
}

fn adopt_dead(checkout: &Checkout) -> Vec<Record> {
    let adopt = |journal| Record::adopt(journal).inspect_err(|error| warn!("{error:#}")).ok().flatten();
    let mut records: Vec<Record> = journals(checkout).into_iter().filter_map(adopt).collect();
    for record in &mut records {
        info!(
            "ending what is left of the run of process {} in {}",
            record.notes.running.pid,
            checkout.path.display()
        );
        let family = load(&record.journal, "family").ok().flatten();
        let survivors = family.unwrap_or_else(|| record.family()).end();
        if !survivors.is_empty() {
            warn!(
                "the processes {survivors:?} of a killed run in {} cannot be ended; end them as their owner",
                checkout.path.display()
            );
        }
        record.notes.close_rows();
    }
    records
}

/// [`end_orphans`] for a board that is not open yet.
pub fn end_orphans_at(config: &Config, board: &Path) {
    if let Ok(checkout) = Checkout::open(config, &config.candidate(board)) {
        end_orphans(&checkout);
    }
}

/// Whether a supervisor is at work in this board's repository.
pub fn is_running(config: &Config, board: &Path) -> bool {
    Checkout::open(config, &config.candidate(board))
        .is_ok_and(|checkout| !passes(&checkout).running.is_empty())
}

fn runs_dir(checkout: &Checkout) -> PathBuf {
    checkout.private.join("runs")
}

fn journals(checkout: &Checkout) -> Vec<PathBuf> {
    let is_journal = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "journal");
    entries(&runs_dir(checkout)).filter(is_journal).collect()
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn load<T: DeserializeOwned>(journal: &Path, extension: &str) -> Result<Option<T>> {
    let path = journal.with_extension(extension);
    let parsed = files::read_own(&path)?.map(|bytes| serde_json::from_slice(&bytes));
    parsed.transpose().with_context(|| format!("{} is damaged", path.display()))
}
