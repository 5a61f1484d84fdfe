//! Settings: the config, a board's `.karr` and `assignment.yml`, each read once into real durations, paths
//! and choices. A bad value is an error that names file and key; nothing ever falls back to a default
//! because a file could not be read.
//!
//! What was typed is a derived struct named `...Keys`. A new setting is a field there, of a kind from
//! `value.rs`, and a line where that struct is resolved.

mod agents;
mod assignment;
mod board;
mod budget;
mod discovery;
mod document;
mod forge;
mod hours;
mod karr_file;
mod notify;
mod sandbox;
mod spelling;
mod surroundings;
#[cfg(test)]
mod tests;
mod triage;
mod value;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

pub use agents::{AgentDefinition, AgentDefinitions, DEFAULT_MAX_TURNS};
pub use assignment::{Assignment, Preference};
pub use board::{BoardSettings, Mode, OnIdle, Workspace};
pub use budget::{Budget, Price};
pub use discovery::{Candidate, Reach, board_name};
pub use forge::{ForgeKind, ForgeSettings, is_repository_name};
pub use karr_file::KarrFile;
pub use notify::{Channel, Destination, Event, Webhook};
pub use sandbox::{Access, Extent, Opening, SandboxSettings};
pub use spelling::{below_home, board_address, own_command, shell_path};
pub use surroundings::Surroundings;
pub use triage::{TRIAGE_TAG, TriageSettings};

use crate::base::files::{self, MEGABYTE};
use agents::AgentTable;
use budget::BudgetKeys;
use document::{Document, in_file};
use notify::ChannelKeys;
use triage::TriageKeys;
use value::{Names, Positive, Seconds, Text, Texts, or, set};

/// Names the config, for the commands that we start and as the default of `--config`.
pub const CONFIG_VARIABLE: &str = "KARR_FOUNDATION_CONFIG";
/// Carries [`Surroundings::base`] to those commands, which run in other directories.
pub const BASE_VARIABLE: &str = "KARR_FOUNDATION_BASE";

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
        let read = || {
            let document = Document::parse(text.unwrap_or_default())?;
            if text.is_some() && document.is_empty() {
                bail!("it is empty; list your boards under `dirs:`, or run `karr-foundation init` in one");
            }
            resolve(path, &document, surroundings)
        };
        read().with_context(|| path.display().to_string())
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

/// The keys that only the config has.
#[derive(Default, Deserialize)]
struct ConfigKeys {
    dirs: Option<Texts>,
    scan: Option<Texts>,
    concurrent: Option<Positive>,
    agents: Option<AgentTable>,
    default_agent: Option<Names>,
    default_command: Option<Text>,
    default_prompt: Option<Text>,
    probe_every: Option<Seconds>,
    budget: Option<BudgetKeys>,
    state_dir: Option<Text>,
    hub: Option<Text>,
    routing: Option<Text>,
    triage: Option<TriageKeys>,
    notify: Option<Vec<ChannelKeys>>,
}

fn resolve(path: &Path, document: &Document, around: Surroundings) -> Result<Config> {
    let keys: ConfigKeys = document.read()?;
    let beside = path.parent().unwrap_or(Path::new("/"));
    let state_dir = match keys.state_dir.and_then(|dir| dir.0) {
        Some(dir) => around.expand_from(beside, Path::new(&dir)),
        None if is_default(path, &around) => around.home.join(".local/state/karr-foundation"),
        None => beside.join("state"),
    };
    let paths = |dirs: Texts| dirs.0.iter().map(|dir| around.expand(dir)).collect();
    let probe_every = or(keys.probe_every, agents::DEFAULT_PROBE_EVERY);
    let (mut board_defaults, mut warnings) = (BoardSettings::default(), Vec::new());
    set(&mut board_defaults.prompt, keys.default_prompt);
    board_defaults.apply_shared(document.read()?, (path, &around), &mut warnings);
    warnings.extend(document.unknown_keys());
    Ok(Config {
        path: path.to_owned(),
        found: !document.is_empty(),
        state_dir,
        dirs: keys.dirs.map(paths).unwrap_or_default(),
        scan: keys.scan.map(paths).unwrap_or_default(),
        concurrent: or(keys.concurrent, 1),
        agents: keys.agents.unwrap_or_default().resolve(probe_every)?,
        default_command: or(keys.default_command, None),
        default_agents: or(keys.default_agent, Vec::new()),
        budget: keys.budget.map(Budget::from),
        hub: keys.hub.and_then(|dir| dir.0).map(|dir| around.expand(dir)),
        routing: or(keys.routing, None),
        notify: notify::resolve(keys.notify.unwrap_or_default(), &around)?,
        triage: keys.triage.map(|triage| triage.resolve(&around)).transpose()?,
        board_defaults,
        warnings: in_file(path, warnings),
        surroundings: around,
    })
}
