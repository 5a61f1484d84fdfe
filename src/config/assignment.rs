//! `assignment.yml`: which agents work which repository on this machine, in order of preference.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Config;
use super::section::{self, Notes, Section};
use crate::base::files::{self, MEGABYTE};
use crate::base::yaml::{self, Node};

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

impl Assignment {
    /// `None` if there is no such file.
    pub fn load(config: &Config) -> Result<Option<Assignment>> {
        let path = config.assignment_path();
        let parse = |text: String| {
            let document = yaml::parse(&text)?;
            if document.is_null() {
                return Ok(Assignment::default());
            }
            let mut notes = Notes::default();
            let repos =
                Section::read(&document, &mut notes, |file| file.get("repos", |node| repos(node, config)))?;
            let warnings =
                notes.warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect();
            anyhow::Ok(Assignment { repos: repos.unwrap_or_default(), warnings })
        };
        files::read(&path, MEGABYTE)?.map(parse).transpose().with_context(|| path.display().to_string())
    }

    pub fn preferences(&self, board: &Path) -> Option<&[Preference]> {
        self.repos.get(&board.canonicalize().ok()?).map(Vec::as_slice)
    }
}

fn repos(node: &Node, config: &Config) -> Result<HashMap<PathBuf, Vec<Preference>>> {
    let preference = |name: String| {
        if name.eq_ignore_ascii_case("wait") { Preference::Wait } else { Preference::Agent(name) }
    };
    let entry = |(dir, names): (&String, &Node)| {
        let path = config.surroundings.expand(dir);
        let names = section::names(names).with_context(|| dir.clone())?;
        Ok((path.canonicalize().unwrap_or(path), names.into_iter().map(preference).collect()))
    };
    node.as_map().context("expected `DIRECTORY: [AGENT, ...]` lines below it")?.iter().map(entry).collect()
}
