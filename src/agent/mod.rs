//! What to start: agents, the kinds of CLI behind them, how their output is read and metered, and whether they work.

mod cli;
mod conversation;
pub mod health;
mod kinds;
pub mod login;
mod meter;
mod roster;
mod session_files;
mod stream;
mod tail;
mod transcript;

use anyhow::{Result, ensure};

pub use cli::{Cli, Handover};
pub use conversation::{Conversation, ConversationId};
pub use kinds::{Kind, Walls};
pub use meter::{AnswerId, Cost, Spent};
pub use roster::Roster;
pub use transcript::Transcript;

use crate::base::clock::Time;
use crate::classify::Verdict;
use crate::config::{AgentDefinition, Surroundings};

#[derive(Clone, Debug)]
pub struct Agent {
    /// `None` for a plain command, which has no entry in `agents.state`.
    pub name: Option<String>,
    pub kind: Kind,
    pub definition: AgentDefinition,
    /// The CLI that this plain command was made for, by a shorthand such as `claude: true`.
    pub shorthand: Option<Kind>,
}

impl Agent {
    pub fn plain(command: impl Into<String>) -> Agent {
        let definition = AgentDefinition { command: command.into(), ..AgentDefinition::default() };
        Agent { name: None, kind: Kind::SHELL, definition, shorthand: None }
    }

    /// Whether it is we who switch off its permission prompts.
    pub fn is_started_by_us(&self) -> bool {
        self.kind != Kind::SHELL || self.shorthand.is_some()
    }

    /// The CLI that it starts, if that is one which we know.
    pub fn cli_kind(&self) -> Option<Kind> {
        if self.kind != Kind::SHELL {
            return Some(self.kind);
        }
        let is_started = |cli: &Cli| cli.started_in(&self.definition.command).next().is_some();
        self.shorthand.or_else(|| Kind::all().find(|kind| kind.cli().is_some_and(is_started)))
    }

    /// Fails if its CLI would start a sandbox of its own. Inside ours, all its tools would fail and it would exit 0.
    pub fn check_inner_sandbox(&self, around: &Surroundings) -> Result<()> {
        let Some(kind) = self.cli_kind() else { return Ok(()) };
        let Some(cli @ Cli { inner_sandbox: Some(inner), .. }) = kind.cli() else { return Ok(()) };
        let name = self.name.as_deref().unwrap_or(kind.name());
        if self.kind == Kind::SHELL {
            let settings = cli.owners_settings(around).into_iter().filter_map(|(_, text)| text);
            let mut texts = [self.definition.command.clone()].into_iter().chain(settings);
            ensure!(
                texts.any(|text| inner.switches.iter().any(|switch| text.contains(switch))),
                "its command starts {}, whose own sandbox cannot work inside ours; define it as an agent with `kind: {}`, \
                 or write `sandbox: off`",
                cli.program,
                kind.name()
            );
        }
        ensure!(
            self.definition.permission_mode.as_deref() != Some(inner.needed_by),
            "agents.{name}.permission_mode: {} needs the CLI's own sandbox, which cannot work inside ours; remove it, or \
             write `sandbox: off`",
            inner.needed_by
        );
        Ok(())
    }

    /// Shell text. A CLI kind reads its prompt from stdin, and any other command finds it in `$PROMPT`.
    pub fn command_line(&self, walls: Walls, resumed: Option<&ConversationId>) -> String {
        let (command, arguments) =
            (&self.definition.command, self.kind.arguments(&self.definition, walls, resumed));
        // A YAML block ends with a newline, after which the arguments would be a command of their own.
        if arguments.is_empty() {
            command.clone()
        } else {
            format!("{} {}", command.trim_end(), arguments.join(" "))
        }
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
