//! What the file of a kind has to say about its CLI, and the flags that several CLIs share.

use std::path::PathBuf;

use crate::agent::session_files::Layout;
use crate::agent::stream::Reader;
use crate::agent::{Cli, ConversationId};
use crate::base::text::quote;
use crate::config::{AgentDefinition, Price};

pub(super) struct Description {
    pub name: &'static str,
    /// The shell words that follow the definition's `command`, given the conversation to go on with.
    pub arguments: fn(&AgentDefinition, Walls, Option<&ConversationId>) -> Vec<String>,
    /// Files that those words name, to be put into the directory `$KARR_SUPERVISOR`.
    pub files: &'static [(&'static str, &'static str)],
    pub cli: Option<Cli>,
    /// Its name for running a command, if it has `allowed_tools`.
    pub shell_tool: Option<&'static str>,
    /// Variables that must not reach the CLI.
    pub removed_variables: &'static [&'static str],
    /// Without one, the readers of all other kinds are tried on its output.
    pub reader: Option<fn() -> Box<dyn Reader>>,
    pub session_files: Option<Layout>,
    /// For an agent without a `price`: no less than the list price of the CLI's usual models.
    pub price: Price,
    /// The keys of a definition that cannot work with this CLI.
    pub unsupported: &'static [Setting],
}

/// Whose sandbox keeps an agent in.
#[derive(Clone, Copy)]
pub enum Walls<'a> {
    Ours,
    /// Its own, if it has one. That must let it write to these directories, beside the one that it works in.
    ItsOwn(&'a [PathBuf]),
}

/// A key of an agent's definition that only some CLIs can honour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Model,
    AllowedTools,
    MaxTurns,
    MaxRunTokens,
    Reserve,
}

/// `--model NAME`, which is the same for every CLI so far.
pub(super) fn model_flag(definition: &AgentDefinition) -> Option<String> {
    definition.model.as_ref().map(|model| format!("--model {}", quote(model)))
}

pub(super) fn allowed_tools_flag(definition: &AgentDefinition) -> Option<String> {
    let tools = &definition.allowed_tools;
    (!tools.is_empty()).then(|| format!("--allowed-tools {}", quote(&tools.join(","))))
}
