//! One board's settings. Precedence lives here and nowhere else: the built-in values, then the config,
//! then the board's `.karr`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Config;
use super::agents::DEFAULT_MAX_TURNS;
use super::budget::Budget;
use super::hours::Hours;
use super::section::{self, Notes, Section};
use crate::base::clock::MINUTE;
use crate::base::files::{self, MEGABYTE};
use crate::base::yaml::{self, Node};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Drain,
    Single,
    Ticket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnIdle {
    Skip,
    OnChange,
    AlwaysRun,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workspace {
    Checkout,
    Worktree,
}

/// The `claude: true` shorthand.
#[derive(Clone, Debug)]
pub struct Claude {
    pub enabled: bool,
    pub bin: String,
    pub max_turns: u32,
    pub permission_mode: String,
}

/// A time limit of `None` is no limit, and so is a cap of 0 on runs or rounds.
#[derive(Clone, Debug)]
pub struct BoardSettings {
    pub command: Option<String>,
    /// The board's own fallback list; empty if it names no agent.
    pub agents: Vec<String>,
    pub claude: Claude,
    pub prompt: Option<String>,
    pub mode: Mode,
    pub on_idle: OnIdle,
    pub skip_statuses: Vec<String>,
    pub hours: Option<Hours>,
    pub budget: Option<Budget>,
    pub max_runtime: Option<Duration>,
    /// As written: `None` leaves it to the agent's kind, and zero is off.
    pub stall_timeout: Option<Duration>,
    pub max_attempts: u32,
    pub max_card_runs: u32,
    pub max_iterations: u32,
    pub cooldown_base: Duration,
    pub cooldown_max: Duration,
    pub error_patterns: Vec<String>,
    pub log_max_size: u64,
    pub on_drained: Option<String>,
    pub on_drained_max_runtime: Option<Duration>,
    pub on_drained_max_rounds: u32,
    pub verify: Option<String>,
    pub on_done: Option<String>,
    pub workspace: Workspace,
    pub base: Option<String>,
    pub setup: Option<String>,
    pub parallel: u32,
}

impl Default for BoardSettings {
    fn default() -> BoardSettings {
        BoardSettings {
            command: None,
            agents: Vec::new(),
            claude: Claude {
                enabled: false,
                bin: "claude".to_owned(),
                max_turns: DEFAULT_MAX_TURNS,
                permission_mode: "bypassPermissions".to_owned(),
            },
            prompt: None,
            mode: Mode::Drain,
            on_idle: OnIdle::Skip,
            skip_statuses: vec!["review".to_owned()],
            hours: None,
            budget: None,
            max_runtime: Some(30 * MINUTE),
            stall_timeout: None,
            max_attempts: 2,
            max_card_runs: 6,
            max_iterations: 50,
            cooldown_base: MINUTE,
            cooldown_max: 64 * MINUTE,
            error_patterns: Vec::new(),
            log_max_size: 10_000_000,
            on_drained: None,
            on_drained_max_runtime: Some(30 * MINUTE),
            on_drained_max_rounds: 3,
            verify: None,
            on_done: None,
            workspace: Workspace::Checkout,
            base: None,
            setup: None,
            parallel: 1,
        }
    }
}

/// A board's `.karr` as found. Trust and settings are both taken from this one reading of it.
pub struct KarrFile {
    pub path: std::path::PathBuf,
    /// `None` if the board has no such file.
    pub text: Option<String>,
}

impl KarrFile {
    pub fn read(board: &Path) -> Result<KarrFile> {
        let path = board.join(".karr");
        Ok(KarrFile { text: files::read(&path, MEGABYTE)?, path })
    }

    /// The board's settings, and warnings about the file.
    pub fn settings(&self, config: &Config) -> Result<(BoardSettings, Vec<String>)> {
        let mut notes = Notes::default();
        let settings = resolve(self.text.as_deref().unwrap_or_default(), &config.board_defaults, &mut notes)
            .with_context(|| self.path.display().to_string())?;
        Ok((
            settings,
            notes.warnings.iter().map(|warning| format!("{}: {warning}", self.path.display())).collect(),
        ))
    }
}

pub(super) fn resolve(karr: &str, defaults: &BoardSettings, notes: &mut Notes) -> Result<BoardSettings> {
    let mut settings = defaults.clone();
    let document = yaml::parse(karr)?;
    if !document.is_null() {
        Section::read(&document, notes, |section| settings.apply_karr(section))?;
    }
    Ok(settings)
}

impl BoardSettings {
    fn apply_karr(&mut self, karr: &mut Section) -> Result<()> {
        karr.set("command", &mut self.command, section::optional_string)?;
        karr.set("agent", &mut self.agents, section::names)?;
        karr.set("prompt", &mut self.prompt, section::optional_string)?;
        self.budget = karr.nested("budget", Budget::read)?;
        if let Some(drain) = karr.get("drain", section::boolean)?.or(karr.is_blank("drain").then_some(false))
        {
            self.mode = if drain { Mode::Drain } else { Mode::Single };
        }
        self.apply_shared(karr)?;
        if self.workspace == Workspace::Worktree && self.mode != Mode::Ticket {
            bail!(
                "workspace: a worktree is made for one card; add `mode: ticket`, or write `workspace: checkout`"
            );
        }
        if karr.node("parallel").is_some() && self.parallel > 1 && self.workspace != Workspace::Worktree {
            karr.warn("parallel", "two agents never share a checkout; add `workspace: worktree`");
        }
        for key in ["base", "setup"] {
            if karr.node(key).is_some() && self.workspace != Workspace::Worktree {
                karr.warn(key, "it applies to a card's worktree only; add `workspace: worktree`");
            }
        }
        Ok(())
    }

    /// The keys that mean the same in the config and in `.karr`.
    pub(super) fn apply_shared(&mut self, file: &mut Section) -> Result<()> {
        file.set("claude", &mut self.claude.enabled, section::boolean)?;
        self.claude.enabled &= !file.is_blank("claude");
        file.set("claude_bin", &mut self.claude.bin, section::string)?;
        file.set("claude_max_turns", &mut self.claude.max_turns, section::count)?;
        file.set("claude_permission_mode", &mut self.claude.permission_mode, section::string)?;
        file.set("mode", &mut self.mode, mode)?;
        // Perl takes any other word for `skip`, so such a file keeps working.
        if let Err(problem) = file.set("on_idle", &mut self.on_idle, on_idle) {
            file.warn("on_idle", problem.root_cause());
            self.on_idle = OnIdle::Skip;
        }
        file.set("skip_statuses", &mut self.skip_statuses, section::names)?;
        file.set("hours", &mut self.hours, Hours::read)?;
        file.set("max_runtime", &mut self.max_runtime, section::time_limit)?;
        file.set("stall_timeout", &mut self.stall_timeout, |node| section::seconds(node).map(Some))?;
        file.set("max_attempts", &mut self.max_attempts, section::count)?;
        file.set("max_card_runs", &mut self.max_card_runs, section::count)?;
        file.set("max_iterations", &mut self.max_iterations, section::count)?;
        file.set("cooldown_base", &mut self.cooldown_base, section::minutes)?;
        file.set("cooldown_max", &mut self.cooldown_max, section::minutes)?;
        file.set("error_patterns", &mut self.error_patterns, section::strings)?;
        file.set("log_max_size", &mut self.log_max_size, log_size)?;
        file.set("on_drained", &mut self.on_drained, section::hook)?;
        if file.is_blank("on_drained") {
            self.on_drained = None;
        }
        file.set("on_drained_max_runtime", &mut self.on_drained_max_runtime, section::time_limit)?;
        file.set("on_drained_max_rounds", &mut self.on_drained_max_rounds, section::count)?;
        file.set("verify", &mut self.verify, section::hook)?;
        file.set("on_done", &mut self.on_done, section::hook)?;
        file.set("workspace", &mut self.workspace, workspace)?;
        file.set("base", &mut self.base, section::optional_string)?;
        file.set("setup", &mut self.setup, section::hook)?;
        file.set("parallel", &mut self.parallel, section::positive)
    }
}

fn mode(node: &Node) -> Result<Mode> {
    let modes = [("drain", Mode::Drain), ("single", Mode::Single), ("ticket", Mode::Ticket)];
    section::choice(node, &modes).map_err(|_| {
        anyhow::anyhow!("Unknown mode {} (expected: drain, single or ticket)", section::shown(node))
    })
}

fn on_idle(node: &Node) -> Result<OnIdle> {
    section::choice(
        node,
        &[("skip", OnIdle::Skip), ("on-change", OnIdle::OnChange), ("always-run", OnIdle::AlwaysRun)],
    )
}

fn workspace(node: &Node) -> Result<Workspace> {
    section::choice(node, &[("checkout", Workspace::Checkout), ("worktree", Workspace::Worktree)])
}

fn log_size(node: &Node) -> Result<u64> {
    match section::amount(node)? {
        0 => Ok(u64::MAX),
        bytes @ 1..1000 => bail!("{bytes} bytes hold no run; add a unit, as in {bytes}MB"),
        bytes => Ok(bytes),
    }
}
