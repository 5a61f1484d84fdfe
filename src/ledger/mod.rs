//! The machine's SQLite database: runs, triage and the outbox. It is created on first use. One written
//! by a newer release is refused and left as it is.

pub mod outbox;
pub mod runs;
pub mod triage;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::base::files;

/// Step N takes a database from `user_version` N to N + 1. A released step never changes.
const MIGRATIONS: [&[&str]; 1] = [&[runs::SCHEMA, outbox::SCHEMA, triage::SCHEMA]];

/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Ledger {
    connection: Connection,
}

impl Ledger {
    pub fn path(state_dir: &Path) -> PathBuf {
        state_dir.join("foundation.db")
    }

    pub fn open(state_dir: &Path) -> Result<Ledger> {
        let path = Self::path(state_dir);
        files::make_dir(state_dir)?;
        Self::connect(&path).with_context(|| format!("cannot use the ledger {}", path.display()))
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
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    fn connect(path: &Path) -> Result<Ledger> {
        // SQLite would create the file readable by all. An existing one must not be opened here: closing
        // any descriptor of a file drops the locks that this process's other connections hold on it.
        if !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            files::open_own(path, File::options().append(true).create(true))?;
        }
        let ledger = Ledger { connection: Connection::open(path)? };
        ledger.connection.busy_timeout(PATIENCE)?;
        if version(&ledger.connection)? < MIGRATIONS.len() {
            ledger.migrate()?;
        }
        ledger.connection.pragma_update(None, "synchronous", "NORMAL")?;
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
    let version: u32 = match connection.pragma_query_value(None, "user_version", |row| row.get(0)) {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            bail!("it is damaged ({error}); move it away, and a new one is started")
        }
        version => version?,
    };
    if version as usize > MIGRATIONS.len() {
        bail!(
            "a newer release wrote it (format {version}, ours is {}); upgrade karr-foundation",
            MIGRATIONS.len()
        );
    }
    Ok(version as usize)
}
