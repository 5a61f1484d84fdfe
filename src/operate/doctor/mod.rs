//! Looks for what breaks runs that nobody watches. It starts no agent and no command of any board, and it
//! changes nothing.

mod board;
mod forge;
mod machine;
mod notes;
mod programs;
mod sandbox;

use anyhow::Result;

use super::sync::each_remote;
use super::timer;
use crate::config::{Config, board_name};
use crate::run::{Machine, MachineFacts};
use notes::Notes;
pub use notes::{Finding, Level};
use programs::Programs;

/// The worst come last, where a terminal still shows them.
pub fn examine(config: Result<Config>, command: Option<String>) -> Vec<Finding> {
    let machine = match config {
        Ok(config) => Machine { command, ..Machine::new(config) },
        Err(error) => {
            return Notes::about("config", |notes| {
                notes.relay(Level::Fault, &format!("{error:#}"), "correct the file");
                None
            });
        }
    };
    let (config, machine_facts, timers) =
        (&machine.config, MachineFacts::take(&machine), timer::installed(&machine.config));
    let programs = Programs::of(config, timers.first());
    let boards = each_remote(config, |candidate, checkout| {
        Notes::about(&board_name(&candidate.path), |notes| {
            board::check(notes, &machine_facts, &programs, checkout)
        })
    });
    let mut findings = [
        Notes::about("config", |notes| {
            machine::config(notes, &machine_facts, boards.as_ref().map_or(0, Vec::len))
        }),
        Notes::about("state", |notes| machine::state(notes, config)),
        Notes::about("timer", |notes| machine::timer(notes, config, &timers, &programs)),
        Notes::about("agents", |notes| machine::agents(notes, &machine_facts, &programs)),
        Notes::about("hub", |notes| machine::hub(notes, config)),
        Notes::about("notify", |notes| machine::notify(notes, config, timers.first(), &programs)),
    ]
    .into_iter()
    .chain(boards.unwrap_or_default())
    .flatten()
    .collect::<Vec<_>>();
    findings.sort_by_key(|finding| finding.level);
    findings
}
