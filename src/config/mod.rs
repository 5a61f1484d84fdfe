//! Settings: the config, a board's `.karr` and `assignment.yml`, each read once into real durations, paths
//! and choices. A bad value is an error that names file and key; nothing ever falls back to a default
//! because a file could not be read.

mod agents;
mod assignment;
mod board;
mod budget;
mod discovery;
mod hours;
mod notify;
mod section;
#[cfg(test)]
mod tests;
mod triage;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use agents::{AgentDefinition, AgentDefinitions, DEFAULT_MAX_TURNS};
pub use assignment::{Assignment, Preference};
pub use board::{BoardSettings, KarrFile, Mode, OnIdle, Workspace};
pub use budget::Budget;
pub use discovery::{Candidate, Reach, board_name};

pub use notify::{Channel, Destination, Event, Webhook};
use section::{Notes, Section};
pub use triage::TriageSettings;

use crate::base::files::{self, MEGABYTE};
use crate::base::yaml::{self, Node};

/// Names the config, for the commands that we start and as the default of `--config`.
pub const CONFIG_VARIABLE: &str = "KARR_FOUNDATION_CONFIG";
/// Carries [`Surroundings::base`] to those commands, which run in other directories.
pub const BASE_VARIABLE: &str = "KARR_FOUNDATION_BASE";

/// What settings need from the user's environment, which only `cli` reads.
#[derive(Clone, Debug)]
pub struct Surroundings {
    pub home: PathBuf,
    /// What relative paths start from: the directory in which the tick was called.
    pub base: PathBuf,
    pub variable: fn(&str) -> Option<String>,
}

impl Surroundings {
    pub fn default_config(&self) -> PathBuf {
        self.home.join(".config/karr-foundation/config.yml")
    }

    /// An absolute path, with a leading `~` expanded and redundant slashes gone.
    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        self.expand_from(&self.base, path.as_ref())
    }

    fn expand_from(&self, base: &Path, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| base.join(path), |rest| self.home.join(rest))
            .components()
            .collect()
    }

    fn path(&self, node: &Node) -> Result<PathBuf> {
        Ok(self.expand(section::string(node)?))
    }

    fn paths(&self, node: &Node) -> Result<Vec<PathBuf>> {
        Ok(section::strings(node)?.iter().map(|path| self.expand(path)).collect())
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    /// Absolute. The file need not exist.
    pub path: PathBuf,
    pub found: bool,
    pub surroundings: Surroundings,
    pub state_dir: PathBuf,
    pub dirs: Vec<PathBuf>,
    pub scan: Vec<PathBuf>,
    pub concurrent: u32,

    pub agents: AgentDefinitions,
    pub default_command: Option<String>,
    /// A fallback list; empty if there is no default agent.
    pub default_agents: Vec<String>,
    pub budget: Option<Budget>,
    pub hub: Option<PathBuf>,
    pub routing: Option<String>,
    pub notify: Vec<Channel>,
    pub triage: Option<TriageSettings>,
    /// What a board without a `.karr` gets.
    pub board_defaults: BoardSettings,
    pub warnings: Vec<String>,
}

impl Config {
    /// A missing file counts as empty, and `found` says so.
    pub fn load(path: &Path, surroundings: Surroundings) -> Result<Config> {
        Config::parse(path, files::read(path, MEGABYTE)?.as_deref(), surroundings)
    }

    /// The config that this text would give at `path`.
    pub fn parse(path: &Path, text: Option<&str>, surroundings: Surroundings) -> Result<Config> {
        let mut notes = Notes::default();
        let mut config =
            read(path, text, surroundings, &mut notes).with_context(|| path.display().to_string())?;
        config.warnings =
            notes.warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect();
        Ok(config)
    }

    pub fn agents_state_path(&self) -> PathBuf {
        self.path.with_file_name("agents.state")
    }

    pub fn assignment_path(&self) -> PathBuf {
        self.path.with_file_name("assignment.yml")
    }

    pub fn is_default(&self) -> bool {
        is_default(&self.path, &self.surroundings)
    }
}

fn is_default(path: &Path, around: &Surroundings) -> bool {
    let default = around.default_config();
    path == default
        || path.canonicalize().is_ok_and(|real| default.canonicalize().is_ok_and(|default| default == real))
}

fn read(path: &Path, text: Option<&str>, around: Surroundings, notes: &mut Notes) -> Result<Config> {
    let document = text.map_or(Ok(Node::Map(yaml::Map::new())), yaml::parse)?;
    if document.is_null() {
        bail!("it is empty; list your boards under `dirs:`, or run `karr-foundation init` in one");
    }
    Section::read(&document, notes, |file| {
        let beside = path.parent().unwrap_or(Path::new("/"));
        let state_dir = match file.get("state_dir", section::optional_string)?.flatten() {
            Some(dir) => around.expand_from(beside, Path::new(&dir)),
            None if is_default(path, &around) => around.home.join(".local/state/karr-foundation"),
            None => beside.join("state"),
        };
        let probe_every = file.get("probe_every", section::seconds)?.unwrap_or(agents::DEFAULT_PROBE_EVERY);
        let mut board_defaults = BoardSettings::default();
        file.set("default_prompt", &mut board_defaults.prompt, section::optional_string)?;
        board_defaults.apply_shared(file)?;
        Ok(Config {
            path: path.to_owned(),
            found: text.is_some(),
            state_dir,
            dirs: file.get("dirs", |node| around.paths(node))?.unwrap_or_default(),
            scan: file.get("scan", |node| around.paths(node))?.unwrap_or_default(),
            concurrent: file.get("concurrent", section::positive)?.unwrap_or(1),
            agents: agents::read(file, probe_every)?,
            default_command: file.get("default_command", section::optional_string)?.flatten(),
            default_agents: file.get("default_agent", section::names)?.unwrap_or_default(),
            budget: file.nested("budget", Budget::read)?,
            hub: file.get("hub", section::optional_string)?.flatten().map(|dir| around.expand(dir)),
            routing: file.get("routing", section::optional_string)?.flatten(),
            notify: notify::read(file, &around)?,
            triage: file.nested("triage", |triage| TriageSettings::read(triage, &around))?,
            board_defaults,
            warnings: Vec::new(),
            surroundings: around,
        })
    })
}
