//! What follows an agent's word that a card is finished: `verify`, then `on_done`. Both are written down as
//! a debt before the agent starts, so they happen even if the run times out or its supervisor is killed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::Shift;
use super::command::{Ran, Role};
use super::tally::{self, Blame};
use crate::base::clock::Time;
use crate::base::lock::Lock;
use crate::base::{clock, text};
use crate::board::activity::{self, Whose};
use crate::board::journal::Standing;
use crate::board::{ARCHIVED, Action, BoardConfig, Card, CardId, Snapshot, journal, parse_time};
use crate::classify::Class;
use crate::config::Event;
use crate::ledger::runs;
use crate::run::worktree::Worktree;
use crate::run::{BoardFacts, lease};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Debt {
    /// An agent is running: how each card stood, and how long the journal was, when it started.
    Running { before: BTreeMap<CardId, Standing>, journal_lines: usize, started: Time },
    /// Its deliveries that are not yet settled. With none left, a kill still leaves the pass to be tidied up.
    Deliveries(Vec<Delivery>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    card: CardId,
    before: Standing,
    is_verified: bool,
}

#[derive(Default)]
pub struct Settled {
    pub delivered: BTreeSet<CardId>,
    pub sent_back: BTreeSet<CardId>,
    pub on_done_failed: bool,
}

impl Debt {
    pub fn before_run(board: &Snapshot, journal_lines: usize) -> Debt {
        Debt::Running {
            before: board.cards.values().map(|card| (card.id, Standing::of(card))).collect(),
            journal_lines,
            started: clock::now(),
        }
    }

    pub fn paid() -> Debt {
        Debt::Deliveries(Vec::new())
    }

    pub fn is_paid(&self) -> bool {
        matches!(self, Debt::Deliveries(open) if open.is_empty())
    }
}

fn is_delivered(status: &str, config: &BoardConfig) -> bool {
    status == "review" || (status != ARCHIVED && config.is_terminal(status))
}

/// The cards that went to a delivered status at the hands of this run.
fn deliveries(
    before: &BTreeMap<CardId, Standing>,
    writes: &[journal::Entry],
    after: &Snapshot,
    is_ours: impl Fn(&Card) -> bool,
) -> Vec<Delivery> {
    let new = Standing {
        status: after.config.promotion_status().unwrap_or_default().to_owned(),
        ..Standing::default()
    };
    let delivery = |card: &Card| {
        let at_start = before.get(&card.id).unwrap_or(&new);
        // A card that was finished when the run began may have been reopened since, and finished again.
        let reopened = writes
            .iter()
            .filter(|entry| entry.write.task_id == card.id && is_delivered(&at_start.status, &after.config))
            .flat_map(|entry| &entry.found)
            .find(|found| found.status != card.status);
        let before = reopened.unwrap_or(at_start);
        (before.status != card.status && is_delivered(&card.status, &after.config) && is_ours(card))
            .then(|| Delivery { card: card.id, before: before.clone(), is_verified: false })
    };
    after.cards.values().filter_map(delivery).collect()
}

impl Shift<'_> {
    /// Pays the record's debt, and leaves `look` up to date.
    pub(super) fn settle_deliveries(&mut self) -> Result<Settled> {
        if let Some(Debt::Running { before, journal_lines, started }) = &self.record.notes.debt {
            let writes = Vec::from_iter(journal::read(&self.record.journal).into_iter().skip(*journal_lines));
            let lease_end = *started + lease::duration(&self.facts.settings);
            // A card that a person or another machine finished meanwhile is not this run's to check. After a
            // crash that may even be the assigned one, once its lease has run out.
            let is_ours = |card: &Card| {
                let delivers = |entry: &activity::Entry| {
                    let status = entry.detail.as_deref().unwrap_or_default();
                    entry.task_id == card.id && is_delivered(status, &self.facts.board.config)
                };
                let is_late = parse_time(&card.updated).is_some_and(|updated| updated > lease_end);
                // With a card assigned, our claims on others belong to the passes beside this one.
                let is_in_hand =
                    self.card().map_or(self.facts.claimant.holds(card), |assigned| assigned == card.id);
                // A triage agent delivers by recording an outcome, and the card is then moved for it.
                let is_anothers =
                    || !card.has_tag("triage") && self.others_entries_since(*started).iter().any(delivers);
                writes.iter().any(|entry| delivers(&entry.write) && !entry.keeps_status())
                    || (is_in_hand && !is_late && !is_anothers())
            };
            self.record.notes.debt =
                Some(Debt::Deliveries(deliveries(before, &writes, &self.facts.board, is_ours)));
        }
        let mut settled = Settled::default();
        while let Some(Debt::Deliveries(open)) = &self.record.notes.debt
            && let Some(delivery) = open.first().cloned()
        {
            self.record.save_if_possible();
            let next = self.advance(delivery, &mut settled)?;
            if let Some(Debt::Deliveries(open)) = &mut self.record.notes.debt {
                open.splice(..1, next);
            }
        }
        self.record.save_if_possible();
        if !settled.delivered.is_empty() || !settled.sent_back.is_empty() {
            self.facts.refresh(self.checkout)?;
        }
        Ok(settled)
    }

    fn others_entries_since(&self, start: Time) -> Vec<activity::Entry> {
        let entries =
            self.checkout.board.iter().flat_map(|board| board.activity(Whose::Others(Role::Agent.name())));
        entries.flatten().filter(|entry| entry.ts >= clock::utc_stamp(start)).collect()
    }

    /// Settles what a dead pass owed.
    pub fn settle(&mut self) -> Result<()> {
        let is_paid = self.record.notes.debt.as_ref().is_none_or(Debt::is_paid);
        // Its checks cannot run in a worktree that has been deleted since.
        let is_homeless = !is_paid && self.placement().branch.is_some() && !self.placement().dir.exists();
        let killed_run = self.killed_run();
        if let Some(card) = self.card().filter(|_| is_homeless) {
            self.enter_worktree(card)?;
        }
        let sent_back = self.settle_deliveries()?.sent_back;
        let (BoardFacts { board, claimant, settings, .. }, none) = (&self.facts, BTreeSet::new());
        let blocks = self.remember(|state| {
            let charge = |id: &CardId| Some((*id, tally::charge_attempt(state, *id, settings)?));
            let mut blocks: Vec<_> = sent_back.iter().filter_map(charge).collect();
            if let Some(touched) = &killed_run {
                let run = tally::Run {
                    before: board,
                    after: board,
                    claimant,
                    assigned: self.card(),
                    touched,
                    engaged: touched,
                    handed_off: &none,
                    sent_back: &sent_back,
                    committed: false,
                    blame: Blame::Card,
                    now: clock::now(),
                };
                blocks.extend(tally::charge(state, &run, settings));
            }
            blocks
        });
        self.auto_block(blocks)?;
        self.tidy_worktrees();
        Ok(())
    }

    /// The cards that the dead pass's agent touched, if its run counts against them. It counts like any
    /// unexplained exit, or a card that takes the machine's memory each time would get runs for ever.
    fn killed_run(&self) -> Option<BTreeSet<CardId>> {
        let Some(Debt::Running { journal_lines, started, .. }) = self.record.notes.debt else { return None };
        let lasted = clock::between(started, self.record.last_beat()?);
        let entries = journal::read(&self.record.journal).into_iter().skip(journal_lines);
        (Blame::of(Class::Exit, lasted) == Blame::Card)
            .then(|| entries.map(|entry| entry.write.task_id).collect())
    }

    /// Takes a delivery one step on. Returns it if it has another.
    fn advance(&mut self, delivery: Delivery, settled: &mut Settled) -> Result<Option<Delivery>> {
        let (id, board) = (delivery.card, &self.facts.board);
        let Some(card) =
            board.cards.get(&id).filter(|card| is_delivered(&card.status, &board.config)).cloned()
        else {
            return Ok(None);
        };
        if !delivery.is_verified {
            let Some(refusal) = self.failure_of(Role::Verify, self.facts.settings.verify.clone(), id)? else {
                return Ok(Some(Delivery { is_verified: true, ..delivery }));
            };
            self.send_back(&card, &delivery.before, &refusal)?;
            settled.sent_back.insert(id);
            return Ok(None);
        }
        let on_done = self.facts.settings.on_done.clone();
        // Merges and pushes of cards that finish together would trip over each other.
        let _turn =
            on_done.as_ref().map(|_| Lock::wait(&self.checkout.private.join("on-done.lock"))).transpose()?;
        match self.failure_of(Role::OnDone, on_done, id)? {
            Some(failure) => {
                self.block_for(&card, &failure)?;
                settled.on_done_failed = true;
            }
            None => self.record_delivery(&card),
        }
        settled.delivered.insert(id);
        Ok(None)
    }

    fn failure_of(&mut self, role: Role, script: Option<String>, card: CardId) -> Result<Option<Ran>> {
        let Some(script) = script else { return Ok(None) };
        let ran = self.run_script(role, &script, Some(card), self.facts.settings.max_runtime)?;
        Ok(Some(ran).filter(|ran| !ran.succeeded()))
    }

    fn send_back(&mut self, delivered: &Card, before: &Standing, refusal: &Ran) -> Result<()> {
        let restore = |card: &mut Card, _: &BoardConfig| {
            let is_unchanged = card.status == delivered.status;
            Standing {
                status: card.status,
                claimed_by: card.claimed_by,
                claimed_at: card.claimed_at,
                completed: card.completed,
            } = before.clone();
            is_unchanged
        };
        self.amend_with_evidence(delivered.id, Action::Move, Role::Verify, refusal, restore)?;
        self.event(format!(
            "VERIFY task#{} failed ({}) -- back to {}",
            delivered.id,
            refusal.how(),
            before.status
        ));
        Ok(())
    }

    fn block_for(&mut self, card: &Card, failure: &Ran) -> Result<()> {
        let reason = format!("{} ({})", Card::UNDELIVERED, failure.summary());
        self.amend_with_evidence(card.id, Action::Edit, Role::OnDone, failure, |card, _| {
            card.block(&reason);
            true
        })?;
        self.event(format!("AUTOBLOCK task#{}: {reason}", card.id));
        self.tell(Event::AutoBlock, card, reason);
        Ok(())
    }

    fn amend_with_evidence(
        &self,
        id: CardId,
        action: Action,
        role: Role,
        ran: &Ran,
        change: impl Fn(&mut Card, &BoardConfig) -> bool,
    ) -> Result<()> {
        let when = clock::now().format("%Y-%m-%d %H:%M");
        let output = if ran.evidence.is_empty() {
            "It printed nothing.".to_owned()
        } else {
            format!("Its output ends:\n\n{}", text::fence(&ran.evidence))
        };
        let note = format!("{when} `{}` failed ({}). {output}", role.name(), ran.how());
        let with_note = self.amend(id, action, |card, config| {
            card.append_note(&note);
            change(card, config)
        });
        // A card at its size limit has no room for the note, and must not stay delivered for that.
        with_note
            .or_else(|error| {
                warn!(
                    "card #{id} in {} gets no note of the failure: {error:#}",
                    self.checkout.path.display()
                );
                self.amend(id, action, &change)
            })
            .map(drop)
    }

    fn record_delivery(&mut self, card: &Card) {
        let worktree = self
            .placement()
            .branch
            .as_ref()
            .map(|_| Worktree::of(&self.machine.config, self.checkout, card.id));
        // The agent may have switched branches, or committed nothing.
        let branch = worktree.as_ref().and_then(Worktree::current_branch);
        let mut news = card.status.clone();
        news.extend(branch.iter().map(|branch| format!(", on branch {branch}")));
        let unsaved = worktree.iter().filter(|worktree| worktree.has_own_work().unwrap_or(true));
        news.extend(
            unsaved.map(|worktree| format!(", with work that only {} holds", worktree.dir.display())),
        );
        self.event(format!("DELIVERED task#{} -- {news}", card.id));
        let delivery = runs::Delivery {
            at: clock::now(),
            board: self.checkout.name(),
            path: self.checkout.real_path().to_string_lossy().into_owned(),
            card: card.id,
            title: card.title.clone(),
            status: card.status.clone(),
            branch,
        };
        self.in_ledger(|db| runs::record_delivery(db, &delivery));
        self.tell(Event::Delivered, card, format!("delivered to {news}"));
    }
}
