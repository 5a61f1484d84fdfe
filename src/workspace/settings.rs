//! The owner's git settings, as far as a clone is to have them.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::Workspaces;
use super::clone::CloneDir;
use crate::git;

/// A key, as `git config` spells it, and one of its values.
pub(super) type Setting = (String, String);

impl Workspaces<'_> {
    /// In git's order. They may come from the repository's own file, or from an `includeIf` that names its directory.
    pub(super) fn owners_settings(&self) -> Result<Vec<Setting>> {
        Ok(parse(&git::run(self.repo().root(), ["config", "--list", "-z"])?))
    }
}

impl CloneDir {
    /// The settings in force there.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        Ok(parse(&self.git(["config", "--list", "-z"]).succeed()?))
    }

    pub fn add_settings(&self, settings: &[Setting]) -> Result<()> {
        append(&self.git_dir().join("config"), settings)
    }
}

/// Reads what `git config --list -z` prints.
pub(super) fn parse(listing: &str) -> Vec<Setting> {
    let pair = |entry| str::split_once(entry, '\n').unwrap_or((entry, "true"));
    listing.split_terminator('\0').map(pair).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// Libgit2 does not escape the values that it adds, and `git config` would show a token in the list of processes.
pub(super) fn append(file: &Path, settings: &[Setting]) -> Result<()> {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let entry = |(key, value): &Setting| {
        let (section, name) = key.rsplit_once('.')?;
        let heading = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quoted(subsection)),
            None => section.to_owned(),
        };
        Some(format!("[{heading}]\n\t{name} = \"{}\"\n", quoted(value)))
    };
    let text: String = settings.iter().filter_map(entry).collect();
    let written = File::options()
        .append(true)
        .create(true)
        .open(file)
        .and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))
}
