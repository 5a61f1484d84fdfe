//! What a command is told about itself: its role, its directory and its variables.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The value of `KARR_ROLE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Agent,
    Coordinator,
    Chain,
    Hook,
    Setup,
    Verify,
    OnDone,
    Reviewer,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Agent => "agent",
            Role::Coordinator => "coordinator",
            Role::Chain => "chain",
            Role::Hook => "hook",
            Role::Setup => "setup",
            Role::Verify => "verify",
            Role::OnDone => "on_done",
            Role::Reviewer => "reviewer",
        }
    }
}

/// Where a command runs, and what it is told about that place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub dir: PathBuf,
    pub variables: Vec<(String, String)>,
}

impl Place {
    pub fn with(mut self, name: &str, value: impl ToString) -> Place {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
