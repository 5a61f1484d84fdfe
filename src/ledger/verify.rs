//! Looks for damage that no query has met yet, by reading the whole ledger.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use nix::unistd::{AccessFlags, access};
use rusqlite::{Connection, MAIN_DB};

use super::damage::{Flaw, explain};
use super::outbox::Outbox;
use super::triage::Store;
use super::{Ledger, MIGRATIONS, runs};
use crate::base::clock::Time;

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
