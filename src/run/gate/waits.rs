//! Ending waits by hand.

use std::path::PathBuf;

use anyhow::Result;

use super::{Route, Survey};
use crate::agent::health;
use crate::base::clock::Time;
use crate::base::text;
use crate::config::{Config, KarrFile};
use crate::run::{Site, State};

/// Like `agents.state`, for the resets that plain commands were told of, by a digest of the command.
pub fn command_waits(config: &Config) -> PathBuf {
    config.state_dir.join("commands.state")
}

/// Ends a board's cooldown and rest, and the wait of its plain command. Returns whether it had any.
pub fn wake(survey: &Survey, site: &Site, now: Time) -> Result<bool> {
    let config = &survey.machine.config;
    let mut was_waiting = false;
    let state = State::read(site)?;
    if state.cooling_until(now).is_some() || state.rest_until.is_some_and(|until| until > now.timestamp()) {
        State::update(site, |state| {
            state.clear_cooldown();
            state.end_rest();
        })?;
        was_waiting = true;
    }
    let (settings, _) = KarrFile::read(&site.path)?.settings(config)?;
    if let (Route::Agents(agents), _) = survey.route(site, &settings) {
        let keys = agents
            .iter()
            .filter(|agent| agent.name.is_none())
            .map(|agent| text::digest(&agent.definition.command));
        for key in keys.filter(|key| survey.command_waits.parked(key, now).is_some()) {
            health::wake(&command_waits(config), Some(&key), now)?;
            was_waiting = true;
        }
    }
    Ok(was_waiting)
}
