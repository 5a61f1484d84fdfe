//! A run whose row in the ledger may still say `running`. Its pass's record holds it, so that a later tick can
//! complete the row.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::base::clock::{SECOND, Time};
use crate::board::CardId;
use crate::ledger::{self, Ledger, runs};

/// Names a row by its start, which unlike its id is known before the row is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenRow {
    pub(super) state_dir: PathBuf,
    pub(super) started: Time,
    /// `None` stands for a run that was cut off. It keeps what it had used by then.
    pub(super) end: Option<runs::End>,
}

impl OpenRow {
    /// Completes the row in the ledger. `board` and `card` are those of its pass.
    pub(super) fn close(&self, board: &Path, card: Option<CardId>) -> Result<()> {
        let close = || {
            let Some(ledger) = Ledger::open_existing(&self.state_dir)? else { return Ok(()) };
            let db = ledger.connection();
            let rows = runs::since(db, runs::Scope::Board(board), self.started - SECOND)?;
            let own = rows.iter().find(|run| {
                (run.started.timestamp_millis(), run.card) == (self.started.timestamp_millis(), card)
            });
            let Some(run) = own else { return Ok(()) };
            let cut_off = runs::End { outcome: runs::INTERRUPTED.to_owned(), ..run.end.clone() };
            runs::finish(db, run.id, None, self.end.as_ref().unwrap_or(&cut_off))
        };
        close().map_err(|error| ledger::explain(&self.state_dir, error))
    }
}
