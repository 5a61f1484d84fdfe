//! Recognises an error that comes from a damaged ledger, and says how to go on.

use std::path::Path;

use anyhow::{Error, anyhow};
use rusqlite::ErrorCode;

use super::storage;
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
    let path = storage::path(state_dir);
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
