//! The machine's SQLite database: runs, triage and the outbox. It is created on first use. One written
//! by a newer release is refused and left as it is.

mod damage;
pub mod outbox;
pub mod runs;
mod storage;
pub mod triage;
mod verify;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use damage::explain;

use crate::base::files;
use damage::Flaw;

/// Step N takes a database from `user_version` N to N + 1. A released step never changes.
const MIGRATIONS: [&[&str]; 3] =
    [&[runs::SCHEMA, outbox::SCHEMA, triage::SCHEMA], &[runs::ESTIMATES_AND_ERRORS], &[runs::EVIDENCE]];

/// No release will count this far, so a higher `user_version` is damage to the header.
const HIGHEST_VERSION: i64 = 50_000;

/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Ledger {
    connection: Connection,
    state_dir: PathBuf,
}

impl Ledger {
    pub fn path(state_dir: &Path) -> PathBuf {
        storage::path(state_dir)
    }

    pub fn open(state_dir: &Path) -> Result<Ledger> {
        files::make_dir(state_dir)?;
        Self::connect(state_dir)
            .with_context(|| format!("cannot use the ledger {}", Self::path(state_dir).display()))
            .map_err(|error| explain(state_dir, error))
    }

    /// For readers: `None` when nothing was ever recorded, and then nothing is created either.
    pub fn open_existing(state_dir: &Path) -> Result<Option<Ledger>> {
        Self::path(state_dir).symlink_metadata().is_ok().then(|| Self::open(state_dir)).transpose()
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Runs `change` as one transaction that holds the write lock from its first read.
    pub fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let write = || {
            let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        write().map_err(|error| explain(&self.state_dir, error))
    }

    fn connect(state_dir: &Path) -> Result<Ledger> {
        let path = &Self::path(state_dir);
        // SQLite would create the file readable by all. An existing one must not be opened here: closing
        // any descriptor of a file drops the locks that this process's other connections hold on it.
        if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            files::open_own(path, File::options().append(true).create(true))?;
        }
        let ledger = Ledger { connection: Connection::open(path)?, state_dir: state_dir.to_owned() };
        ledger.connection.busy_timeout(PATIENCE)?;
        if version(&ledger.connection)? < MIGRATIONS.len() {
            ledger.migrate()?;
        }
        // A reported error and a reserved run must survive a power cut, which with NORMAL they may not.
        ledger.connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(ledger)
    }

    fn migrate(&self) -> Result<()> {
        // The switch to WAL ignores the busy timeout when two first users race.
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = self.connection.pragma_update(None, "journal_mode", "WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.write(|transaction| {
            for step in &MIGRATIONS[version(transaction)?..] {
                step.iter().try_for_each(|statements| transaction.execute_batch(statements))?;
            }
            Ok(transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
        })
    }
}

fn version(connection: &Connection) -> Result<usize> {
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if !(0..=HIGHEST_VERSION).contains(&version) {
        bail!(Flaw(format!("its header gives the format {version}")));
    }
    if version as usize > MIGRATIONS.len() {
        bail!(
            "a newer release wrote it (format {version}, ours is {}); upgrade karr-foundation",
            MIGRATIONS.len()
        );
    }
    Ok(version as usize)
}
