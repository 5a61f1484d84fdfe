//! Whether a board can do all that it needs on its forge.

use super::notes::{Level, Notes};
use super::programs::{GIVE_TO_TIMER, Programs};
use crate::config::ForgeSettings;
use crate::forge::{self, Access};
use crate::git::Repo;
use crate::run::{BoardFacts, Machine};

pub fn check(
    notes: &mut Notes,
    (machine, programs): (&Machine, &Programs),
    (repo, facts): (&Repo, &BoardFacts),
    settings: &ForgeSettings,
) {
    let examined =
        forge::check_board(facts).and_then(|()| Access::find(machine, repo, settings)).and_then(|access| {
            if let Some(name) =
                access.token_source.strip_prefix('$').filter(|name| programs.timer_lacks(name))
            {
                notes.add(
                    Level::Warning,
                    format!("{name} is set in this shell, but not for a timer"),
                    GIVE_TO_TIMER,
                );
            }
            forge::examine(&machine.config, access)
        });
    if let Err(error) = examined {
        notes.relay(Level::Fault, &format!("forge: {error:#}"), "check `forge` in .karr, and try again");
    }
}
