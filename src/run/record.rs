//! What a pass writes down so that another can go on if its supervisor is killed.
//!
//! A pass has `ID.lock`, `ID.json` and `ID.family` in the board's private `runs` directory. Its supervisor holds
//! the lock, so a record whose lock is free belongs to a dead pass. Each note is on the disk before the thing that
//! it tells of begins, and says what is true if the supervisor dies then.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::{info, warn};

use super::open_row::OpenRow;
use super::{Checkout, Occupancy, enter_board};
use crate::base::clock::{SECOND, Time};
use crate::base::lock::{self, Access, Lock};
use crate::base::{files, stored};
use crate::board::CardId;
use crate::config::Config;
use crate::exec::Trace;
use crate::process;

const LOCK: &str = "lock";
/// The extensions that a record's lock may have. A pass of format 1 locked its journal.
const LOCKS: [&str; 2] = [LOCK, "journal"];

/// A pass in progress, as others see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub board: PathBuf,
    pub pid: u32,
    pub started: Time,
    pub card: Option<CardId>,
    /// Whether it keeps to a card's own directory, and so leaves room for other cards.
    pub shared: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub running: Running,
    /// The results of agent runs that the ledger may not have yet, the latest last.
    pub open_rows: Vec<OpenRow>,
    /// The start of an agent's run that has not been charged to its cards yet.
    pub uncharged_since: Option<Time>,
    /// The card's own directory, until the work in it is saved and shared.
    pub unsaved: Option<PathBuf>,
    /// The checks that a pass of format 1 still owes, and where they are to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debt: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Value>,
}

impl Notes {
    fn is_unfinished(&self) -> bool {
        self.uncharged_since.is_some() || self.unsaved.is_some() || self.debt.is_some()
    }

    /// Linked worktrees share their records, and each finishes its own. A board that has moved takes its old ones.
    fn is_unfinished_in(&self, checkout: &Checkout) -> bool {
        self.is_unfinished() && (self.running.board == checkout.real_path() || !self.running.board.exists())
    }
}

/// A record that this process holds.
pub struct Record {
    pub id: String,
    pub notes: Notes,
    path: PathBuf,
    _lock: Lock,
}

impl Record {
    pub(super) fn begin(checkout: &Checkout, occupancy: Occupancy, now: Time) -> Result<Record> {
        let (id, pid) = (format!("{:016x}", fastrand::u64(..)), std::process::id());
        let shared = occupancy != Occupancy::Whole;
        let running = Running { board: checkout.real_path(), pid, started: now, card: None, shared };
        let path = runs_dir(checkout).join(&id).with_extension(LOCK);
        files::make_dir(&runs_dir(checkout))?;
        let record =
            Record { _lock: Lock::wait(&path)?, id, path, notes: Notes { running, ..Notes::default() } };
        record.save().map(|()| record)
    }

    /// Takes over the record if its pass is dead.
    fn adopt(path: PathBuf) -> Result<Option<Record>> {
        // One failed attempt does not prove that the pass lives, as whoever probes the lock holds it for a moment.
        while !lock::is_held(&path) {
            let Some(lock) = Lock::attempt(&path, Access::Exclusive)? else {
                std::thread::sleep(SECOND / 1000);
                continue;
            };
            let id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let notes = load(&path).unwrap_or_else(|error| {
                warn!("{error:#}; the history may lack the end of that run");
                None
            });
            return Ok(Some(Record { id, notes: notes.unwrap_or_default(), path, _lock: lock }));
        }
        Ok(None)
    }

    pub fn save(&self) -> Result<()> {
        stored::save(&self.path.with_extension("json"), &self.notes)
    }

    /// For after a command has run, when a full disk must not stop the bookkeeping.
    pub fn save_if_possible(&self) {
        if let Err(error) = self.save() {
            warn!("{error:#}");
        }
    }

    /// The file that is locked. In format 1 it listed the agent's writes.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn trace(&self) -> Trace {
        Trace::new(self.dir(), &self.id)
    }

    /// Gives the ledger the results that it lacks. Those that it cannot take now are kept.
    pub(super) fn close_rows(&mut self) {
        let Running { board, card, .. } = &self.notes.running;
        self.notes
            .open_rows
            .retain(|row| row.close(board, *card).inspect_err(|error| warn!("{error:#}")).is_err());
    }

    /// Removes the record, unless it holds something for a later tick to finish.
    pub fn close(self) {
        if self.notes.is_unfinished() || !self.notes.open_rows.is_empty() {
            return self.save_if_possible();
        }
        // This includes half-written files that a kill has left. The lock goes last, because a later tick finds the
        // other files by it.
        let is_part = |path: &PathBuf| {
            *path != self.path && path.file_prefix().is_some_and(|prefix| *prefix == *self.id)
        };
        let parts = files::entries(self.dir()).filter(is_part);
        if let Err(error) = parts.chain([self.path.clone()]).try_for_each(|part| files::remove(&part)) {
            warn!("{error:#}");
        }
    }

    fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The passes of a repository, live and dead.
#[derive(Debug, Default)]
pub struct Passes {
    pub running: Vec<Running>,
    /// The dead ones on this board that left something to finish.
    pub unfinished: Vec<Running>,
}

pub fn passes(checkout: &Checkout) -> Passes {
    let mut passes = Passes::default();
    for path in locks(checkout) {
        // Damaged notes count as the default ones, by which a live pass occupies the whole board.
        let Some(notes) = load(&path).unwrap_or(Some(Notes::default())) else { continue };
        if lock::is_held(&path) {
            passes.running.push(notes.running);
        } else if notes.is_unfinished_in(checkout) {
            passes.unfinished.push(notes.running);
        }
    }
    passes
}

/// Ends the processes that dead passes left in this repository, and gives the ledger their results.
pub fn end_orphans(checkout: &Checkout) {
    let _board = enter_board(&checkout.path);
    adopt_unfinished(checkout).into_iter().for_each(Record::close);
}

/// [`end_orphans`], handing over the records of this board that have more to finish.
pub fn adopt_unfinished(checkout: &Checkout) -> Vec<Record> {
    let adopt = |path| Record::adopt(path).inspect_err(|error| warn!("{error:#}")).ok().flatten();
    let mut records: Vec<Record> = locks(checkout).into_iter().filter_map(adopt).collect();
    let place = checkout.path.display();
    for record in &mut records {
        info!("ending what is left of the run of process {} in {place}", record.notes.running.pid);
        let survivors = record.trace().end_processes();
        if !survivors.is_empty() {
            warn!(
                "the processes {survivors:?} of a killed run in {place} cannot be ended; end them as their owner"
            );
        }
        record.close_rows();
    }
    records.extract_if(.., |record| !record.notes.is_unfinished_in(checkout)).for_each(Record::close);
    records
}

/// Sends TERM to the supervisor of a pass, unless that has ended.
pub(super) fn interrupt(checkout: &Checkout, pass: &Running) -> Result<()> {
    let is_its =
        |path: &PathBuf| matches!(load(path), Ok(Some(notes)) if notes.running.started == pass.started);
    let Some(path) = locks(checkout).into_iter().find(|path| is_its(path) && lock::is_held(path)) else {
        return Ok(());
    };
    // In a container, or under another user, its id may mean some other process here.
    ensure!(
        process::has_open(pass.pid, &path),
        "process {} is out of reach from here; end it where it was started",
        pass.pid
    );
    kill(Pid::from_raw(pass.pid.cast_signed()), Signal::SIGTERM)
        .with_context(|| format!("cannot end process {}", pass.pid))
}

/// Whether another pass, live or dead, has something to finish on this card. A live pass that has nothing of the kind
/// shows by the card's lock.
pub fn is_with_another(checkout: &Checkout, card: CardId, ours: &Record) -> bool {
    let others = locks(checkout).into_iter().filter(|path| *path != ours.path);
    others
        .filter_map(|path| load(&path).ok()?)
        .any(|notes| notes.running.card == Some(card) && notes.is_unfinished())
}

/// Whether the pass with this id is running, or has something left to finish.
pub(super) fn exists(checkout: &Checkout, id: &str) -> bool {
    LOCKS.iter().any(|extension| runs_dir(checkout).join(format!("{id}.{extension}")).exists())
}

pub(super) fn is_alive(checkout: &Checkout, id: &str) -> bool {
    lock::is_held(&runs_dir(checkout).join(id).with_extension(LOCK))
}

pub fn any_exists(checkout: &Checkout) -> bool {
    !locks(checkout).is_empty()
}

/// [`end_orphans`] for a board that is not open yet.
pub fn end_orphans_at(config: &Config, board: &Path) {
    if let Ok(checkout) = Checkout::open(config, &config.candidate(board)) {
        end_orphans(&checkout);
    }
}

/// Whether a supervisor is at work in this board's repository.
pub fn is_running(checkout: &Checkout) -> bool {
    !passes(checkout).running.is_empty()
}

fn runs_dir(checkout: &Checkout) -> PathBuf {
    checkout.private.join("runs")
}

fn locks(checkout: &Checkout) -> Vec<PathBuf> {
    let is_lock = |path: &PathBuf| {
        path.extension().is_some_and(|extension| LOCKS.iter().any(|lock| extension == *lock))
    };
    files::entries(&runs_dir(checkout)).filter(is_lock).collect()
}

fn load(lock: &Path) -> Result<Option<Notes>> {
    stored::load(&lock.with_extension("json"))
}
