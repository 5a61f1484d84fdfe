//! Where the ledger's file is, and how a column holds a whole record.

use std::path::{Path, PathBuf};

use rusqlite::Row;
use rusqlite::types::Type;
use serde::de::DeserializeOwned;

pub(super) fn path(state_dir: &Path) -> PathBuf {
    state_dir.join("foundation.db")
}

/// A column that holds JSON. Text that does not parse is an error of the ledger's, like any other damage.
pub(super) fn document<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
