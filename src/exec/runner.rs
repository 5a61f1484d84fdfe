//! Runs the commands of one pass, one at a time, and writes what happens to its logs.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tracing::info;

use super::environment::LONGEST_VALUE;
use super::output::{Metered, Sink, Tee};
use super::{Command, Interrupted, Log, Prepared, Program, Progress, Ran, Role, Start, Trace, log};
use crate::agent::{Agent, Kind, Walls};
use crate::base::{clock, files, text};
use crate::config::Config;
use crate::process::{self, Ending, Limits, Stop};

pub struct Runner<'a> {
    pub config: &'a Config,
    pub stop: &'a Stop,
    pub observer: &'a dyn Fn(Progress),
    /// Whether anybody wants [`Progress::Output`].
    pub shows_output: bool,
    /// The name under which progress is shown.
    pub name: String,
    pub trace: Trace,
    /// The variables that only the owner's own commands get, even without a sandbox.
    pub withheld: Vec<String>,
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
        let (text, agent) = match &command.program {
            Program::Script(text) => ((*text).to_owned(), None),
            Program::Agent { agent, writable, transcript, .. } => {
                let walls =
                    if command.rights.sandbox().is_some() { Walls::Ours } else { Walls::ItsOwn(writable) };
                (agent.command_line(walls, transcript.resumed()), Some(*agent))
            }
        };
        let Command { role, program, place, rights, limits, subject } = command;
        let start = Start { role, place: &place, rights, agent, text: &text, run: &self.trace.id };
        let mut prepared = start.prepare("/bin/sh".as_ref(), self.config)?;
        if !matches!(role, Role::Chain | Role::Hook | Role::OnDone) {
            self.withheld.iter().for_each(|name| _ = prepared.process.env_remove(name));
        }
        prepared.process.arg("-c").arg(&text).stdin(Stdio::null());
        let metered = match program {
            Program::Script(_) => None,
            Program::Agent { agent, transcript, allowance, prompt, .. } => {
                give_prompt(&mut prepared, agent, &prompt)?;
                if let Some(cli) = agent.kind.cli() {
                    transcript.follow(&cli.dir_in(&prepared.process, &self.config.surroundings));
                }
                Some(Metered::new(transcript, allowance))
            }
        };
        let Prepared { process: shell, sandbox, scratch: _scratch } = prepared;
        self.announce(role, agent, &text);
        info!(
            "exec in {}{}: {}",
            place.dir.display(),
            if sandbox.is_some() { ", confined" } else { "" },
            text::one_line(&text)
        );
        let subject = subject.map(|subject| format!(" on {subject}")).unwrap_or_default();
        let limit =
            limits.runtime.map(|limit| format!(" (at most {})", clock::span(limit))).unwrap_or_default();
        self.show(format!(
            "{}{subject}{limit}",
            agent.and_then(|agent| agent.name.as_deref()).unwrap_or(role.name())
        ));
        let log = self.side_log.as_mut().unwrap_or(&mut self.log);
        let sink = Sink::new(log, self.shows_output.then_some(self.observer));
        let mut tee =
            Tee { sink, trace: &self.trace, is_vetoed, agent: metered, tail: Vec::new(), leader: 0 };
        let started = Instant::now();
        let ending = process::watch(shell, self.trace.new_family(), limits, self.stop, &mut tee)
            .with_context(|| format!("in {}", place.dir.display()))?;
        let (leader, (evidence, output), elapsed) = (tee.leader, tee.finish(), started.elapsed());
        (self.observer)(Progress::OutputEnded { pass: std::process::id() });
        let token_cap = agent.and_then(|agent| agent.definition.max_run_tokens);
        if let Some(why) = why_it_was_ended(ending, limits, token_cap, leader) {
            self.event(why);
        }
        // An agent exits 0 whatever its tools were refused.
        let may_be_refused = agent.is_some() || ending != Ending::Exited(0);
        let hint = if may_be_refused { sandbox.and_then(|sandbox| sandbox.hint(&output)) } else { None };
        if let Some(hint) = &hint {
            self.event(format!("SANDBOX {hint}"));
        }
        if !matches!(ending, Ending::Interrupted(_)) {
            self.event(format!("END elapsed={}s exit={}", elapsed.as_secs(), ending.exit_code()));
        }
        Ok(Ran { ending, elapsed, limits, evidence, hint })
    }

    fn announce(&mut self, role: Role, agent: Option<&Agent>, text: &str) {
        let role = match role {
            Role::Agent => String::new(),
            role => format!("role={} ", role.name()),
        };
        let agent = agent.and_then(|agent| agent.name.as_ref()).map(|name| format!("agent={name} "));
        self.event(format!("START {role}{}command={text}", agent.unwrap_or_default()));
    }
}

/// A CLI kind reads it from stdin, as every user of the machine can read a command's arguments.
fn give_prompt(prepared: &mut Prepared, agent: &Agent, prompt: &str) -> Result<()> {
    ensure!(
        prompt.len() <= LONGEST_VALUE,
        "the prompt has over {LONGEST_VALUE} bytes, more than a command can be given; shorten `prompt`"
    );
    let prompt = prompt.replace('\0', "");
    prepared.process.env("PROMPT", &prompt);
    if agent.kind != Kind::SHELL {
        // In the command's own directory the file can be opened again as /dev/stdin.
        let dir =
            prepared.scratch.as_ref().map_or_else(std::env::temp_dir, |scratch| scratch.dir().to_owned());
        prepared.process.stdin(files::as_input(&dir, &prompt).context("cannot hand over the prompt")?);
    }
    Ok(())
}

/// The log's line for an ending that was ours. Whoever raised a veto, or knows the budget, logs its reason.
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
        Ending::Exited(_) | Ending::Signalled(_) | Ending::OverBudget | Ending::Vetoed => return None,
    })
}
