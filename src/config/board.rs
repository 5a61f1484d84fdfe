//! One board's settings, their built-in values, and the keys by which both the config and `.karr` change them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Deserialize;

use super::agents::DEFAULT_MAX_TURNS;
use super::budget::Budget;
use super::forge::ForgeSettings;
use super::hours::Hours;
use super::sandbox::{SandboxSettings, SandboxValue};
use super::value::{
    self, Fallible, Hook, Minutes, Names, Positive, Seconds, Text, Texts, TimeLimit, kinds, set,
};
use super::{Surroundings, TRIAGE_TAG};
use crate::base::clock::MINUTE;
use crate::base::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Drain,
    Single,
    Ticket,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum OnIdle {
    Skip,
    OnChange,
    AlwaysRun,
}

#[derive(Clone, Copy, Debug, Deserialize, serde::Serialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Workspace {
    /// The agent and the checks run in the owner's checkout.
    Checkout,
    /// The agent has a clone, and the checks a fresh checkout of its commit.
    Worktree,
}

/// Who decides that a delivered card goes onto the base.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Land {
    Review,
    Auto,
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
    /// The config's, then those of `.karr`.
    pub instructions: Vec<String>,
    pub mode: Mode,
    pub on_idle: OnIdle,
    pub skip_statuses: Vec<String>,
    /// Cards with one of these tags are worked only when they are asked for by name.
    pub skip_tags: Vec<String>,
    pub hours: Option<Hours>,
    pub budget: Option<Budget>,
    pub max_runtime: Option<Duration>,
    /// As written: `None` leaves it to the agent's kind, and zero is off.
    pub stall_timeout: Option<Duration>,
    pub max_attempts: u32,
    pub max_card_runs: u32,
    pub max_iterations: u32,
    /// Whether a card goes on with its last run's conversation.
    pub resume: bool,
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
    pub stack: u32,
    pub reviewer: Option<String>,
    pub land: Land,
    /// Git pathspecs, of the config and of `.karr` together.
    pub protect: Vec<String>,
    pub sandbox: SandboxSettings,
    /// Only a board with worktrees has one.
    pub forge: Option<ForgeSettings>,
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
            instructions: Vec::new(),
            mode: Mode::Drain,
            on_idle: OnIdle::Skip,
            skip_statuses: vec!["review".to_owned()],
            skip_tags: vec![TRIAGE_TAG.to_owned()],
            hours: None,
            budget: None,
            max_runtime: Some(30 * MINUTE),
            stall_timeout: None,
            max_attempts: 2,
            max_card_runs: 6,
            max_iterations: 50,
            resume: true,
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
            stack: 0,
            reviewer: None,
            land: Land::Review,
            protect: Vec::new(),
            sandbox: SandboxSettings::default(),
            forge: None,
        }
    }
}

/// The keys that mean the same in the config and in `.karr`.
#[derive(Default, Deserialize)]
pub(super) struct SharedKeys {
    #[serde(default, deserialize_with = "value::blank_is_off")]
    claude: Option<bool>,
    claude_bin: Option<String>,
    claude_max_turns: Option<u32>,
    claude_permission_mode: Option<String>,
    mode: Option<ModeName>,
    on_idle: Option<Fallible<OnIdle>>,
    skip_statuses: Option<Names>,
    hours: Option<TimeRange>,
    max_runtime: Option<TimeLimit>,
    stall_timeout: Option<Seconds>,
    max_attempts: Option<u32>,
    max_card_runs: Option<u32>,
    max_iterations: Option<u32>,
    resume: Option<bool>,
    cooldown_base: Option<Minutes>,
    cooldown_max: Option<Minutes>,
    error_patterns: Option<Texts>,
    log_max_size: Option<LogSize>,
    #[serde(default, deserialize_with = "value::blank_is_off")]
    on_drained: Option<Hook>,
    on_drained_max_runtime: Option<TimeLimit>,
    on_drained_max_rounds: Option<u32>,
    verify: Option<Hook>,
    on_done: Option<Hook>,
    workspace: Option<Workspace>,
    base: Option<Text>,
    setup: Option<Hook>,
    parallel: Option<Positive>,
    stack: Option<u32>,
    reviewer: Option<Hook>,
    land: Option<Land>,
    protect: Option<Pathspecs>,
    instructions: Option<Texts>,
    sandbox: Option<SandboxValue>,
}

impl SharedKeys {
    pub fn warnings_without_worktree(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if matches!(self.parallel, Some(Positive(2..))) {
            problems.push("parallel: two agents never share a checkout");
        }
        if self.base.is_some() {
            problems.push("base: it applies to a card's worktree only");
        }
        if self.setup.is_some() {
            problems.push("setup: it applies to a card's worktree only");
        }
        if matches!(self.stack, Some(1..)) {
            problems.push("stack: a card is stacked on the commits of others");
        }
        if matches!(self.reviewer, Some(Hook(Some(_)))) {
            problems.push("reviewer: it reads the commit that a card delivers");
        }
        if self.land == Some(Land::Auto) {
            problems.push("land: there is no commit to land");
        }
        problems.iter().map(|problem| format!("{problem}; add `workspace: worktree`")).collect()
    }
}

impl BoardSettings {
    /// Whether a card that an agent calls finished has more to pass before it counts as that.
    pub fn holds_back_finished_cards(&self) -> bool {
        self.workspace == Workspace::Worktree || self.verify.is_some()
    }

    /// `None` without worktrees, since a reviewer reads a commit and only a worktree delivers one.
    pub fn reviewer(&self) -> Option<&str> {
        if self.workspace == Workspace::Worktree { self.reviewer.as_deref() } else { None }
    }

    pub fn lands_by_itself(&self) -> bool {
        self.land == Land::Auto && self.workspace == Workspace::Worktree && self.verify.is_some()
    }

    pub(super) fn apply_shared(
        &mut self,
        keys: SharedKeys,
        (file, around): (&Path, &Surroundings),
        warnings: &mut Vec<String>,
    ) {
        set(&mut self.claude.enabled, keys.claude);
        set(&mut self.claude.bin, keys.claude_bin);
        set(&mut self.claude.max_turns, keys.claude_max_turns);
        set(&mut self.claude.permission_mode, keys.claude_permission_mode);
        set(&mut self.mode, keys.mode);
        if let Some(Fallible(on_idle)) = keys.on_idle {
            // Perl takes any other word for `skip`, so such a file keeps working.
            self.on_idle = on_idle.unwrap_or_else(|problem| {
                warnings.push(problem);
                OnIdle::Skip
            });
        }
        set(&mut self.skip_statuses, keys.skip_statuses);
        set(&mut self.hours, keys.hours);
        set(&mut self.max_runtime, keys.max_runtime);
        set(&mut self.stall_timeout, keys.stall_timeout.map(Duration::from));
        set(&mut self.max_attempts, keys.max_attempts);
        set(&mut self.max_card_runs, keys.max_card_runs);
        set(&mut self.max_iterations, keys.max_iterations);
        set(&mut self.resume, keys.resume);
        set(&mut self.cooldown_base, keys.cooldown_base);
        set(&mut self.cooldown_max, keys.cooldown_max);
        set(&mut self.error_patterns, keys.error_patterns);
        set(&mut self.log_max_size, keys.log_max_size);
        set(&mut self.on_drained, keys.on_drained);
        set(&mut self.on_drained_max_runtime, keys.on_drained_max_runtime);
        set(&mut self.on_drained_max_rounds, keys.on_drained_max_rounds);
        set(&mut self.verify, keys.verify);
        set(&mut self.on_done, keys.on_done);
        set(&mut self.workspace, keys.workspace);
        set(&mut self.base, keys.base);
        set(&mut self.setup, keys.setup);
        set(&mut self.parallel, keys.parallel);
        set(&mut self.stack, keys.stack);
        set(&mut self.reviewer, keys.reviewer);
        set(&mut self.land, keys.land);
        self.protect.extend(keys.protect.into_iter().flat_map(Vec::from));
        self.instructions.extend(keys.instructions.into_iter().flat_map(Vec::from));
        if let Some(value) = keys.sandbox {
            self.sandbox.apply(value, file, around);
        }
    }
}

kinds! {
    ModeName(Mode) = mode;
    TimeRange(Option<Hours>) = Hours::read;
    LogSize(u64) = log_size;
    Pathspecs(Vec<String>) = pathspecs;
}

/// People also write them as in `.gitignore`, with a `/` in front, and several on a line. Git's magic has commas of its own.
fn pathspecs(node: &Node) -> Result<Vec<String>> {
    let items = value::strings(node)?;
    let split = |item: &String| -> Vec<String> {
        let separators: &[char] = if item.starts_with(":(") { &['\n'] } else { &['\n', ','] };
        let specs = item.split(separators).map(str::trim).filter(|spec| !spec.is_empty());
        specs.map(|spec| spec.strip_prefix('/').map_or(spec.to_owned(), |rest| format!("./{rest}"))).collect()
    };
    Ok(items.iter().flat_map(split).collect())
}

/// The complaint is worded as Perl's is.
fn mode(node: &Node) -> Result<Mode> {
    let modes = [("drain", Mode::Drain), ("single", Mode::Single), ("ticket", Mode::Ticket)];
    value::choice(node, &modes).map_err(|_| {
        anyhow::anyhow!("Unknown mode {} (expected: drain, single or ticket)", value::shown(node))
    })
}

fn log_size(node: &Node) -> Result<u64> {
    match value::amount(node)? {
        0 => Ok(u64::MAX),
        bytes @ 1..1000 => bail!("{bytes} bytes hold no run; add a unit, as in {bytes}MB"),
        bytes => Ok(bytes),
    }
}
