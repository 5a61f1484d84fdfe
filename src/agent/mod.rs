//! What to start: agents, the kinds of CLI behind them, how their output is read, and whether they work.

pub mod health;
mod kinds;
mod roster;
mod stream;
mod tail;
mod transcript;

use std::path::PathBuf;

pub use kinds::Kind;
pub use roster::Roster;
pub use transcript::Transcript;

use crate::base::clock::Time;
use crate::classify::Verdict;
use crate::config::AgentDefinition;

#[derive(Clone, Debug)]
pub struct Agent {
    /// `None` for a plain command, which has no entry in `agents.state`.
    pub name: Option<String>,
    pub kind: Kind,
    pub definition: AgentDefinition,
}

impl Agent {
    pub fn plain(command: impl Into<String>) -> Agent {
        let definition = AgentDefinition { command: command.into(), ..AgentDefinition::default() };
        Agent { name: None, kind: Kind::SHELL, definition }
    }

    /// Shell text that finds the prompt in `$PROMPT`. A sandbox lets the agent write to `writable`.
    pub fn command_line(&self, writable: &[PathBuf]) -> String {
        let (command, arguments) =
            (&self.definition.command, self.kind.arguments(&self.definition, writable));
        // A YAML block ends with a newline, after which the arguments would be a command of their own.
        if arguments.is_empty() {
            command.clone()
        } else {
            format!("{} {}", command.trim_end(), arguments.join(" "))
        }
    }

    /// Changes to the environment; `None` removes a variable.
    pub fn environment(&self) -> Vec<(String, Option<String>)> {
        self.kind.removed_variables().iter().map(|&name| (name.to_owned(), None)).collect()
    }

    /// The value for `$PROMPT`. A CLI would take one that opens with a dash, as a list does, for a flag.
    pub fn prompt(&self, text: String) -> String {
        if self.kind != Kind::SHELL && text.starts_with('-') { format!("\n{text}") } else { text }
    }

    /// Until when the agent has to wait, if this run left less of a subscription window than its `reserve`.
    pub fn reserve_until(&self, verdict: &Verdict, now: Time) -> Option<Time> {
        // In floating point 1 - 0.8 is less than 0.2.
        let reserve = self.definition.reserve? - 1e-9;
        let low = verdict.windows.iter().filter(|window| window.left < reserve);
        low.map(|window| window.resets_at).filter(|&reset| crate::classify::is_believable(reset, now)).max()
    }
}

#[cfg(test)]
mod tests;
