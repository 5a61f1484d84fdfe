//! The definitions under `agents:`. One that is wrong is kept as its error, so that it stops only the
//! boards that need it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::budget::Budget;
use super::section::{self, Section};
use crate::base::yaml::Node;

pub const DEFAULT_MAX_TURNS: u32 = 30;
pub const DEFAULT_PROBE_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default)]
pub struct AgentDefinition {
    pub command: String,
    /// The kind's name; the `agent` module knows which exist. `None` is a plain shell command.
    pub kind: Option<String>,
    pub probe_every: Duration,
    pub concurrent: Option<u32>,
    pub coordinator: bool,
    pub description: Option<String>,
    pub model: Option<String>,
    pub permission_mode: Option<String>,
    /// As written: `None` if absent, and 0 for no cap.
    pub max_turns: Option<u32>,
    pub allowed_tools: Vec<String>,
    pub budget: Option<Budget>,
    pub max_run_tokens: Option<u64>,
    /// The share of a subscription window to leave unused, from 0 to 1.
    pub reserve: Option<f64>,
}

/// Each name's definition, or what is wrong with it.
pub type AgentDefinitions = BTreeMap<String, Result<AgentDefinition, String>>;

pub(super) fn read(config: &mut Section, probe_every: Duration) -> Result<AgentDefinitions> {
    let Some(agents) = config.node("agents") else { return Ok(BTreeMap::new()) };
    let agents =
        agents.as_map().context("agents: expected `NAME: {command: ...}` lines below it, not a list")?;
    let mut definitions = BTreeMap::new();
    for (name, node) in agents {
        let definition =
            config.within(&format!("agents.{name}"), node, |agent| definition(agent, probe_every));
        definitions.insert(name.clone(), definition.map_err(|error| format!("{error:#}")));
    }
    let is_coordinator = |name: &&String| definitions[*name].as_ref().is_ok_and(|agent| agent.coordinator);
    if let [first, second, ..] = definitions.keys().filter(is_coordinator).collect::<Vec<_>>()[..] {
        bail!("agents: both '{first}' and '{second}' have `role: coordinator`; keep it on one");
    }
    Ok(definitions)
}

fn definition(agent: &mut Section, probe_every: Duration) -> Result<AgentDefinition> {
    let command = agent.get("command", section::optional_string)?.flatten();
    Ok(AgentDefinition {
        command: command.with_context(|| format!("{}: missing; say what to start", agent.path("command")))?,
        kind: agent.get("kind", section::optional_string)?.flatten(),
        probe_every: agent.get("probe_every", section::seconds)?.unwrap_or(probe_every),
        concurrent: agent.get("concurrent", section::positive)?,
        coordinator: agent
            .get("role", |node| section::choice(node, &[("coordinator", true)]))?
            .unwrap_or(false),
        description: agent.get("description", section::optional_string)?.flatten(),
        model: agent.get("model", section::optional_string)?.flatten(),
        permission_mode: agent.get("permission_mode", section::optional_string)?.flatten(),
        max_turns: agent.get("max_turns", section::count)?.or(agent.is_blank("max_turns").then_some(0)),
        allowed_tools: agent.get("allowed_tools", section::strings)?.unwrap_or_default(),
        budget: agent.nested("budget", Budget::read)?,
        max_run_tokens: agent.get("max_run_tokens", section::amount)?.filter(|cap| *cap > 0),
        reserve: agent.get("reserve", share)?.filter(|share| *share > 0.0),
    })
}

/// `20%`, or a bare `20` or `0.2`.
fn share(node: &Node) -> Result<f64> {
    let text = section::string(node)?;
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number
        .map(|number| if text.contains('%') || number >= 1.0 { number / 100.0 } else { number })
        .filter(|share| (0.0..1.0).contains(share))
        .with_context(|| format!("{} is not a share below 100%; write one like 20%", section::shown(node)))
}
