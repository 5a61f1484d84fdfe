//! Recognises a damaged ledger, in an error or by reading all of it, and says how to go on.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, bail};
use nix::unistd::{AccessFlags, access};
use rusqlite::{Connection, ErrorCode, MAIN_DB};

use super::outbox::Outbox;
use super::triage::Store;
use super::{Ledger, MIGRATIONS, runs};
use crate::base::clock::Time;
use crate::base::text::{one_line, quote_path};

/// Damage that SQLite does not raise as an error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Flaw(pub String);

/// What is wrong with the ledger, if that is what the error comes from. A full disk or a lock is no damage.
fn flaw_in(error: &Error) -> Option<String> {
    use rusqlite::Error as Sql;
    if let Some(Flaw(flaw)) = error.downcast_ref() {
        return Some(flaw.clone());
    }
    match error.downcast_ref::<Sql>()? {
        // Our statements are fixed, so SQLite's general error means that the tables are not as we made them.
        failure @ Sql::SqliteFailure(cause, _) => {
            matches!(cause.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
                .then(|| failure.to_string())
        }
        Sql::SqlInputError { msg, .. } => Some(msg.clone()),
        Sql::FromSqlConversionFailure(..)
        | Sql::InvalidColumnType(..)
        | Sql::IntegralValueOutOfRange(..)
        | Sql::Utf8Error(..) => Some("a record cannot be read".to_owned()),
        _ => None,
    }
}

/// Any error as it is, except that one from damage now names the file and the way on.
pub fn explain(state_dir: &Path, error: Error) -> Error {
    let Some(flaw) = flaw_in(&error) else { return error };
    let path = Ledger::path(state_dir);
    // A `-wal` file that stayed behind would hold pages of the old ledger.
    anyhow!(
        "the ledger {} is damaged ({}); while no tick runs, move it away with its -wal and -shm files: \
         `mv {}* \"$(mktemp -d {})\"`. A new one is then started, without the history, what the budgets have \
         counted, triage's issues and unsent notifications. Boards and cards are not in it",
        path.display(),
        one_line(&flaw),
        quote_path(&path),
        quote_path(&state_dir.join("damaged-XXXXXX")),
    )
}

impl Ledger {
    /// Reads every page and every record, so it takes as long as the ledger is large.
    pub fn verify(&self) -> Result<()> {
        let db = self.connection();
        let read_all = || {
            let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                // A heading with the database's name comes first.
                bail!(Flaw(verdict.lines().last().unwrap_or_default().to_owned()));
            }
            if db.is_readonly(MAIN_DB)? {
                let path = Ledger::path(&self.state_dir);
                access(&path, AccessFlags::W_OK)
                    .with_context(|| format!("cannot write {}", path.display()))?;
                bail!(Flaw("its header forbids writing".to_owned()));
            }
            let fresh = Connection::open_in_memory()?;
            MIGRATIONS.concat().into_iter().try_for_each(|statements| fresh.execute_batch(statements))?;
            if let Some(column) = columns(&fresh)?.difference(&columns(db)?).next() {
                bail!(Flaw(format!("it lacks {column}")));
            }
            // SQLite has no checksums, so only reading a record shows whether its text is whole.
            runs::since(db, runs::Scope::Machine, Time::UNIX_EPOCH)?;
            runs::deliveries_since(db, Time::UNIX_EPOCH)?;
            Outbox(db).after::<serde_json::Value>(0)?;
            Store(db).verify()
        };
        read_all().map_err(|error| explain(&self.state_dir, error))
    }
}

/// Every `TABLE.COLUMN`.
fn columns(db: &Connection) -> Result<BTreeSet<String>> {
    let mut query = db.prepare(
        "SELECT t.name || '.' || c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'",
    )?;
    Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}
