//! Judges a run whose command is over, and draws the consequences for its agent and the ledger.

use tracing::warn;

use super::giving_way::FreeEnd;
use super::rights::Acts;
use super::tally::Blame;
use super::{Halt, Judged, Pass, RunEnd, backoff, history, provider_errors};
use crate::agent::{Agent, Spent, Transcript};
use crate::base::clock::{self, Time};
use crate::board::{Blocker, CardId, Snapshot};
use crate::classify::{Cards, Class, Verdict};
use crate::config::{Config, Event, board_address, own_command};
use crate::exec::{Ran, Role};
use crate::process::Ending;

/// A later run of a drain has only what is left of the pass's time.
#[derive(Clone, Copy, PartialEq)]
pub enum RunOrder {
    First,
    Later,
}

pub(super) struct Unjudged<'a> {
    pub role: Role,
    pub agent: &'a Agent,
    pub order: RunOrder,
    /// Whether it counts against its cards' limits on runs and attempts.
    pub is_charged: bool,
    pub is_confined: bool,
    pub started: Time,
    pub before: Snapshot,
    pub row: Option<i64>,
    pub ran: Ran,
    pub acts: Acts,
    pub transcript: Transcript,
}

impl Unjudged<'_> {
    /// Whether it gave up before it did anything, and not for a reason that a new conversation would meet too. The
    /// CLIs word that in many ways, so their words are not asked.
    pub fn was_refused(&self) -> bool {
        let ending = self.ran.ending;
        let gave_up =
            matches!(ending, Ending::Exited(code) if !matches!(code, 126 | 127)) && ending.signal().is_none();
        let fault = || self.transcript.judge(ending, Cards::Unchanged, &[], clock::now()).fault;
        gave_up
            && !self.transcript.has_worked()
            && self.acts.touched.is_empty()
            && self.acts.veto.is_none()
            && fault().is_some_and(|fault| matches!(fault.class, Class::Exit | Class::CannotStart))
    }

    pub fn judge(self, pass: &mut Pass) -> Result<Judged, Halt> {
        let Unjudged { role, agent, ran, acts, transcript, .. } = &self;
        pass.refresh()?;
        pass.facts.claimant.aliases.extend(acts.names.iter().cloned());
        let has_moved = !acts.submitted.is_empty()
            || acts.touched.keys().any(|id| self.before.cards.get(id) != pass.facts.board.cards.get(id));
        let has_moved = has_moved || acts.opinion.is_some();
        let mut verdict = self.verdict(pass, if has_moved { Cards::Moved } else { Cards::Unchanged });
        let end = RunEnd::of(ran.ending, ran.how(), &verdict);
        let was_cut_short = self.order == RunOrder::Later
            && verdict.fault.take_if(|fault| fault.class == Class::Timeout).is_some();
        if was_cut_short {
            pass.event("NOTE the pass ran out of time -- this run does not count against the card");
        }
        let (spent, card) = (transcript.spent(), self.card_in_hand(pass));
        log_verdict(pass, &verdict, ran.ending);
        self.log_spending(pass, &verdict, &spent);
        // What follows comes before anything slow, so that other boards hear of a limit and of the cost at once.
        let remedy = if self.is_confined { remedy(&verdict, ran, agent, &pass.machine.config) } else { None };
        if let Some(remedy) = &remedy {
            if ran.hint.as_ref() != Some(remedy) {
                pass.event(format!("SANDBOX {remedy}"));
            }
            warn!("its agent failed: {remedy}");
        }
        let at_fault = self.lay_blame(pass, &verdict, card);
        backoff::judge_agent(pass, agent, *role, &verdict, at_fault, ran.ending, remedy.as_deref());
        let blame = match &verdict.fault {
            _ if !self.is_charged || was_cut_short || ran.ending == Ending::OverBudget => Blame::Nobody,
            // However quickly it failed, a run that submitted a card did get as far as the card.
            Some(fault) if fault.class == Class::Exit && !acts.submitted.is_empty() => Blame::Card,
            _ => at_fault,
        };
        let judged = Judged {
            could_not_work: at_fault.parks_agent() && !transcript.has_worked() && !has_moved,
            verdict,
            ending: ran.ending,
            how: ran.how(),
            elapsed: ran.elapsed,
            blame,
            was_cut_short,
            has_moved: has_moved || *role == Role::Coordinator,
            end,
            card,
            conversation: transcript.conversation(Some(ran.ending)),
            has_parked: at_fault.parks_agent(),
            acts: self.acts,
            hint: self.ran.hint,
            started: self.started,
            before: self.before,
            row: self.row,
        };
        judged.record(pass, &spent);
        if self.is_charged {
            announce_blocks(pass, &judged);
        }
        if let Some(card) = card
            && !judged.could_not_work
        {
            pass.remember(|state| state.note_end(card, free_end(&judged), judged.started));
        }
        if judged.ending == Ending::OverBudget {
            history::announce_spent_budget(pass, self.agent);
        }
        Ok(judged)
    }

    fn verdict(&self, pass: &Pass, cards: Cards) -> Verdict {
        let Unjudged { ran, acts, transcript, .. } = self;
        let mut verdict = match self.role {
            // Its job is to talk about other agents' errors, so what it prints is excused as if the board had moved.
            Role::Coordinator => {
                Verdict { excused: None, ..transcript.judge(ran.ending, Cards::Moved, &[], clock::now()) }
            }
            _ => transcript.judge(ran.ending, cards, &pass.facts.settings.error_patterns, clock::now()),
        };
        if acts.veto.is_some() {
            // It was told to stop, and may well have exited with the code of that refusal.
            verdict.fault.take_if(|fault| fault.class == Class::Exit);
        }
        if let Some(fault) = &mut verdict.fault
            && matches!(fault.class, Class::Timeout | Class::Stalled)
        {
            fault.line = Some(ran.how());
            // It had finished, and its CLI only waited for something like a server that it had left running.
            if transcript.is_waiting() && verdict.report.is_some() && !acts.submitted.is_empty() {
                verdict.fault = None;
            }
        }
        verdict
    }

    /// Its assigned card. For an agent that picks its own, one that it holds, first of all one that it touched.
    fn card_in_hand(&self, pass: &Pass) -> Option<CardId> {
        if self.role != Role::Agent || pass.card().is_some() {
            return pass.card();
        }
        let held = pass.facts.held_cards(clock::now());
        let touched = held.iter().find(|id| self.acts.touched.contains_key(id));
        touched.or(held.first()).copied()
    }

    fn lay_blame(&self, pass: &mut Pass, verdict: &Verdict, card: Option<CardId>) -> Blame {
        let by_class = match &verdict.fault {
            // However quickly it failed, a run that its model has answered did get as far as the card.
            Some(fault) if fault.class == Class::Exit && self.transcript.has_worked() => Blame::Card,
            Some(fault) => Blame::of(fault.class, self.ran.elapsed),
            None => Blame::Judged,
        };
        if !self.is_charged || matches!(self.ran.ending, Ending::Interrupted(_) | Ending::Vetoed) {
            return by_class;
        }
        let is_its_own = |id: &CardId| {
            pass.facts.state.provider_errors.get(id).is_some_and(|errors| {
                errors.are_suspicious()
                    && provider_errors::could_be_a_cards(verdict)
                    && errors.are_the_cards_own(&history::on_other_cards(pass, self.agent, *id, errors.first))
            })
        };
        let culprit = card.filter(is_its_own);
        pass.remember(|state| {
            provider_errors::note(&mut state.provider_errors, card, self.agent, verdict, self.started)
        });
        let Some(id) = culprit else { return by_class };
        pass.event(format!(
            "NOTE task#{id} keeps meeting this error while others succeed -- it is the card's"
        ));
        Blame::Judged
    }

    fn log_spending(&self, pass: &mut Pass, verdict: &Verdict, spent: &Spent) {
        if let Some(gap) = self.transcript.gap() {
            history::note_gap(pass, self.agent, &gap);
        }
        if *spent != Spent::default() {
            pass.event(format!("SPENT {spent}"));
        }
        if verdict.fault.is_none() && !matches!(self.ran.ending, Ending::Interrupted(_) | Ending::Vetoed) {
            history::note_uncounted(pass, self.agent, spent);
        }
    }
}

fn free_end(run: &Judged) -> Option<FreeEnd> {
    match &run.verdict.fault {
        _ if run.end == RunEnd::PassedBudget => Some(FreeEnd::Budget),
        Some(fault) if fault.class == Class::Exit && run.blame == Blame::Nobody => Some(FreeEnd::QuickExit),
        _ => None,
    }
}

/// Tells the owner of the cards that the agent itself has blocked. A question has a notification of its own.
fn announce_blocks(pass: &mut Pass, run: &Judged) {
    let was_open = |id: &CardId| run.before.cards.get(id).is_some_and(|card| !card.blocked);
    for (id, _) in run.acts.touched.iter().filter(|(id, left)| left.is_blocked() && was_open(id)) {
        if let Some(card) =
            pass.facts.board.cards.get(id).filter(|card| card.blocked && card.blocker == Blocker::Run)
        {
            let reason = card.why_blocked().to_owned();
            let (config, path) = (&pass.machine.config, &pass.checkout.path);
            let answer = own_command(config, &format!("revise {}#{id} -m TEXT", board_address(config, path)));
            pass.tell(Event::Blocked, card, &format!("its agent blocked it: {reason}\nTo answer: {answer}"));
            pass.event(format!("BLOCKED task#{id} by its agent: {reason}"));
        }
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
        // The exit code of a run that we ended says nothing.
        let label = if fault.class == Class::Timeout { fault.in_words() } else { fault.label.clone() };
        pass.event(format!("COMMON-ERROR {label}{discarded}"));
        let evidence = fault.line.as_ref().map(|line| format!(" -- {line}")).unwrap_or_default();
        pass.event(format!("CLASS {}{evidence}", fault.class));
    }
}
