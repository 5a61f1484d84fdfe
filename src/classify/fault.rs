//! What went wrong in a run, as it is stored and shown.

use serde::{Deserialize, Serialize};

use super::Class;
use crate::base::clock::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub class: Class,
    /// For `last_error`.
    pub label: String,
    /// The evidence, short and safe to print.
    pub line: Option<String>,
    pub reset_at: Option<Time>,
}

impl Fault {
    pub(super) fn without_evidence(class: Class, label: &str) -> Fault {
        Fault { class, label: label.to_owned(), line: None, reset_at: None }
    }

    /// What went wrong, for a person who has not seen the log.
    pub fn in_words(&self) -> String {
        match (self.class, &self.line) {
            (Class::Timeout | Class::Stalled, Some(how)) => how.clone(),
            (class, _) => class.in_words(&self.label),
        }
    }
}
