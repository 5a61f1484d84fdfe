//! Looks for what breaks runs that nobody watches. It starts no agent and no command of any board, and it
//! changes nothing.

mod board;
mod forge;
mod machine;
mod programs;
mod sandbox;

use anyhow::Result;
use serde::Serialize;

use super::sync::each_remote;
use super::timer;
use crate::base::text::one_line;
use crate::config::{Config, board_name};
use crate::run::{Machine, MachineFacts};
use programs::Programs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Work goes on, though perhaps not as it was meant to.
    Warning,
    /// Work stops or is lost.
    Fault,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    pub subject: String,
    pub message: String,
    /// Absent only if all is well.
    pub remedy: Option<String>,
}

/// The findings about one subject.
struct Notes {
    subject: String,
    findings: Vec<Finding>,
}

impl Notes {
    /// What `check` finds; if that is nothing, the good news that it returns.
    fn about(subject: &str, check: impl FnOnce(&mut Notes) -> Option<String>) -> Vec<Finding> {
        let mut notes = Notes { subject: subject.to_owned(), findings: Vec::new() };
        if let Some(message) = check(&mut notes)
            && notes.findings.is_empty()
        {
            notes.findings.push(Finding { level: Level::Ok, subject: notes.subject, message, remedy: None });
        }
        notes.findings
    }

    fn add(&mut self, level: Level, message: impl Into<String>, remedy: impl Into<String>) {
        let (subject, remedy) = (self.subject.clone(), Some(remedy.into()));
        self.findings.push(Finding { level, subject, message: message.into(), remedy });
    }

    /// For one of this program's own messages, which end in `; WHAT TO DO` where they can tell.
    fn relay(&mut self, level: Level, message: &str, otherwise: &str) {
        let (message, remedy) = message.rsplit_once("; ").unwrap_or((message, otherwise));
        self.add(level, message, remedy);
    }
}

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

impl Finding {
    /// The level's word, and the text that goes beside it.
    pub fn columns(&self) -> (&'static str, String) {
        let remedy = self.remedy.as_ref().map(|remedy| format!("\n{:9}-> {}", "", one_line(remedy)));
        let text = one_line(&format!("{}: {}", self.subject, self.message)) + &remedy.unwrap_or_default();
        (["ok", "warning", "FAULT"][self.level as usize], text)
    }
}
