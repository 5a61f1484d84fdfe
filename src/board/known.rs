//! Whether a value that somebody typed means anything on this board.

use super::{ARCHIVED, BoardConfig};
use crate::base::text::nearest;

/// A request that is wrong whichever card it is for, such as one with a status that the board lacks.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct BadValue(pub String);

/// One name or several, as an `Option` or a list holds them.
pub trait Names: IntoIterator<Item: AsRef<str>> {}

impl<T: IntoIterator<Item: AsRef<str>>> Names for T {}

impl BoardConfig {
    pub fn check_statuses(&self, names: impl Names) -> Result<(), BadValue> {
        check("status", names, &self.statuses)
    }

    /// For a search, in which `archived` is valid even on a board that has no such column.
    pub(super) fn check_sought_statuses(&self, names: &[String]) -> Result<(), BadValue> {
        self.check_statuses(names.iter().filter(|name| *name != ARCHIVED))
    }

    pub(super) fn check_priorities(&self, names: impl Names) -> Result<(), BadValue> {
        check("priority", names, &self.priorities)
    }

    pub(super) fn check_classes(&self, names: impl Names) -> Result<(), BadValue> {
        check("class", names, &self.classes)
    }
}

fn check(kind: &str, names: impl Names, known: &[String]) -> Result<(), BadValue> {
    for name in names {
        let name = name.as_ref();
        if !known.iter().any(|known| known == name) {
            let guess = did_you_mean(name, known.iter().map(String::as_str));
            return Err(BadValue(format!(
                "unknown {kind} {name:?}{guess}; this board has {}",
                known.join(", ")
            )));
        }
    }
    Ok(())
}

/// ` (did you mean todo?)`, or nothing if no known name is near.
pub(super) fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|near| format!(" (did you mean {near}?)")).unwrap_or_default()
}
