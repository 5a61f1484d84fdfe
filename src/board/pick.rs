//! Claiming the best free card. The card's compare-and-swap makes a pick exclusive; the lock beside it
//! only spares two pickers the same attempt, and is what App::karr expects in a shared clone.

use std::time::Duration;

use anyhow::Result;

use super::names::{TASKS, id_between};
use super::times::has_expired;
use super::{
    Action, Actor, BadValue, Board, BoardConfig, Card, CardId, Snapshot, WorkRules, change_status,
    pick_order, workable,
};
use crate::base::clock::{self, Time};
use crate::git::{Oid, contend};

const LOCKS: &str = "refs/karr-local/tasks/";

pub struct PickRequest<'a> {
    pub claim: &'a str,
    /// Empty for any open status.
    pub statuses: &'a [String],
    /// The card needs one of these, unless there are none.
    pub tags: &'a [String],
    pub move_to: Option<&'a str>,
    /// Inside a pass, which cards are work for an agent.
    pub rules: Option<WorkRules<'a>>,
    /// Whether the picker may have this card at all.
    pub is_allowed: &'a dyn Fn(CardId) -> bool,
}

pub struct PickLock {
    pub card: CardId,
    pub owner: String,
    pub since: Time,
    /// Whether it lies among the board's shared refs, where early versions of App::karr left locks. Nobody obeys those.
    pub is_obsolete: bool,
    name: String,
}

impl PickLock {
    pub fn has_expired(&self, timeout: Duration, now: Time) -> bool {
        has_expired(self.since, timeout, now)
    }
}

impl PickRequest<'_> {
    fn check(&self, config: &BoardConfig) -> Result<(), BadValue> {
        config.check_sought_statuses(self.statuses)?;
        config.check_statuses(self.move_to)?;
        if self
            .statuses
            .iter()
            .map(String::as_str)
            .chain(self.move_to)
            .any(|status| config.is_held_back(status))
        {
            return Err(BadValue(
                "cards in backlog are held back: none is picked from there or moved there by a pick"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    fn work_rules(&self) -> Option<WorkRules<'_>> {
        // A picker that names its statuses knows better than the rules.
        if self.statuses.is_empty() { self.rules } else { None }
    }

    /// Whether the card is of the kind asked for and its live claim, if any, is `holder`'s.
    fn admits(&self, card: &Card, board: &Snapshot, holder: Option<&str>, now: Time) -> bool {
        let config = &board.config;
        let has_wanted_status = if self.statuses.is_empty() {
            !config.is_terminal(&card.status)
        } else {
            self.statuses.contains(&card.status)
        };
        has_wanted_status
            && (self.is_allowed)(card.id)
            && !config.is_held_back(&card.status)
            && !card.blocked
            && (self.tags.is_empty() || self.tags.iter().any(|tag| card.has_tag(tag)))
            && card.live_claim(config, now) == holder
            && self.work_rules().is_none_or(|rules| workable(card, board, &rules, now))
    }

    fn candidates<'b>(&self, board: &'b Snapshot, holder: Option<&str>) -> Vec<&'b Card> {
        let now = clock::now();
        let mut cards: Vec<&Card> =
            board.cards.values().filter(|card| self.admits(card, board, holder, now)).collect();
        cards.sort_by_cached_key(|card| pick_order(&board.config, card));
        cards
    }
}

impl Board {
    /// Claims the best eligible card of `board`, testing each again as it is now.
    ///
    /// Inside a run, with no free card left, the caller gets back a card that it already holds: that card
    /// is why the run was started.
    pub fn pick(&self, board: &Snapshot, request: &PickRequest, actor: &Actor) -> Result<Option<Card>> {
        request.check(&board.config)?;
        let claim = |id: CardId, holder: Option<&str>| {
            self.amend(id, actor, Action::Pick, |card, config| {
                let now = clock::now();
                if !request.admits(card, board, holder, now) {
                    return Ok(false);
                }
                card.claim(request.claim, now);
                if let Some(target) = request.move_to {
                    change_status(card, config, target, Some(request.claim), now)?;
                }
                Ok(true)
            })
        };
        let owner = self.repo.identity().email.unwrap_or_else(|| request.claim.to_owned());
        for card in request.candidates(board, None) {
            let Some(lock) = self.take_lock(card.id, &owner, &board.config)? else { continue };
            let picked = claim(card.id, None);
            if let Err(error) = self.repo.point(&lock_ref(card.id), Some(lock), None) {
                tracing::warn!("{error:#}");
            }
            if let Some(card) = picked? {
                return Ok(Some(card));
            }
        }
        let own = request.work_rules().map(|rules| request.candidates(board, Some(rules.claim)));
        for card in own.unwrap_or_default() {
            if request.move_to.is_none_or(|target| target == card.status) {
                self.tell_guard(Action::Pick, card);
                return Ok(Some(card.clone()));
            }
            if let Some(card) = claim(card.id, Some(request.claim))? {
                return Ok(Some(card));
            }
        }
        Ok(None)
    }

    /// Every pick lock, by card.
    pub fn locks(&self) -> Result<Vec<PickLock>> {
        let mut locks = Vec::new();
        for prefix in [LOCKS, TASKS] {
            for (name, version) in self.repo.list(prefix)? {
                let Some(card) = id_between(&name, prefix, "/lock") else { continue };
                locks.push(self.lock_at(card, name, version)?);
            }
        }
        locks.sort_by_key(|lock| lock.card);
        Ok(locks)
    }

    pub fn break_lock(&self, lock: &PickLock) -> Result<()> {
        if lock.is_obsolete { self.overwrite(&lock.name, None) } else { self.repo.set(&lock.name, None) }
    }

    /// `None` if somebody else is picking this card.
    fn take_lock(&self, id: CardId, owner: &str, config: &BoardConfig) -> Result<Option<Oid>> {
        let name = lock_ref(id);
        contend(&name, || {
            let held = self.repo.target(&name)?;
            if let Some(version) = held {
                let lock = self.lock_at(id, name.clone(), version)?;
                if lock.owner != owner && !lock.has_expired(config.lock_timeout, clock::now()) {
                    return Ok(Some(None));
                }
            }
            let ours = Some(self.repo.store(owner)?);
            Ok(self.repo.point(&name, held, ours)?.then_some(ours))
        })
    }

    fn lock_at(&self, card: CardId, name: String, version: Oid) -> Result<PickLock> {
        let (owner, since) = (self.repo.text(version)?, self.repo.written_at(version)?.into());
        Ok(PickLock { card, owner, since, is_obsolete: name.starts_with(TASKS), name })
    }
}

fn lock_ref(id: CardId) -> String {
    format!("{LOCKS}{id}/lock")
}
