//! Ending waits by hand.

use anyhow::Result;

use super::{Route, Survey};
use crate::agent::health::HealthFile;
use crate::base::clock::Time;
use crate::base::text;
use crate::config::KarrFile;
use crate::run::{Site, State};

/// Ends a board's cooldown and rest, and the wait of its plain command. Returns whether it had any.
pub fn wake(survey: &Survey, site: &Site, now: Time) -> Result<bool> {
    let config = &survey.machine.config;
    let mut was_waiting = false;
    let state = State::read(site)?;
    let (settings, _) = KarrFile::read(&site.path)?.settings(config)?;
    if state.cooling_until(&settings, now).is_some() || state.resting_until(now).is_some() {
        State::update(site, |state| {
            state.clear_cooldown();
            state.end_rest();
        })?;
        was_waiting = true;
    }
    if let (Route::Agents(agents), _) = survey.route(site, &settings) {
        let keys = agents
            .iter()
            .filter(|agent| agent.name.is_none())
            .map(|agent| text::digest(&agent.definition.command));
        for key in keys.filter(|key| survey.command_waits.parked(key, now).is_some()) {
            HealthFile::of_commands(config).wake(Some(&key), now)?;
            was_waiting = true;
        }
    }
    Ok(was_waiting)
}
