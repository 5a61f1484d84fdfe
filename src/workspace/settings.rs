//! The owner's git settings, as far as a clone is to have them.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};

use super::Workspaces;
use super::clone::CloneDir;
use crate::git::{self, Setting};

impl Workspaces<'_> {
    /// In git's order. They may come from the repository's own file, or from an `includeIf` that names its directory.
    pub(super) fn owners_settings(&self) -> Result<Vec<Setting>> {
        Ok(parse(&self.repo().git(["config", "--list", "-z"]).succeed()?))
    }
}

impl CloneDir {
    /// The settings in force there.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        Ok(parse(&self.git(["config", "--list", "-z"])?.succeed()?))
    }

    pub fn add_settings(&self, settings: &[Setting]) -> Result<()> {
        let file = self.git_dir().join("config");
        let opened = File::options().append(true).open(&file);
        let written =
            opened.and_then(|mut opened| opened.write_all(git::to_config_text(settings).as_bytes()));
        written.with_context(|| format!("cannot write {}", file.display()))
    }
}

/// Reads what `git config --list -z` prints.
pub(super) fn parse(listing: &str) -> Vec<Setting> {
    let pair = |entry| str::split_once(entry, '\n').unwrap_or((entry, "true"));
    listing.split_terminator('\0').map(pair).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
