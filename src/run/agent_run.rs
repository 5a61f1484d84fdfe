//! One run of an agent on a board, from its reservation in the budgets to what it costs the cards.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::rights::Acts;
use super::tally::{self, Blame, Run};
use super::{
    Assignment, BoardFacts, Halt, Handling, Left, Outcome, Pass, RunResult, Standing, auto_block, backoff,
    history, run_served,
};
use crate::agent::{Agent, Transcript};
use crate::base::clock::{self, Time};
use crate::board::{CardId, Snapshot};
use crate::classify::{Cards, Class, Verdict};
use crate::config::Config;
use crate::exec::{Command, Interrupted, Place, Program, Ran, Rights, Role};
use crate::ledger::runs;
use crate::process::{Ending, Limits};

const DEFAULT_STALL: Duration = Duration::from_secs(15 * 60);

pub struct AgentRun<'a> {
    pub role: Role,
    pub agent: &'a Agent,
    pub prompt: String,
    pub place: Place,
    pub rights: Rights,
    pub runtime: Option<Duration>,
    pub order: RunOrder,
    pub handling: Handling,
    pub assignment: Assignment,
}

/// A later run of a drain has only what is left of the pass's time.
#[derive(Clone, Copy, PartialEq)]
pub enum RunOrder {
    First,
    Later,
}

/// A run that has ended and has its verdict.
pub struct Judged {
    pub verdict: Verdict,
    pub ending: Ending,
    pub elapsed: Duration,
    pub acts: Acts,
    /// What it may cost its cards.
    pub blame: Blame,
    /// The pass's deadline ended a run that had less than the whole time.
    pub was_cut_short: bool,
    /// Whether it changed a card itself. What others changed meanwhile excuses no error of its own.
    pub has_moved: bool,
    /// What the sandbox seems to have refused it.
    pub hint: Option<String>,
    started: Time,
    before: Snapshot,
    row: Option<i64>,
}

/// What a pass carries from run to run.
#[derive(Default)]
pub struct Memory {
    engaged: BTreeSet<CardId>,
    handed_off: BTreeSet<CardId>,
}

impl AgentRun<'_> {
    /// Runs it, judges it, and draws the consequences for the agent and the ledger.
    pub fn start(self, pass: &mut Pass) -> Result<Judged, Halt> {
        let AgentRun { role, agent, prompt, place, rights, runtime, order, handling, assignment } = self;
        let (before, mut transcript) = (pass.facts.board.clone(), Transcript::new(agent.kind));
        let stall = pass.facts.settings.stall_timeout.or(agent.kind.streams().then_some(DEFAULT_STALL));
        let card = pass.card().and_then(|id| before.cards.get(&id));
        // Codex keeps a git directory read-only unless it is named.
        let mut writable: Vec<PathBuf> = match pass.checkout.repo() {
            Some(_) if place.dir != pass.checkout.path => vec![place.dir.join(".git")],
            Some(repo) => [repo.common_dir(), repo.raw().path()].map(|dir| dir.components().collect()).into(),
            None => Vec::new(),
        };
        writable.dedup();
        let is_confined = rights.sandbox().is_some();
        let command = Command {
            role,
            program: Program::Agent { agent, prompt, writable, transcript: &mut transcript },
            place,
            rights,
            limits: Limits { runtime, stall: stall.filter(|stall| !stall.is_zero()) },
            subject: card.map(|card| format!("#{} {}", card.id, card.title)),
        };
        let is_charged = role == Role::Agent && handling == Handling::ByTheBoard;
        let started = clock::now();
        pass.record.notes.uncharged_since = is_charged.then_some(started);
        let ended = history::reserve(pass, agent, started).and_then(|row| {
            let ran = run_served(pass, command, assignment).inspect_err(|_| history::cancel(pass, row))?;
            Ok((row, ran))
        });
        pass.record.notes.uncharged_since = None;
        let (row, (ran, acts)) = ended?;

        pass.refresh()?;
        pass.facts.claimant.aliases.extend(acts.names.iter().cloned());
        let has_moved = !acts.submitted.is_empty()
            || acts.touched.keys().any(|id| before.cards.get(id) != pass.facts.board.cards.get(id));
        let cards = if has_moved { Cards::Moved } else { Cards::Unchanged };
        let mut verdict = match role {
            // Its job is to talk about other agents' errors, so what it prints is excused as if the board had moved.
            Role::Coordinator => {
                Verdict { excused: None, ..transcript.judge(ran.ending, Cards::Moved, &[], clock::now()) }
            }
            _ => transcript.judge(ran.ending, cards, &pass.facts.settings.error_patterns, clock::now()),
        };
        let was_cut_short = order == RunOrder::Later
            && verdict.fault.take_if(|fault| fault.class == Class::Timeout).is_some();
        if was_cut_short {
            pass.event("NOTE the pass ran out of time -- this run charges nothing");
        }
        if acts.veto.is_some() {
            // It was told to stop, and may well have exited with the code of that refusal.
            verdict.fault.take_if(|fault| fault.class == Class::Exit);
        }
        log_verdict(pass, &verdict, ran.ending);
        // Before anything slow, so that other boards hear of a limit at once and its cost counts.
        let remedy = if is_confined { remedy(&verdict, &ran, agent, &pass.machine.config) } else { None };
        if let Some(remedy) = &remedy {
            if ran.hint.as_ref() != Some(remedy) {
                pass.event(format!("SANDBOX {remedy}"));
            }
            warn!("its agent failed: {remedy}");
        }
        backoff::judge_agent(pass, agent, role, &verdict, (&ran, remedy.as_deref()));
        let blame = match &verdict.fault {
            _ if !is_charged || was_cut_short => Blame::Nobody,
            // However quickly it failed, a run that submitted a card did get as far as the card.
            Some(fault) if fault.class == Class::Exit && !acts.submitted.is_empty() => Blame::Card,
            Some(fault) => Blame::of(fault.class, ran.elapsed),
            None => Blame::Judged,
        };
        let (ending, elapsed, has_moved) = (ran.ending, ran.elapsed, has_moved || role == Role::Coordinator);
        let judged = Judged {
            verdict,
            ending,
            elapsed,
            acts,
            blame,
            was_cut_short,
            has_moved,
            hint: ran.hint,
            started,
            before,
            row,
        };
        judged.record(pass, agent);
        Ok(judged)
    }
}

impl Judged {
    /// Fails if a signal ended the run, which then costs nobody anything.
    pub fn unless_interrupted(&self) -> Result<()> {
        if matches!(self.ending, Ending::Interrupted(_)) { Err(Interrupted.into()) } else { Ok(()) }
    }

    /// Looks once more for a veto on its card, which a pull since its end may have brought.
    pub fn look_for_veto(&mut self, pass: &Pass) {
        let (board, skipped) = (&pass.facts.board, &pass.facts.settings.skip_statuses);
        let on_card = pass.card().and_then(|id| {
            let claim = pass.facts.claimant.name_for(Some(id));
            let at_start = Standing::of(self.before.cards.get(&id)?, &board.config, &claim, self.started);
            let is_unreadable = board.versions.contains_key(&id) && !board.cards.contains_key(&id);
            let veto = self.acts.touched.get(&id).unwrap_or(&at_start).veto(
                board.cards.get(&id),
                &board.config,
                skipped,
                clock::now(),
            );
            if is_unreadable { None } else { veto }
        });
        self.acts.veto = self.acts.veto.take().or(on_card).or_else(|| pass.remote.veto());
    }

    /// Updates the cards' counters, and blocks those that have had enough.
    pub fn charge(&self, pass: &mut Pass, memory: &mut Memory, commits: tally::Commits) -> Result<()> {
        memory.engaged.extend(self.acts.touched.keys());
        memory.handed_off.extend(&self.acts.submitted);
        let (touched, awaited) = (self.touched(), self.awaiting_checks(&pass.facts));
        let run = Run { awaiting_checks: &awaited, commits, ..self.as_tallied(pass, memory, &touched) };
        let blocks = pass.remember(|state| tally::charge(state, &run, &pass.facts.settings));
        if let Some(id) = pass.card()
            && self.blame == Blame::Judged
            && tally::outcome(&run) == Outcome::Stuck
        {
            pass.event(format!("STALL task#{id} -- {}", self.verdict.stall_reason()));
        }
        auto_block(pass, blocks).map(drop)
    }

    /// How it left its assigned card. Ask before anything else is done to the card.
    pub fn left(&self, pass: &Pass) -> Option<Left> {
        let id = pass.card()?;
        let card = pass.facts.board.cards.get(&id);
        Some(match &self.acts.veto {
            Some(veto) => Left::Vetoed(veto.clone()),
            None if self.acts.submitted.contains(&id) => Left::Submitted,
            None if card.is_some_and(|card| card.blocked) => Left::Blocked,
            None if card != self.before.cards.get(&id) => Left::Progressed,
            None => Left::Untouched,
        })
    }

    /// Its result, once it is known which of the cards that it submitted were sent back.
    pub fn conclude(
        &self,
        pass: &Pass,
        memory: &mut Memory,
        after: &Snapshot,
        sent_back: &BTreeSet<CardId>,
    ) -> RunResult {
        memory.handed_off.retain(|id| !sent_back.contains(id));
        let touched = self.touched();
        let outcome = tally::outcome(&Run { after, sent_back, ..self.as_tallied(pass, memory, &touched) });
        let outcome = if self.acts.veto.is_some() { self.first_outcome() } else { outcome };
        if let Some(id) = self.row
            && self.verdict.fault.is_none()
            && outcome != self.first_outcome()
        {
            history::in_ledger(pass, |db| runs::revise(db, id, &outcome.to_string()));
        }
        self.result(outcome)
    }

    pub fn result(&self, outcome: Outcome) -> RunResult {
        RunResult {
            fault: self.verdict.fault.clone(),
            reported: self.verdict.report.as_ref().map(|report| report.ended().to_owned()),
            ..RunResult::new(
                if self.verdict.fault.is_some() { Outcome::CommonError } else { outcome },
                self.ending,
            )
        }
    }

    fn as_tallied<'a>(
        &'a self,
        pass: &'a Pass,
        memory: &'a Memory,
        touched: &'a BTreeSet<CardId>,
    ) -> Run<'a> {
        Run {
            before: &self.before,
            assigned: pass.card(),
            touched,
            submitted: &self.acts.submitted,
            engaged: &memory.engaged,
            handed_off: &memory.handed_off,
            ..Run::changing_nothing(&pass.facts, self.blame, clock::now())
        }
    }

    fn touched(&self) -> BTreeSet<CardId> {
        self.acts.touched.keys().copied().collect()
    }

    fn awaiting_checks(&self, facts: &BoardFacts) -> BTreeSet<CardId> {
        if facts.settings.holds_back_finished_cards() { self.acts.submitted.clone() } else { BTreeSet::new() }
    }

    /// What the ledger is told before the cards are tallied.
    fn first_outcome(&self) -> Outcome {
        if self.has_moved { Outcome::Progress } else { Outcome::Idle }
    }

    fn record(&self, pass: &mut Pass, agent: &Agent) {
        let Verdict { fault, usage, .. } = &self.verdict;
        let outcome = match (self.ending, fault) {
            (Ending::Interrupted(_) | Ending::Vetoed, _) => runs::INTERRUPTED.to_owned(),
            (_, Some(_)) => Outcome::CommonError.to_string(),
            (_, None) => {
                history::note_uncounted(pass, agent, usage);
                self.first_outcome().to_string()
            }
        };
        let end = runs::End {
            seconds: Some(self.elapsed.as_millis() as f64 / 1000.0),
            outcome,
            class: fault.as_ref().map(|fault| fault.class.to_string()),
            exit: Some(self.ending.exit_code()),
            tokens: usage.tokens,
            cost_usd: usage.cost_usd,
        };
        history::finish(pass, self.row, self.only_card(&pass.facts), &end);
        pass.record.save_if_possible();
    }

    /// The card that it was about, if it touched just one, or touched none and holds just one.
    fn only_card(&self, BoardFacts { board, claimant, .. }: &BoardFacts) -> Option<CardId> {
        let mut cards = self.touched();
        if cards.is_empty() {
            let workable = claimant.workable(board, clock::now()).into_iter();
            cards.extend(workable.filter(|id| claimant.holds(&board.cards[id])));
        }
        if cards.len() == 1 { cards.pop_first() } else { None }
    }
}

/// What to do about a failure that may come of being confined.
fn remedy(verdict: &Verdict, ran: &Ran, agent: &Agent, config: &Config) -> Option<String> {
    match (verdict.fault.as_ref()?.class, agent.account()) {
        (Class::Auth, Some(account)) => Some(format!(
            "in the sandbox it needs a login of its own or an API key; run `{}`",
            account.login_command(config)
        )),
        (Class::Auth, None) => Some(
            "the sandbox hides your logins and keys; pass one on with `sandbox: {env: [NAME]}`, or give the agent its \
             `kind` and use `login`"
                .to_owned(),
        ),
        (Class::Exit | Class::CannotStart, _) => ran.hint.clone(),
        _ => None,
    }
}

fn log_verdict(pass: &mut Pass, verdict: &Verdict, ending: Ending) {
    if let Some(report) = &verdict.report {
        pass.event(format!("RESULT {report}"));
    }
    if !verdict.denied.is_empty() {
        pass.event(format!("DENIED {} -- the agent lacks permission for this", verdict.denied.join(", ")));
    }
    if let Some(label) = &verdict.excused {
        pass.event(format!("NOTE '{label}' in output, but the board moved -- not treated as an error"));
    }
    if let Some(fault) = &verdict.fault {
        let discarded = if ending.exit_code() == 0 { " -- agent exited 0, run discarded" } else { "" };
        pass.event(format!("COMMON-ERROR {}{discarded}", fault.label));
        let evidence = fault.line.as_ref().map(|line| format!(" -- {line}")).unwrap_or_default();
        pass.event(format!("CLASS {}{evidence}", fault.class));
    }
}
