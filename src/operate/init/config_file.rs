//! The config as `init` extends it: in memory, under a lock, and saved in one step.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::splice::{self, Entry};
use crate::agent::{Kind, Roster};
use crate::base::files::{self, MEGABYTE};
use crate::base::lock::Lock;
use crate::base::yaml;
use crate::config::{Config, Surroundings};
use crate::operate::wording::below_home;

pub struct ConfigFile {
    /// What the text says now.
    pub config: Config,
    /// Whether it had no setting before.
    pub is_new: bool,
    text: String,
    additions: Vec<String>,
    _lock: Option<Lock>,
}

impl ConfigFile {
    pub fn open(path: &Path, around: Surroundings, dry_run: bool) -> Result<ConfigFile> {
        let lock = || {
            path.parent().map(files::make_dir).transpose()?;
            Lock::wait(&path.with_added_extension("lock")).map(Lock::transient)
        };
        let _lock = (!dry_run).then(lock).transpose()?;
        let mut text = files::read(path, MEGABYTE)?.unwrap_or_default();
        let is_new = yaml::parse(&text).with_context(|| path.display().to_string())?.is_null();
        if is_new {
            let hub = Config::parse(path, None, around.clone())?.state_dir.join("hub");
            text += if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &include_str!("config.yml").replace("{hub}", &path_scalar(&hub, &around.home)?);
        }
        let config = Config::parse(path, Some(&text), around)?;
        Ok(ConfigFile { config, is_new, text, additions: Vec::new(), _lock })
    }

    pub fn add_board(&mut self, root: &Path) -> Result<()> {
        let path = path_scalar(root, &self.config.surroundings.home)?;
        self.add("dirs", &Entry::Item(&path), "the board".to_owned())
    }

    /// The name of an agent of this kind, which is defined if there is none yet.
    pub fn agent_of(&mut self, kind: Kind) -> Result<String> {
        let roster = Roster::new(&self.config);
        let known = roster.iter().find(|agent| agent.kind == kind && !agent.definition.coordinator);
        if let Some(name) = known.and_then(|agent| agent.name.clone()) {
            return Ok(name);
        }
        let name = kind.name();
        if self.config.agents.contains_key(name) {
            bail!(
                "{} has another agent named '{name}'; give it `kind: {name}`, or rename it",
                self.config.path.display()
            );
        }
        // Each CLI's program is named by the first word of its kind.
        let program = name.split('-').next().unwrap_or(name);
        // Claude Code refuses its default mode to root.
        let is_refused = name == "claude-code" && nix::unistd::geteuid().is_root();
        let mode = if is_refused { ", allowed_tools: [Bash, Read, Edit, Write, Glob, Grep]" } else { "" };
        let definition = format!("{{kind: {name}, command: {program}{mode}}}");
        self.add("agents", &Entry::Pair(name, &definition), format!("agent '{name}'"))?;
        Ok(name.to_owned())
    }

    fn add(&mut self, key: &str, entry: &Entry, what: String) -> Result<()> {
        let Config { path, surroundings, .. } = self.config.clone();
        self.text = splice::add(&self.text, key, entry).with_context(|| {
            format!(
                "{} is laid out too unusually to edit; add {} to its `{key}`, and run this again",
                path.display(),
                entry.alone()
            )
        })?;
        self.config = Config::parse(&path, Some(&self.text), surroundings)?;
        self.additions.push(what);
        Ok(())
    }

    pub fn news(&self) -> String {
        match self.additions.join(" and ") {
            _ if self.is_new => "written, with a daily budget and a hub for questions".to_owned(),
            added if added.is_empty() => "kept".to_owned(),
            added => format!("{added} added"),
        }
    }

    pub fn save(self) -> Result<()> {
        if !self.is_new && self.additions.is_empty() {
            return Ok(());
        }
        // A config is often a link into a repository of dotfiles.
        let path: PathBuf = match self.config.path.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => self.config.path,
            real => real?,
        };
        files::replace(&path, self.text)
    }
}

fn path_scalar(path: &Path, home: &Path) -> Result<String> {
    let short = below_home(path, home).map_or_else(|| path.to_owned(), |rest| Path::new("~").join(rest));
    Ok(scalar(
        short
            .to_str()
            .with_context(|| format!("{path:?} is not UTF-8, so no config can name it; rename it"))?,
    ))
}

/// The text as a YAML scalar that may also stand inside brackets.
pub fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/~._-".contains(c))
        && yaml::parse(text).is_ok_and(|node| node == text.into());
    if is_plain { text.to_owned() } else { yaml::double_quoted(text) }
}
