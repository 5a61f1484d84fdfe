//! The kinds of agent. A kind is one file that says how to start a CLI for unattended work, how to
//! read its events and where it records its tokens, and one entry in [`KINDS`].

mod claude_code;
mod codex;
mod description;
mod gemini;
mod shell;

use std::fmt;

pub use description::{Setting, Walls};

use super::session_files::Layout;
use super::stream::Reader;
use super::{Cli, ConversationId};
use crate::config::{AgentDefinition, Price};
use description::Description;
use shell::AnyCli;

static KINDS: [&Description; 4] = [&shell::KIND, &claude_code::KIND, &codex::KIND, &gemini::KIND];

#[derive(Clone, Copy)]
pub struct Kind(&'static Description);

impl Kind {
    pub const SHELL: Kind = Kind(&shell::KIND);

    pub const CLAUDE_CODE: Kind = Kind(&claude_code::KIND);

    pub fn all() -> impl Iterator<Item = Kind> {
        KINDS.iter().map(|&description| Kind(description))
    }

    pub fn named(name: &str) -> Option<Kind> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Whether the CLI prints as it works, so that silence means something.
    pub fn streams(self) -> bool {
        self.0.cli.is_some()
    }

    pub(super) fn reader(self) -> Box<dyn Reader> {
        match self.0.reader {
            Some(reader) => reader(),
            None => Box::new(AnyCli::new(KINDS.iter().filter_map(|kind| Some(kind.reader?())).collect())),
        }
    }

    pub(super) fn session_files(self) -> Option<&'static Layout> {
        self.0.session_files.as_ref()
    }

    pub(super) fn price(self) -> Price {
        self.0.price
    }

    pub(super) fn arguments(
        self,
        definition: &AgentDefinition,
        walls: Walls,
        resumed: Option<&ConversationId>,
    ) -> Vec<String> {
        (self.0.arguments)(definition, walls, resumed)
    }

    pub fn files(self) -> &'static [(&'static str, &'static str)] {
        self.0.files
    }

    pub fn cli(self) -> Option<&'static Cli> {
        self.0.cli.as_ref()
    }

    pub(super) fn shell_tool(self) -> Option<&'static str> {
        self.0.shell_tool
    }

    pub fn removed_variables(self) -> &'static [&'static str] {
        self.0.removed_variables
    }

    pub(super) fn unsupported(self) -> &'static [Setting] {
        self.0.unsupported
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
