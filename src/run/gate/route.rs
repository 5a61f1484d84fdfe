//! Which agents may work a board, best first. Pure; whether they are available is asked later.

use crate::agent::login::Account;
use crate::agent::{Agent, Kind};
use crate::base::text;
use crate::config::{BoardSettings, Preference};
use crate::run::Machine;

#[derive(Clone, Debug)]
pub enum Route {
    Nobody,
    /// Never empty.
    Agents(Vec<Agent>),
    /// The assignment parks the board.
    Wait,
    /// A name is undefined or its definition is wrong. That is never a reason to take another agent.
    Broken(String),
}

/// The board's entry in the assignment, or why there is none.
pub type Preferences<'a> = Result<&'a [Preference], String>;

impl Route {
    /// The route, and what the assignment lacks if it was asked in vain.
    pub fn find<'a>(
        machine: &Machine,
        settings: &BoardSettings,
        preferences: impl FnOnce() -> Preferences<'a>,
    ) -> (Route, Option<String>) {
        let commands = [&machine.command, &machine.config.default_command, &settings.command];
        if let Some(command) = commands.into_iter().flatten().find(|command| !command.trim().is_empty()) {
            return (Route::Agents(vec![Agent::plain(command)]), None);
        }
        if !settings.agents.is_empty() {
            return (Route::named(machine, &settings.agents), None);
        }
        match preferences().and_then(|preferences| Route::assigned(machine, preferences)) {
            Ok(route) => (route, None),
            Err(gap) => (Route::by_default(machine, settings), Some(gap)),
        }
    }

    pub fn named(machine: &Machine, names: &[String]) -> Route {
        let agents: anyhow::Result<_> = names.iter().map(|name| machine.roster.get(name).cloned()).collect();
        agents.map_or_else(|problem| Route::Broken(problem.to_string()), Route::Agents)
    }

    /// The CLIs among them that are confined, and so need a login of their own or a key.
    pub fn confined_accounts(&self, settings: &BoardSettings) -> Vec<Account<'_>> {
        let Route::Agents(agents) = self else { return Vec::new() };
        agents.iter().filter(|agent| settings.confines(agent)).filter_map(Agent::account).collect()
    }

    fn assigned(machine: &Machine, preferences: &[Preference]) -> Result<Route, String> {
        let before_wait = preferences.iter().map_while(|preference| match preference {
            Preference::Agent(name) => Some(name),
            Preference::Wait => None,
        });
        // The assignment is written by an agent and may name one that only another machine has.
        let defined: Vec<String> =
            before_wait.filter(|name| machine.config.agents.contains_key(*name)).cloned().collect();
        match defined[..] {
            [] if preferences.contains(&Preference::Wait) => Ok(Route::Wait),
            [] => Err("the assignment names no usable agent for it".to_owned()),
            _ => Ok(Route::named(machine, &defined)),
        }
    }

    fn by_default(machine: &Machine, settings: &BoardSettings) -> Route {
        let claude = &settings.claude;
        if !machine.config.default_agents.is_empty() {
            Route::named(machine, &machine.config.default_agents)
        } else if claude.enabled {
            let turns = if claude.max_turns == 0 {
                String::new()
            } else {
                format!(" --max-turns {}", claude.max_turns)
            };
            let mode = text::quote(&claude.permission_mode);
            let command = format!("{} -p \"$PROMPT\" --permission-mode {mode}{turns}", claude.bin.trim_end());
            Route::Agents(vec![Agent { shorthand: Some(Kind::CLAUDE_CODE), ..Agent::plain(command) }])
        } else {
            Route::Nobody
        }
    }
}
