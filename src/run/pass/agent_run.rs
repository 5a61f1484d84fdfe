//! One run of an agent on a board, from its start to what it costs the cards.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use tracing::info;

use super::command::{AgentRan, Role};
use super::delivery::Debt;
use super::tally::{self, Blame, Run};
use super::{Interrupted, Shift, prompt};
use crate::agent::Agent;
use crate::base::clock;
use crate::board::{Action, CardId, Snapshot, journal};
use crate::classify::{Class, Verdict};
use crate::config::Event;
use crate::git::{Oid, Repo};
use crate::ledger::runs;
use crate::process::Ending;
use crate::run::{BoardFacts, Outcome, Worked};

/// What one run came to.
pub struct Judged {
    pub worked: Worked,
    pub verdict: Verdict,
    pub elapsed: Duration,
    /// The pass's deadline ended a run that had less than the whole time.
    pub was_cut_short: bool,
}

/// What a pass carries from run to run.
#[derive(Default)]
pub struct Memory {
    journal_lines: usize,
    engaged: BTreeSet<CardId>,
    handed_off: BTreeSet<CardId>,
}

impl Shift<'_> {
    pub(super) fn judged_run(
        &mut self,
        agent: &Agent,
        runtime: Option<Duration>,
        is_later: bool,
        memory: &mut Memory,
    ) -> Result<Judged> {
        let (before, tips_before) = (self.facts.board.clone(), self.branch_tips());
        self.record.notes.debt = Some(Debt::before_run(&before, memory.journal_lines));
        let started = self.recorded_run(Role::Agent, agent, prompt::for_run(self), runtime);
        let ran = started.inspect_err(|_| self.record.notes.debt = Some(Debt::paid()))?;
        let AgentRan { ending, elapsed, ref transcript } = ran;

        self.facts.refresh(self.checkout)?;
        let touched = self.read_journal(memory);
        let has_moved = self.has_moved_a_card(&before, &touched);
        let mut verdict =
            transcript.judge(ending, has_moved, &self.facts.settings.error_patterns, clock::now());
        let was_cut_short =
            is_later && verdict.fault.as_ref().is_some_and(|fault| fault.class == Class::Timeout);
        if was_cut_short {
            verdict.fault = None;
            self.event("NOTE the pass ran out of time -- this run charges nothing");
        }
        self.log_verdict(&verdict, ending);
        // Before anything slow, so that other boards hear of a limit at once and its cost counts.
        self.judge_agent(agent, &verdict, ending, elapsed);
        let provisional = if has_moved { Outcome::Progress } else { Outcome::Idle };
        let row = self.finish_row(agent, &verdict, &ran, provisional, self.only_card(&touched));

        let committed = !self.branch_tips().is_subset(&tips_before);
        let settled = self.settle_deliveries()?;
        if matches!(ending, Ending::Interrupted(_)) {
            bail!(Interrupted);
        }
        let blame = match &verdict.fault {
            // However quickly it failed, a run that delivered did get as far as the card.
            Some(fault) if fault.class == Class::Exit && !settled.sent_back.is_empty() => Blame::Card,
            Some(fault) => Blame::of(fault.class, elapsed),
            None if was_cut_short || (!has_moved && self.has_lost_remote()) => Blame::Nobody,
            None => Blame::Judged,
        };
        memory.handed_off.extend(&settled.delivered);
        let run = Run {
            before: &before,
            after: &self.facts.board,
            claimant: &self.facts.claimant,
            assigned: self.card(),
            touched: &touched,
            engaged: &memory.engaged,
            handed_off: &memory.handed_off,
            sent_back: &settled.sent_back,
            committed,
            blame: if self.work.is_triage() { Blame::Nobody } else { blame },
            now: clock::now(),
        };
        let outcome = tally::outcome(&run);
        let blocks = self.remember(|state| tally::charge(state, &run, &self.facts.settings));
        if let Some(id) = self.card().filter(|_| outcome == Outcome::Stuck && blame == Blame::Judged) {
            let why = if settled.sent_back.contains(&id) {
                "verify sent the card back"
            } else {
                verdict.stall_reason()
            };
            self.event(format!("STALL task#{id} -- {why}"));
        }
        self.auto_block(blocks)?;
        if let Some(id) = row.filter(|_| verdict.fault.is_none() && outcome != provisional) {
            self.in_ledger(|db| runs::revise(db, id, &outcome.to_string()));
        }
        let worked = Worked {
            fault: verdict.fault.clone(),
            reported: verdict.report.as_ref().map(|report| report.ended().to_owned()),
            sent_back: !settled.sent_back.is_empty(),
            on_done_failed: settled.on_done_failed,
            ..Worked::new(if verdict.fault.is_some() { Outcome::CommonError } else { outcome }, ending)
        };
        Ok(Judged { worked, verdict, elapsed, was_cut_short })
    }

    /// Whether the run itself changed a card. What others changed meanwhile excuses no error of its own.
    fn has_moved_a_card(&self, before: &Snapshot, touched: &BTreeSet<CardId>) -> bool {
        let BoardFacts { board, claimant, .. } = &self.facts;
        let held = board.cards.values().filter(|card| claimant.holds(card)).map(|card| card.id);
        let mut own = touched.iter().copied().chain(self.card()).chain(held);
        own.any(|id| before.cards.get(&id) != board.cards.get(&id))
    }

    /// Without the remote an agent's `karr` cannot write, which is not the card's fault.
    fn has_lost_remote(&mut self) -> bool {
        let trouble =
            self.checkout.pull().err().map(|hold| hold.to_string()).or(self.facts.read_only.clone());
        trouble.inspect(|trouble| self.event(format!("NOTE {trouble} -- this run charges nothing"))).is_some()
    }

    /// The card that a run was about, if it touched just one, or touched none and holds just one.
    fn only_card(&self, touched: &BTreeSet<CardId>) -> Option<CardId> {
        let BoardFacts { board, claimant, .. } = &self.facts;
        let mut cards = touched.clone();
        if cards.is_empty() {
            let workable = claimant.workable(board, clock::now()).into_iter();
            cards.extend(workable.filter(|id| claimant.holds(&board.cards[id])));
        }
        cards.pop_first().filter(|_| cards.is_empty())
    }

    /// The cards that the last run touched. The names that it claimed under become ours for this pass.
    fn read_journal(&mut self, memory: &mut Memory) -> BTreeSet<CardId> {
        let entries = journal::read(&self.record.journal);
        let touched: BTreeSet<CardId> =
            entries.iter().skip(memory.journal_lines).map(|entry| entry.write.task_id).collect();
        memory.journal_lines = entries.len();
        memory.engaged.extend(&touched);
        self.facts.claimant.aliases.extend(entries.into_iter().map(|entry| entry.write.agent));
        touched
    }

    /// The commits that a new one would be told by. Other cards' branches move on their own.
    fn branch_tips(&self) -> BTreeSet<Oid> {
        let Ok(Some(repo)) = Repo::discover(&self.placement().dir) else { return BTreeSet::new() };
        let branches = repo.list("refs/heads/").ok().filter(|_| self.placement().branch.is_none());
        let head = repo.raw().head().ok().and_then(|head| head.target());
        branches.into_iter().flat_map(|branches| branches.into_values()).chain(head).collect()
    }

    pub(super) fn log_verdict(&mut self, verdict: &Verdict, ending: Ending) {
        if let Some(report) = &verdict.report {
            self.event(format!("RESULT {report}"));
        }
        if !verdict.denied.is_empty() {
            self.event(format!(
                "DENIED {} -- the agent lacks permission for this",
                verdict.denied.join(", ")
            ));
        }
        if let Some(label) = &verdict.excused {
            self.event(format!("NOTE '{label}' in output, but the board moved -- not treated as an error"));
        }
        if let Some(fault) = &verdict.fault {
            let discarded = if ending.exit_code() == 0 { " -- agent exited 0, run discarded" } else { "" };
            self.event(format!("COMMON-ERROR {}{discarded}", fault.label));
            let evidence = fault.line.as_ref().map(|line| format!(" -- {line}")).unwrap_or_default();
            self.event(format!("CLASS {}{evidence}", fault.class));
        }
    }

    pub(super) fn auto_block(&mut self, blocks: Vec<(CardId, String)>) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        // Someone on another machine may have taken a card meanwhile.
        if let Err(hold) = self.checkout.pull() {
            info!("{hold}");
        }
        for (id, reason) in blocks {
            let mut holder = None;
            let blocked = self.amend(id, Action::Edit, |card, config| {
                holder = card
                    .live_claim(config, clock::now())
                    .filter(|_| !self.facts.claimant.holds(card))
                    .map(str::to_owned);
                let is_ours_to_block = holder.is_none() && !card.blocked && !config.is_terminal(&card.status);
                card.block(&reason);
                is_ours_to_block
            })?;
            if let Some(card) = blocked {
                self.event(format!("AUTOBLOCK task#{id}: {reason}"));
                self.tell(
                    Event::AutoBlock,
                    &card,
                    format!("{reason}. To try again: karr edit {id} --unblock"),
                );
            } else if let Some(holder) = holder {
                self.event(format!("AUTOBLOCK-SKIP task#{id}: claimed by {holder}"));
            }
        }
        self.facts.refresh(self.checkout)
    }
}
