//! Whether a board's agents can be confined, and could then work.

use super::notes::{Level, Notes};
use crate::agent::Agent;
use crate::config::{BoardSettings, Config};
use crate::run::{Checkout, confinement};

pub fn check(
    notes: &mut Notes,
    config: &Config,
    checkout: &Checkout,
    settings: &BoardSettings,
    agents: &[Agent],
) {
    let site = checkout.site(config, settings);
    let possible = agents.iter().try_for_each(|agent| confinement::check(&site, settings, agent));
    if let Err(error) = site.check_settings().and(possible) {
        return notes.relay(Level::Fault, &format!("{error:#}"), "correct `sandbox`");
    }
    site.warnings().iter().for_each(|warning| notes.relay(Level::Warning, warning, "correct `sandbox`"));
    for agent in agents.iter().filter(|agent| settings.confines(agent)) {
        let Some(account) = agent.account() else { continue };
        // A cloud provider's own credentials would do too, so this is no fault.
        if !account.has_credentials(config) {
            let problem =
                format!("'{}' is confined, and has neither a login of its own nor an API key", account.name);
            notes.add(Level::Warning, problem, account.login_command(config));
        }
    }
}
