//! `assignment.yml`: which agents work which repository on this machine, in order of preference.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Config;
use super::document::{Document, in_file};
use super::value::Names;
use crate::base::files::{self, MEGABYTE};

#[derive(Clone, Debug, PartialEq)]
pub enum Preference {
    Agent(String),
    /// Rather wait for an earlier agent than use a later one.
    Wait,
}

#[derive(Debug, Default)]
pub struct Assignment {
    /// By real path.
    repos: HashMap<PathBuf, Vec<Preference>>,
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
struct AssignmentKeys {
    repos: Option<RepoTable>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "`DIRECTORY: [AGENT, ...]` lines below it")]
struct RepoTable(BTreeMap<String, Names>);

impl Assignment {
    /// `None` if there is no such file.
    pub fn load(config: &Config) -> Result<Option<Assignment>> {
        let path = config.assignment_path();
        let parse = |text: String| {
            let document = Document::parse(&text)?;
            let repos = document.read::<AssignmentKeys>()?.repos.unwrap_or_default().resolve(config);
            anyhow::Ok(Assignment { repos, warnings: in_file(&path, document.unknown_keys()) })
        };
        files::read(&path, MEGABYTE)?.map(parse).transpose().with_context(|| path.display().to_string())
    }

    pub fn preferences(&self, board: &Path) -> Option<&[Preference]> {
        self.repos.get(&board.canonicalize().ok()?).map(Vec::as_slice)
    }
}

impl RepoTable {
    fn resolve(self, config: &Config) -> HashMap<PathBuf, Vec<Preference>> {
        let preference = |name: String| {
            if name.eq_ignore_ascii_case("wait") { Preference::Wait } else { Preference::Agent(name) }
        };
        let entry = |(dir, Names(names))| {
            let path = config.surroundings.expand(dir);
            (path.canonicalize().unwrap_or(path), names.into_iter().map(preference).collect())
        };
        self.0.into_iter().map(entry).collect()
    }
}
