//! Which cards let the others go first. A run costs its card nothing if the provider fails, a budget ends it or its
//! command fails at once, so a card that brings any of these about would otherwise be the only one ever worked. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Streak;
use super::{BoardFacts, BoardState};
use crate::base::clock::Time;
use crate::board::{Card, CardId};

/// Any card may meet the end of a budget, or a command that fails, once or twice.
const LONG_STREAK: u32 = 3;

/// An end of a run that does not count against its card.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FreeEnd {
    Budget,
    QuickExit,
}

impl BoardState {
    /// Any other end, or `None`, breaks a streak.
    pub(super) fn note_end(&mut self, card: CardId, end: Option<FreeEnd>, now: Time) {
        for (kind, streaks) in
            [(FreeEnd::Budget, &mut self.budget_ends), (FreeEnd::QuickExit, &mut self.quick_exits)]
        {
            if end == Some(kind) {
                let streak = streaks.entry(card).or_default();
                (streak.count, streak.last) = (streak.count.saturating_add(1), now);
            } else {
                streaks.remove(&card);
            }
        }
    }

    /// The cards that keep using up a budget, each with how often it has.
    pub fn budget_hogs(&self) -> impl Iterator<Item = (CardId, u32)> {
        let hogs = self.budget_ends.iter().filter(|(_, ends)| ends.count >= LONG_STREAK);
        hogs.map(|(id, ends)| (*id, ends.count))
    }

    /// As a key for sorting, this puts the cards that give way last, and among those the one that was tried last.
    pub(super) fn gives_way_since(&self, card: CardId) -> Option<Time> {
        let if_long = |streaks: &BTreeMap<CardId, Streak>| {
            streaks.get(&card).filter(|streak| streak.count >= LONG_STREAK).map(|streak| streak.last)
        };
        let for_errors = self.provider_errors.get(&card).and_then(|errors| errors.gives_way_since());
        if_long(&self.budget_ends).max(if_long(&self.quick_exits)).max(for_errors)
    }
}

impl BoardFacts {
    /// The workable cards that our agent holds and may go on with, in pick order.
    pub fn held_cards(&self, now: Time) -> Vec<CardId> {
        let (mut cards, kept) = (self.claimant.workable(&self.board, now), self.kept_from_pickers(now));
        cards.retain(|id| self.claimant.holds(&self.board.cards[id]) && !kept.contains(id));
        cards
    }

    /// The cards that an agent which picks its own does not get: those that are tagged for an agent and so have a
    /// run of their own, and those that give way to others.
    pub fn kept_from_pickers(&self, now: Time) -> BTreeSet<CardId> {
        let is_tagged =
            |card: &&Card| card.chosen_agent().is_some() && self.claimant.can_work(card, &self.board, now);
        self.board.cards.values().filter(is_tagged).map(|card| card.id).chain(self.giving_way(now)).collect()
    }

    /// The workable cards that are tagged for no agent, in pick order.
    pub fn untagged(&self, now: Time) -> Vec<CardId> {
        let mut cards = self.claimant.workable(&self.board, now);
        cards.retain(|id| self.board.cards[id].chosen_agent().is_none());
        cards
    }

    fn giving_way(&self, now: Time) -> BTreeSet<CardId> {
        let BoardState { provider_errors, budget_ends, quick_exits, .. } = &self.state;
        if provider_errors.is_empty() && budget_ends.is_empty() && quick_exits.is_empty() {
            return BTreeSet::new();
        }
        let mut cards = self.untagged(now);
        cards.sort_by_key(|id| self.state.gives_way_since(*id));
        cards.into_iter().skip(1).filter(|id| self.state.gives_way_since(*id).is_some()).collect()
    }
}
