//! An agent's pass: one run, or in drain mode as many as there is work, time and budget for.

use std::time::Instant;

use anyhow::Result;

use super::Shift;
use super::agent_run::Memory;
use super::tally::Blame;
use crate::agent::Agent;
use crate::base::clock;
use crate::board::CardId;
use crate::config::{Mode, OnIdle};
use crate::run::gate::{self, cards_digest};
use crate::run::{Hold, MachineFacts, Outcome, Reason, Worked};

pub struct AgentPass {
    pub worked: Worked,
    /// The pass stopped because this agent can do no more, so the next one in line may go on.
    pub hands_over: bool,
}

impl Shift<'_> {
    pub fn agent_pass(&mut self, agent: &Agent, tickets: &[CardId]) -> Result<AgentPass> {
        let _ticket = if tickets.is_empty() { None } else { Some(self.take_ticket(tickets)?) };
        if let Some(card) = self.card().filter(|_| self.placement().branch.is_some()) {
            // Making the worktree can take minutes.
            self.facts.refresh(self.checkout)?;
            gate::ticket(&self.facts, card, clock::now())?;
            MachineFacts::take(self.machine).may_go_on(self.checkout, &self.facts, self.work, agent)?;
        }
        let (began, cards_before) = (Instant::now(), cards_digest(&self.facts.board));
        let settings = self.facts.settings.clone();
        let drains = tickets.is_empty() && settings.mode == Mode::Drain;
        let mut memory = Memory::default();
        let mut last = self.judged_run(agent, settings.max_runtime, false, &mut memory)?;
        let (mut pass, mut longest, mut held) = (last.worked.clone(), last.elapsed, None);
        for _ in 1..if drains { settings.max_iterations } else { 1 } {
            let left = settings.max_runtime.map(|limit| limit.saturating_sub(began.elapsed()));
            let is_over =
                matches!(last.worked.outcome, Outcome::Idle | Outcome::CommonError) || last.was_cut_short;
            if is_over || left.is_some_and(|left| left <= longest) || !self.has_work() {
                break;
            }
            let allowed =
                MachineFacts::take(self.machine).may_go_on(self.checkout, &self.facts, self.work, agent);
            match allowed.map_err(Into::into).and_then(|()| self.judged_run(agent, left, true, &mut memory)) {
                Ok(next) => last = next,
                Err(error) => {
                    held = Some(error.downcast::<Hold>()?);
                    break;
                }
            }
            longest = longest.max(last.elapsed);
            pass = Worked {
                outcome: pass.outcome.max(last.worked.outcome),
                sent_back: pass.sent_back || last.worked.sent_back,
                on_done_failed: pass.on_done_failed || last.worked.on_done_failed,
                ..last.worked.clone()
            };
        }
        if let Some(hold) = &held {
            self.event(format!("STOP {hold}"));
            self.machine.announce(&self.checkout.path, hold);
        }
        let cards_after = cards_digest(&self.facts.board);
        let rests =
            tickets.is_empty() && settings.on_idle != OnIdle::AlwaysRun && cards_after == cards_before;
        self.close_pass(&pass, &last.verdict, rests.then_some(cards_after));
        if self.placement().branch.is_some() {
            self.tidy_worktrees();
        }
        let is_parked =
            pass.fault.as_ref().is_some_and(|fault| Blame::of(fault.class, last.elapsed).parks_agent());
        let is_spent = held
            .is_some_and(|hold| matches!(hold.reason, Reason::AgentFailing { .. } | Reason::Budget { .. }));
        Ok(AgentPass { worked: pass, hands_over: agent.name.is_some() && (is_parked || is_spent) })
    }

    fn has_work(&self) -> bool {
        !self.facts.claimant.workable(&self.facts.board, clock::now()).is_empty()
    }
}
