//! Which commands are confined, and to what.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::config::{Access, BoardSettings, Extent, Workspace};
use crate::exec::Rights;
use crate::sandbox::{Resident, Sandbox, Site};

/// Who made an agent's command line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Launcher {
    /// It is a plain command.
    #[default]
    Owner,
    /// We did, and switched off the CLI's permission prompts.
    Us,
}

impl Launcher {
    pub fn of(agent: &Agent) -> Launcher {
        if agent.is_started_by_us() { Launcher::Us } else { Launcher::Owner }
    }

    /// Whether such an agent is confined in this workspace. Its `setup` and `verify` are whenever it is.
    pub fn is_confined(self, extent: Extent, workspace: Workspace) -> bool {
        match extent {
            Extent::Usual => workspace == Workspace::Worktree || self == Launcher::Us,
            Extent::On => true,
            Extent::Off => false,
        }
    }
}

impl BoardSettings {
    /// Whether this agent is confined when it works the board's cards.
    pub fn confines(&self, agent: &Agent) -> bool {
        Launcher::of(agent).is_confined(self.sandbox.extent, self.workspace)
    }
}

/// Fails, with the remedy, if the agent should be confined on this board and cannot be.
pub fn check(site: &Site, settings: &BoardSettings, agent: &Agent) -> Result<()> {
    site.check_settings()?;
    if !settings.confines(agent) {
        return Ok(());
    }
    site.check_confinement((settings.workspace == Workspace::Checkout).then(|| site.top()))?;
    agent.check_inner_sandbox(&site.config.surroundings)
}

/// The rights of a command in `dir`, which is a clone of the repository.
pub fn in_clone(site: &Site, resident: Resident, dir: &Path) -> Result<Rights> {
    Ok(match resident {
        Resident::Checks if site.is_off() => {
            Rights::OwnHome(site.home_without_sandbox(resident)?, site.toolchains())
        }
        _ if site.is_off() => Rights::Owners,
        _ => {
            let mut sandbox = Sandbox::new(site, resident)?;
            sandbox.work_in(dir);
            Rights::Confined(Box::new(sandbox))
        }
    })
}

/// The rights of an agent in the owner's checkout, and of the `verify` that follows it there. The checkout is open
/// as a whole, because Landlock cannot close `.git/hooks` in a directory where commits are made.
pub fn in_checkout(site: &Site, launcher: Launcher) -> Result<Rights> {
    if !launcher.is_confined(site.settings.extent, Workspace::Checkout) {
        return Ok(Rights::Owners);
    }
    site.check_confinement(Some(site.top()))?;
    // The check shares the agents' home. No `setup` runs here, so it needs what the agent has installed there.
    let mut sandbox = Sandbox::new(site, Resident::Agents)?;
    sandbox.work_in(site.top());
    // The git directory of a linked worktree or a submodule lies outside the checkout.
    if let Some(repo) = site.repo {
        sandbox.allow(Access::Write, repo.common_dir());
    }
    Ok(Rights::Confined(Box::new(sandbox)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_command_in_the_checkout_is_free_unless_the_owner_says_otherwise() {
        let cases = |extent| {
            [Workspace::Checkout, Workspace::Worktree]
                .map(|workspace| [Launcher::Owner, Launcher::Us].map(|by| by.is_confined(extent, workspace)))
        };
        assert_eq!(cases(Extent::Usual), [[false, true], [true, true]]);
        assert_eq!((cases(Extent::On), cases(Extent::Off)), ([[true; 2]; 2], [[false; 2]; 2]));
    }
}
