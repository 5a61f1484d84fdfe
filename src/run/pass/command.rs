//! Runs one command of a pass: its environment, its log lines, and its output on the way to the log.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::{Interrupted, Shift};
use crate::agent::{Agent, Transcript};
use crate::base::{clock, secrets, text};
use crate::board::CardId;
use crate::process::{self, Ending, Family, Limits, Observer};
use crate::run::log::Log;
use crate::run::record::Record;
use crate::run::{Machine, Progress};

/// How much of the end of a command's output is kept as evidence.
const EVIDENCE: usize = 4000;
/// Linux refuses an environment variable of 128 KiB.
const LONGEST_PROMPT: usize = 120_000;
const DEFAULT_STALL: Duration = Duration::from_secs(15 * 60);

/// The value of `KARR_ROLE`.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Agent,
    Coordinator,
    Chain,
    Hook,
    Setup,
    Verify,
    OnDone,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Agent => "agent",
            Role::Coordinator => "coordinator",
            Role::Chain => "chain",
            Role::Hook => "hook",
            Role::Setup => "setup",
            Role::Verify => "verify",
            Role::OnDone => "on_done",
        }
    }
}

/// A script that has run.
pub struct Ran {
    pub ending: Ending,
    /// The end of its output, with secrets masked.
    pub evidence: String,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn how(&self) -> String {
        if self.ending == Ending::TimedOut {
            "timed out".to_owned()
        } else {
            format!("exit={}", self.ending.exit_code())
        }
    }

    /// How it failed and its last line, for a place with room for one line.
    pub fn summary(&self) -> String {
        let last_line = self.evidence.lines().rfind(|line| !line.trim().is_empty());
        last_line
            .map_or_else(|| self.how(), |line| format!("{}: {}", self.how(), text::head(line.trim(), 300)))
    }
}

pub struct AgentRan {
    pub ending: Ending,
    pub elapsed: Duration,
    pub transcript: Transcript,
}

struct Launch<'a> {
    role: Role,
    text: String,
    agent: Option<&'a Agent>,
    prompt: String,
    card: Option<CardId>,
    limits: Limits,
}

impl Shift<'_> {
    /// Runs a hook, a check or a step, whose output is recorded but never classified.
    pub(super) fn run_script(
        &mut self,
        role: Role,
        script: &str,
        card: Option<CardId>,
        runtime: Option<Duration>,
    ) -> Result<Ran> {
        let limits = Limits { runtime, stall: None };
        let launch =
            Launch { role, text: script.to_owned(), agent: None, prompt: String::new(), card, limits };
        let (ending, _, tail) = self.launch(launch, None)?;
        if matches!(ending, Ending::Interrupted(_)) {
            bail!(Interrupted);
        }
        // Masked before the cut, which could otherwise part a secret from what gives it away.
        let plain = secrets::mask(&console::strip_ansi_codes(&String::from_utf8_lossy(&tail)));
        Ok(Ran { ending, evidence: text::printable(text::tail(plain.trim_end(), EVIDENCE)).into_owned() })
    }

    /// Fails only if the agent was not started.
    pub(super) fn run_agent(
        &mut self,
        role: Role,
        agent: &Agent,
        prompt: String,
        runtime: Option<Duration>,
    ) -> Result<AgentRan> {
        let config = &self.machine.config;
        let git_dir = self.checkout.repo().map(|repo| repo.common_dir().to_owned());
        // Codex keeps a worktree's own git directory read-only unless it is named too.
        let own_git_dir = crate::git::Repo::open(&self.placement().dir)?
            .map(|repo| repo.raw().path().components().collect());
        let hub = config.hub.iter().flat_map(|hub| [hub.clone(), hub.join(".git")]);
        let mut writable: Vec<_> =
            git_dir.into_iter().chain(own_git_dir).chain(hub).chain([config.state_dir.clone()]).collect();
        writable.retain(|dir| dir.is_dir());
        writable.dedup();
        let stall = self.facts.settings.stall_timeout.or(agent.kind.streams().then_some(DEFAULT_STALL));
        let launch = Launch {
            role,
            text: agent.command_line(&writable),
            agent: Some(agent),
            prompt: agent.prompt(prompt),
            card: self.card(),
            limits: Limits { runtime, stall: stall.filter(|stall| !stall.is_zero()) },
        };
        let mut transcript = Transcript::new(agent.kind);
        let (ending, elapsed, _) = self.launch(launch, Some(&mut transcript))?;
        Ok(AgentRan { ending, elapsed, transcript })
    }

    fn launch(
        &mut self,
        launch: Launch,
        transcript: Option<&mut Transcript>,
    ) -> Result<(Ending, Duration, Vec<u8>)> {
        if self.machine.stop.signal().is_some() {
            bail!(Interrupted);
        }
        let command = self.prepare(&launch)?;
        self.announce(&launch);
        let mut tee = Tee {
            sink: Sink {
                machine: self.machine,
                log: self.card_log.as_mut().unwrap_or(&mut self.log),
                decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
            },
            record: &self.record,
            transcript,
            token_cap: launch.agent.and_then(|agent| agent.definition.max_run_tokens),
            tail: Vec::new(),
            leader: 0,
        };
        let started = Instant::now();
        let ending =
            process::watch(command, self.record.family(), launch.limits, &self.machine.stop, &mut tee)
                .with_context(|| format!("in {}", self.record.notes.placement.dir.display()))?;
        let Tee { mut sink, transcript, tail, leader, token_cap, .. } = tee;
        transcript.into_iter().for_each(|transcript| transcript.finish(&mut |bytes| sink.write(bytes)));
        (self.machine.observer)(Progress::OutputEnded { pass: std::process::id() });
        let seconds = |limit: Option<Duration>| limit.unwrap_or_default().as_secs_f64().round();
        match ending {
            Ending::TimedOut => self.event(format!(
                "TIMEOUT after {}s -- sending SIGTERM to {leader} (group -{leader})",
                seconds(launch.limits.runtime)
            )),
            Ending::Stalled => self
                .event(format!("STALLED for {}s -- no output and no CPU use", seconds(launch.limits.stall))),
            Ending::Capped => {
                self.event(format!("TOKEN-CAP passed max_run_tokens: {}", token_cap.unwrap_or(0)))
            }
            Ending::Interrupted(signal) => self.event(format!("INTERRUPTED by signal {signal}")),
            Ending::Exited(_) | Ending::Signalled(_) => {}
        }
        if !matches!(ending, Ending::Interrupted(_)) {
            self.event(format!("END elapsed={}s exit={}", started.elapsed().as_secs(), ending.exit_code()));
        }
        Ok((ending, started.elapsed(), tail))
    }

    fn prepare(&self, launch: &Launch) -> Result<std::process::Command> {
        if launch.prompt.len() > LONGEST_PROMPT {
            bail!(
                "the prompt has over {LONGEST_PROMPT} bytes, more than a command can be given; shorten `prompt`"
            );
        }
        let placement = self.placement();
        let mut command = process::shell(&launch.text, &placement.dir);
        process::equip(&mut command, &self.machine.config)?;
        // This program may itself run inside a run, whose values must not leak into this one.
        for inherited in
            ["KARR_BRANCH", "KARR_ANSWER", "KARR_FINGERPRINT", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
        {
            command.env_remove(inherited);
        }
        command
            .env("KARR_REPO", &placement.dir)
            .env("KARR_ROLE", launch.role.name())
            .env("KARR_CLAIM", &placement.claim)
            .env("KARR_TASK", launch.card.map(|id| id.to_string()).unwrap_or_default())
            .env("KARR_SKIP_STATUSES", self.facts.settings.skip_statuses.join(","))
            .env("PROMPT", launch.prompt.replace('\0', ""))
            .envs(placement.branch.iter().map(|branch| ("KARR_BRANCH", branch)))
            .envs(
                placement
                    .env
                    .iter()
                    .map(|(name, value)| (name, text::head(value, LONGEST_PROMPT).replace('\0', ""))),
            );
        for (name, value) in launch.agent.iter().flat_map(|agent| agent.environment()) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    fn announce(&mut self, launch: &Launch) {
        let name = launch.agent.and_then(|agent| agent.name.as_deref());
        let role =
            if launch.role == Role::Agent { String::new() } else { format!("role={} ", launch.role.name()) };
        let agent = name.map(|name| format!("agent={name} ")).unwrap_or_default();
        self.event(format!("START {role}{agent}command={}", launch.text));
        tracing::info!("exec in {}: {}", self.placement().dir.display(), text::one_line(&launch.text));
        let card = launch.card.and_then(|id| self.facts.board.cards.get(&id));
        let on_card = card.map(|card| format!(" on #{} {}", card.id, card.title)).unwrap_or_default();
        let limit = launch
            .limits
            .runtime
            .map(|limit| format!(" (at most {})", clock::span(limit)))
            .unwrap_or_default();
        self.show(format!("{}{on_card}{limit}", name.unwrap_or(launch.role.name())));
    }
}

/// The log, and the terminal if someone watches.
struct Sink<'a> {
    machine: &'a Machine,
    log: &'a mut Log,
    /// Keeps a character whole that two chunks share.
    decoder: encoding_rs::Decoder,
}

impl Sink<'_> {
    fn write(&mut self, bytes: &[u8]) {
        self.log.output(bytes);
        for piece in bytes.chunks(32 << 10).filter(|_| self.machine.shows_output) {
            let mut text = String::with_capacity(3 * piece.len() + 16);
            let _ = self.decoder.decode_to_string(piece, &mut text, false);
            (self.machine.observer)(Progress::Output { pass: std::process::id(), text });
        }
    }
}

struct Tee<'a> {
    sink: Sink<'a>,
    record: &'a Record,
    /// An agent's output goes through its transcript; of a script's, `tail` keeps the end.
    transcript: Option<&'a mut Transcript>,
    token_cap: Option<u64>,
    tail: Vec<u8>,
    leader: u32,
}

impl Observer for Tee<'_> {
    fn output(&mut self, bytes: &[u8]) {
        if let Some(transcript) = &mut self.transcript {
            return transcript.feed(bytes, &mut |shown| self.sink.write(shown));
        }
        self.sink.write(bytes);
        self.tail.extend_from_slice(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(4 * EVIDENCE));
    }

    fn last_words(&mut self, bytes: &[u8]) {
        self.sink.write(bytes);
    }

    fn has_reported(&mut self) -> bool {
        self.transcript.as_ref().is_some_and(|transcript| transcript.has_final_report())
    }

    fn is_over_cap(&mut self) -> bool {
        self.token_cap.is_some_and(|cap| {
            self.transcript.as_ref().and_then(|t| t.tokens_so_far()).is_some_and(|used| used > cap)
        })
    }

    fn beat(&mut self) {
        self.record.beat();
    }

    fn family_changed(&mut self, leader: u32, family: &Family) {
        self.leader = leader;
        self.record.save_family(family);
    }
}
