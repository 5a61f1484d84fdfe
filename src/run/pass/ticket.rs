//! Getting hold of one card before an agent is started on it: its lock here, its lease on the remote, and its
//! worktree. Nothing in this file costs an agent run.

use anyhow::{Result, bail};
use tracing::{info, warn};

use super::command::Role;
use super::{Debt, Shift};
use crate::base::clock;
use crate::base::lock::{Access, Lock};
use crate::board::{ARCHIVED, CardId};
use crate::config::Workspace;
use crate::run::worktree::{self, BranchInUse, Worktree};
use crate::run::{Hold, Reason, Work, gate, lease, record};

impl Shift<'_> {
    /// Assigns the first of the cards that can be had. It is this pass's for as long as the lock is held.
    pub(super) fn take_ticket(&mut self, cards: &[CardId]) -> Result<Lock> {
        let mut obstacle = Hold::from(Reason::CardsTaken);
        for &card in cards {
            let Some(lock) = card_lock(self, card)? else { continue };
            if !self.secure(card)? {
                continue;
            }
            // From here on a kill leaves something to tidy.
            (self.record.notes.running.card, self.record.notes.debt) = (Some(card), Some(Debt::paid()));
            self.record.notes.placement.claim = self.facts.claimant.name_for(Some(card));
            self.record.save()?;
            match (self.facts.settings.workspace == Workspace::Worktree)
                .then(|| self.enter_worktree(card))
                .transpose()
            {
                Ok(_) => {
                    if obstacle.is_trouble() {
                        warn!("{obstacle}");
                    }
                    self.event(format!("TICKET task#{card}"));
                    return Ok(lock);
                }
                Err(error) if error.is::<BranchInUse>() => {
                    if obstacle.is_trouble() {
                        warn!("{obstacle}");
                    }
                    obstacle = Reason::Unprepared(format!(
                        "card #{card} in {}: {error}",
                        self.checkout.path.display()
                    ))
                    .into();
                    self.release_lease(card)?;
                }
                Err(error) if error.is::<super::Interrupted>() => return Err(error),
                Err(error) => {
                    bail!(Hold::from(Reason::Unprepared(format!("no worktree for card #{card}: {error:#}"))))
                }
            }
        }
        bail!(obstacle)
    }

    /// Wins the lease, and makes sure that whoever had the card before has not finished or claimed it.
    fn secure(&mut self, card: CardId) -> Result<bool> {
        if let Some(repo) = self.checkout.repo().filter(|repo| repo.has_remote()) {
            let claim = self.facts.claimant.name_for(Some(card));
            if !lease::win(repo, card, claim, &self.record.id, &self.facts.settings)? {
                info!("card #{card} in {} is leased to another machine", self.checkout.path.display());
                return Ok(false);
            }
            self.checkout.pull()?;
        }
        self.facts.refresh(self.checkout)?;
        let (board, now) = (&self.facts.board, clock::now());
        if matches!(self.work, Work::Ticket { .. }) {
            gate::ticket(&self.facts, card, now)?;
        } else if !board.cards.get(&card).is_some_and(|card| self.facts.claimant.can_work(card, board, now)) {
            self.release_lease(card)?;
            return Ok(false);
        }
        Ok(true)
    }

    fn release_lease(&self, card: CardId) -> Result<()> {
        self.checkout.repo().map_or(Ok(()), |repo| lease::free(repo, card, &self.record.id))
    }

    /// Makes the card's worktree, or finds it as it was left, and moves the pass there.
    pub(super) fn enter_worktree(&mut self, card: CardId) -> Result<()> {
        self.show(format!("preparing the worktree of #{card}"));
        let worktree = Worktree::of(&self.machine.config, self.checkout, card);
        worktree.check_out(self.checkout, self.facts.settings.base.as_deref())?;
        let placement = &mut self.record.notes.placement;
        (placement.dir, placement.branch) = (worktree.dir.clone(), Some(worktree.branch.clone()));
        self.record.save()?;
        self.open_card_log()?;
        if let Some(setup) = self.facts.settings.setup.clone().filter(|_| worktree.needs_setup()) {
            let ran = self.run_script(Role::Setup, &setup, Some(card), self.facts.settings.max_runtime)?;
            if !ran.succeeded() {
                bail!("setup failed ({}); correct `setup`, and the next tick runs it again", ran.summary());
            }
        }
        worktree.mark_ready()
    }

    /// Removes the worktrees that are finished with and hold nothing that their branch does not.
    pub(super) fn tidy_worktrees(&mut self) {
        for worktree in worktree::list(&self.machine.config, self.checkout) {
            let card = self.facts.board.cards.get(&worktree.card);
            // A card that cannot be read may well be in progress, and a blocked one is waiting for a look.
            let is_finished = match card {
                Some(card) => {
                    let waits =
                        card.status == "review" && self.facts.settings.skip_statuses.contains(&card.status);
                    card.status == ARCHIVED
                        || (!card.blocked && (waits || self.facts.board.config.is_terminal(&card.status)))
                }
                None => !self.facts.board.versions.contains_key(&worktree.card),
            };
            let tidy = || {
                let is_own = self.card() == Some(worktree.card);
                let lock = if is_own { None } else { card_lock(self, worktree.card)? };
                match is_own || lock.is_some() {
                    true if is_finished => worktree.remove_if_clean(self.checkout),
                    true => worktree.clear_debris(self.checkout),
                    false => Ok(()),
                }
            };
            if let Err(error) = tidy() {
                warn!("the worktree {} stays: {error:#}", worktree.dir.display());
            }
        }
    }
}

fn card_lock(shift: &Shift, card: CardId) -> Result<Option<Lock>> {
    let lock = Lock::attempt(&shift.checkout.private.join(format!("card-{card}.lock")), Access::Exclusive)?;
    // The lock went with a killed supervisor, but its agent and its checks did not.
    Ok(lock.map(Lock::transient).filter(|_| !record::is_with_another(shift.checkout, card, &shift.record)))
}
