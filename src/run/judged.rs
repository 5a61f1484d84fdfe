//! A run that has ended and has its verdict: what it costs its cards, and its result.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::rights::Acts;
use super::tally::{self, Blame, Run};
use super::{BoardFacts, Left, Outcome, Pass, RunEnd, RunResult, Standing, auto_block, history, spending};
use crate::agent::{Conversation, Spent};
use crate::base::clock::{self, Time};
use crate::base::{secrets, text};
use crate::board::{CardId, Snapshot};
use crate::classify::{Class, Fault, Verdict};
use crate::exec::Interrupted;
use crate::ledger::runs;
use crate::process::Ending;

pub struct Judged {
    pub verdict: Verdict,
    pub ending: Ending,
    pub(super) how: String,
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
    pub end: RunEnd,
    /// Its assigned card, or else the one that it has left unfinished or awaiting checks.
    pub card: Option<CardId>,
    pub conversation: Option<Conversation>,
    /// Its failure was held against its agent, which has to wait now.
    pub has_parked: bool,
    /// Its agent or its provider failed before the model had answered once.
    pub could_not_work: bool,
    pub(super) started: Time,
    pub(super) before: Snapshot,
    pub(super) row: Option<i64>,
}

/// The cards that the runs of one pass have written to so far, and those that they have called finished.
#[derive(Default)]
pub struct CardsSoFar {
    engaged: BTreeSet<CardId>,
    handed_off: BTreeSet<CardId>,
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
    pub fn charge(&self, pass: &mut Pass, so_far: &mut CardsSoFar, files: tally::Files) -> Result<()> {
        so_far.engaged.extend(self.acts.touched.keys());
        so_far.handed_off.extend(&self.acts.submitted);
        let (touched, awaited) = (self.touched(), self.awaiting_checks(&pass.facts));
        let run = Run { awaiting_checks: &awaited, files, ..self.as_tallied(pass, so_far, &touched) };
        let blocks = pass.remember(|state| tally::charge(state, &run, &pass.facts.settings));
        if let Some(id) = pass.card()
            && self.blame == Blame::Judged
            && self.verdict.fault.is_none()
            && tally::outcome(&run) == Outcome::Stuck
        {
            pass.event(format!("STALL task#{id} -- {}", self.stall_reason()));
        }
        auto_block(pass, blocks).map(drop)
    }

    /// Why a run without a fault left its card where it was.
    fn stall_reason(&self) -> String {
        match (&self.end, &self.verdict.report) {
            (RunEnd::ByItself, Some(_)) => "the agent reported success but the card did not move".to_owned(),
            (RunEnd::ByItself, None) => "no report from the agent".to_owned(),
            (end, _) => format!("the agent {end}"),
        }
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
        so_far: &mut CardsSoFar,
        after: &Snapshot,
        sent_back: &BTreeSet<CardId>,
    ) -> RunResult {
        so_far.handed_off.retain(|id| !sent_back.contains(id));
        let touched = self.touched();
        let outcome = tally::outcome(&Run { after, sent_back, ..self.as_tallied(pass, so_far, &touched) });
        let outcome = if self.acts.veto.is_some() { self.first_outcome() } else { outcome };
        if let Some(id) = self.row
            && self.verdict.fault.is_none()
            && outcome != self.first_outcome()
        {
            history::in_ledger((pass.machine, pass.checkout), |db| {
                runs::revise(db, id, &outcome.to_string())
            });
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
                self.how.clone(),
            )
        }
    }

    fn as_tallied<'a>(
        &'a self,
        pass: &'a Pass,
        so_far: &'a CardsSoFar,
        touched: &'a BTreeSet<CardId>,
    ) -> Run<'a> {
        Run {
            before: &self.before,
            assigned: pass.card(),
            touched,
            submitted: &self.acts.submitted,
            engaged: &so_far.engaged,
            handed_off: &so_far.handed_off,
            end: &self.end,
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

    pub(super) fn record(&self, pass: &mut Pass, spent: &Spent) {
        let fault = &self.verdict.fault;
        let outcome = match (self.ending, fault) {
            (Ending::Interrupted(_) | Ending::Vetoed, _) => runs::INTERRUPTED.to_owned(),
            (_, Some(_)) => Outcome::CommonError.to_string(),
            (_, None) => self.first_outcome().to_string(),
        };
        let end = runs::End {
            seconds: Some(self.elapsed.as_millis() as f64 / 1000.0),
            outcome,
            class: fault.as_ref().map(|fault| fault.class.to_string()),
            exit: Some(self.ending.exit_code()),
            error: match (fault, &self.end) {
                (Some(fault), _) => Some(error_text(fault)),
                (None, RunEnd::ByItself) => None,
                (None, end) => Some(end.to_string()),
            },
            usage: spending::usage(spent),
        };
        history::finish(pass, self.row, self.subject(), &end);
        pass.record.save_if_possible();
    }

    /// The card that it was about: the only one that it touched, or else the one that it has in hand.
    fn subject(&self) -> Option<CardId> {
        let mut touched = self.touched();
        if touched.len() == 1 { touched.pop_first() } else { self.card }
    }
}

/// What failed. Where no class says that, the last thing that the agent printed may.
fn error_text(fault: &Fault) -> String {
    let words = match &fault.line {
        Some(line) if fault.class == Class::Exit => format!("{}: {line}", fault.in_words()),
        _ => fault.in_words(),
    };
    text::head(&secrets::mask(&words), 300).to_owned()
}
