//! Runs the commands of one pass, one at a time, and writes what happens to its logs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tracing::info;

use super::output::{Sink, Tee};
use super::{Command, Log, Program, Progress, Ran, Role, Trace, environment, log};
use crate::base::{clock, text};
use crate::config::Config;
use crate::process::{self, Ending, Limits, Stop};

/// A signal has ended the pass. As an error it unwinds past everything that would judge the command.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub struct Runner<'a> {
    pub config: &'a Config,
    pub stop: &'a Stop,
    pub observer: &'a dyn Fn(Progress),
    /// Whether anybody wants [`Progress::Output`].
    pub shows_output: bool,
    /// The name under which progress is shown.
    pub name: String,
    pub trace: Trace,
    pub log: Log,
    /// Takes the output instead of `log`, and the events as well.
    pub side_log: Option<Log>,
}

impl Runner<'_> {
    pub fn event(&mut self, event: impl AsRef<str>) {
        let line = log::event_line(event.as_ref(), clock::now());
        info!("{line}");
        self.log.event(&line);
        if let Some(log) = &mut self.side_log {
            log.event(&line);
        }
    }

    pub fn show(&self, what: String) {
        (self.observer)(Progress::Doing { pass: std::process::id(), board: self.name.clone(), what });
    }

    /// Fails only if the command was not started. It is ended as soon as `is_vetoed` says so.
    pub fn run(&mut self, command: Command, is_vetoed: &mut dyn FnMut() -> bool) -> Result<Ran> {
        if self.stop.signal().is_some() {
            bail!(Interrupted);
        }
        let text = match &command.program {
            Program::Script(text) => (*text).to_owned(),
            Program::Agent { agent, writable, .. } => agent.command_line(writable),
        };
        let shell = environment::prepare(&command, &text, self.config)?;
        self.announce(&command, &text);
        let (transcript, token_cap) = match command.program {
            Program::Script(_) => (None, None),
            Program::Agent { agent, transcript, .. } => (Some(transcript), agent.definition.max_run_tokens),
        };
        let log = self.side_log.as_mut().unwrap_or(&mut self.log);
        let sink = Sink::new(log, self.shows_output.then_some(self.observer));
        let mut tee =
            Tee { sink, trace: &self.trace, is_vetoed, transcript, token_cap, tail: Vec::new(), leader: 0 };
        let started = Instant::now();
        let ending = process::watch(shell, self.trace.new_family(), command.limits, self.stop, &mut tee)
            .with_context(|| format!("in {}", command.place.dir.display()))?;
        let (leader, evidence, elapsed) = (tee.leader, tee.finish(), started.elapsed());
        (self.observer)(Progress::OutputEnded { pass: std::process::id() });
        if let Some(why) = why_it_was_ended(ending, command.limits, token_cap, leader) {
            self.event(why);
        }
        if !matches!(ending, Ending::Interrupted(_)) {
            self.event(format!("END elapsed={}s exit={}", elapsed.as_secs(), ending.exit_code()));
        }
        Ok(Ran { ending, elapsed, evidence })
    }

    fn announce(&mut self, command: &Command, text: &str) {
        let name = match &command.program {
            Program::Agent { agent, .. } => agent.name.as_deref(),
            Program::Script(_) => None,
        };
        let role = match command.role {
            Role::Agent => String::new(),
            role => format!("role={} ", role.name()),
        };
        let agent = name.map(|name| format!("agent={name} ")).unwrap_or_default();
        self.event(format!("START {role}{agent}command={text}"));
        info!("exec in {}: {}", command.place.dir.display(), text::one_line(text));
        let subject = command.subject.as_ref().map(|subject| format!(" on {subject}")).unwrap_or_default();
        let limit = command.limits.runtime.map(|limit| format!(" (at most {})", clock::span(limit)));
        self.show(format!("{}{subject}{}", name.unwrap_or(command.role.name()), limit.unwrap_or_default()));
    }
}

/// The log's line for an ending that was ours. Whoever raised a veto logs its reason.
fn why_it_was_ended(ending: Ending, limits: Limits, token_cap: Option<u64>, leader: u32) -> Option<String> {
    let seconds = |limit: Option<Duration>| limit.unwrap_or_default().as_secs_f64().round();
    Some(match ending {
        Ending::TimedOut => {
            format!(
                "TIMEOUT after {}s -- sending SIGTERM to {leader} (group -{leader})",
                seconds(limits.runtime)
            )
        }
        Ending::Stalled => format!("STALLED for {}s -- no output and no CPU use", seconds(limits.stall)),
        Ending::Capped => format!("TOKEN-CAP passed max_run_tokens: {}", token_cap.unwrap_or(0)),
        Ending::Interrupted(signal) => format!("INTERRUPTED by signal {signal}"),
        Ending::Exited(_) | Ending::Signalled(_) | Ending::Vetoed => return None,
    })
}
