//! Ending waits by hand.

use anyhow::Result;

use super::{MachineFacts, Route};
use crate::agent::health::HealthFile;
use crate::base::clock::Time;
use crate::base::text;
use crate::config::KarrFile;
use crate::run::{BoardState, Checkout};

/// Ends every wait of a board, of its cards and of its plain command. Returns whether it had any.
pub fn wake(machine_facts: &MachineFacts, checkout: &Checkout, now: Time) -> Result<bool> {
    let config = &machine_facts.machine.config;
    let mut was_waiting = false;
    let state = BoardState::read(checkout)?;
    let (settings, _) = KarrFile::read(&checkout.path)?.settings(config)?;
    if state.cooling_until(&settings, now).is_some()
        || state.resting_until(now).is_some()
        || state.red_base.is_some()
        || state.setup_failures.values().any(|failures| failures.until > now)
    {
        BoardState::update(checkout, |state| {
            state.clear_cooldown();
            state.end_rest();
            state.red_base = None;
            state.setup_failures.values_mut().for_each(|failures| failures.until = now);
        })?;
        was_waiting = true;
    }
    if let (Route::Agents(agents), _) = machine_facts.route(checkout, &settings) {
        let keys = agents
            .iter()
            .filter(|agent| agent.name.is_none())
            .map(|agent| text::digest(&agent.definition.command));
        for key in keys.filter(|key| machine_facts.command_waits.parked(key, now).is_some()) {
            HealthFile::of_commands(config).wake(Some(&key), now)?;
            was_waiting = true;
        }
    }
    Ok(was_waiting)
}
