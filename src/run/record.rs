//! What a pass writes down so that another can clean up if its supervisor is killed: its processes, its
//! ledger row, its lease, and the checks that it still owes.
//!
//! A pass has `ID.journal`, `ID.json` and `ID.family` in the board's private `runs` directory. Its supervisor
//! holds a lock on the journal, so a record whose journal is free belongs to a dead pass.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::Site;
use super::pass::{Debt, Lease, Placement};
use crate::base::clock::Time;
use crate::base::files;
use crate::base::lock::{self, Access, Lock};
use crate::board::{CardId, journal};
use crate::config::Config;
use crate::ledger::{Ledger, runs};
use crate::process::Family;

/// Marks the processes of a pass, and tells `karr` that it runs inside one.
const RUN_VARIABLE: &str = "KARR_RUN";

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
    /// The state directory and the row of the agent run in progress.
    pub ledger_run: Option<(PathBuf, i64)>,
    pub lease: Option<Lease>,
    pub debt: Option<Debt>,
}

impl Notes {
    fn owes(&self) -> bool {
        self.debt.is_some() || self.lease.is_some()
    }

    /// Linked worktrees share their records, and each settles its own.
    fn is_owed_by(&self, site: &Site) -> bool {
        self.owes() && self.running.board == site.real_path()
    }
}

/// A record that this process holds.
pub struct Record {
    pub id: String,
    pub journal: PathBuf,
    pub notes: Notes,
    _lock: Lock,
}

impl Record {
    pub fn begin(site: &Site, notes: Notes) -> Result<Record> {
        let id = format!("{:016x}", fastrand::u64(..));
        let journal = journal::path(&site.private, &id);
        files::make_dir(&runs_dir(site))?;
        let record = Record { _lock: Lock::wait(&journal)?, id, journal, notes };
        record.save()?;
        Ok(record)
    }

    /// Takes over a dead pass's record.
    fn adopt(journal: PathBuf) -> Result<Option<Record>> {
        let Some(lock) = Lock::attempt(&journal, Access::Exclusive)? else { return Ok(None) };
        let id = journal.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Some(Record { id, notes: load(&journal, "json").unwrap_or_default(), journal, _lock: lock }))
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

    /// Removes the record, unless it holds something for the next pass to settle.
    pub fn close(self) {
        if self.notes.owes() {
            return self.save_if_possible();
        }
        for extension in ["family", "json", "journal"] {
            if let Err(error) = files::remove(&self.journal.with_extension(extension)) {
                warn!("{error:#}");
            }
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

pub fn passes(site: &Site) -> Passes {
    let mut passes = Passes::default();
    for journal in journals(site) {
        let Some(notes) = load::<Notes>(&journal, "json") else { continue };
        if lock::is_held(&journal) {
            passes.running.push(notes.running);
        } else {
            passes.owed |= notes.is_owed_by(site);
        }
    }
    passes
}

/// Ends the processes that dead passes left in this repository, and closes their ledger rows.
pub fn end_orphans(site: &Site) {
    adopt_dead(site).into_iter().for_each(Record::close);
}

/// [`end_orphans`], handing over one record of this board that has something to settle.
pub fn adopt_owing(site: &Site) -> Option<Record> {
    let mut records = adopt_dead(site);
    let owing =
        records.iter().position(|record| record.notes.is_owed_by(site)).map(|found| records.remove(found));
    records.into_iter().for_each(Record::close);
    owing
}

/// Whether any pass, dead or alive, has yet to check this card.
pub fn is_owed(site: &Site, card: CardId) -> bool {
    let mut notes = journals(site).into_iter().filter_map(|journal| load::<Notes>(&journal, "json"));
    notes.any(|notes| notes.running.card == Some(card) && notes.debt.is_some())
}

fn adopt_dead(site: &Site) -> Vec<Record> {
    let adopt = |journal| Record::adopt(journal).inspect_err(|error| warn!("{error:#}")).ok().flatten();
    let mut records: Vec<Record> =
        journals(site).into_iter().filter(|j| !lock::is_held(j)).filter_map(adopt).collect();
    for record in &mut records {
        info!(
            "ending what is left of the run of process {} in {}",
            record.notes.running.pid,
            site.path.display()
        );
        let survivors = load(&record.journal, "family").unwrap_or_else(|| record.family()).end();
        if !survivors.is_empty() {
            warn!(
                "the processes {survivors:?} of a killed run in {} cannot be ended; end them as their owner",
                site.path.display()
            );
        }
        if let Some((state_dir, id)) = record.notes.ledger_run.take() {
            let end = runs::End { outcome: runs::INTERRUPTED.to_owned(), ..runs::End::default() };
            if let Err(error) =
                Ledger::open(&state_dir).and_then(|ledger| runs::finish(ledger.connection(), id, None, &end))
            {
                warn!("{error:#}");
            }
        }
    }
    records
}

/// [`end_orphans`] for a board that is not open yet.
pub fn end_orphans_at(config: &Config, board: &Path) {
    if let Ok(site) = Site::open(config, &config.candidate(board)) {
        end_orphans(&site);
    }
}

/// Whether a supervisor is at work in this board's repository.
pub fn is_running(config: &Config, board: &Path) -> bool {
    Site::open(config, &config.candidate(board)).is_ok_and(|site| !passes(&site).running.is_empty())
}

fn runs_dir(site: &Site) -> PathBuf {
    site.private.join("runs")
}

fn journals(site: &Site) -> Vec<PathBuf> {
    let paths = runs_dir(site).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "journal")).collect()
}

fn load<T: DeserializeOwned>(journal: &Path, extension: &str) -> Option<T> {
    serde_json::from_slice(&files::read_own(&journal.with_extension(extension)).ok()??).ok()
}
