//! Which cards let the others go first. A run costs its card nothing if the provider fails or a budget ends it, so a
//! card that brings either about would otherwise be the only one ever worked. Pure.

use std::collections::BTreeSet;

use super::{BoardFacts, BoardState, RunEnd};
use crate::base::clock::Time;
use crate::board::{Card, CardId};

/// Any large card may meet the end of a budget once or twice.
const MOST_BUDGET_ENDS: u32 = 3;

impl BoardState {
    pub(super) fn note_budget_end(&mut self, card: CardId, end: &RunEnd, now: Time) {
        if *end == RunEnd::PassedBudget {
            let ends = self.budget_ends.entry(card).or_default();
            (ends.count, ends.last) = (ends.count.saturating_add(1), now);
        } else {
            self.budget_ends.remove(&card);
        }
    }

    /// The cards that keep using up a budget, each with how often it has.
    pub fn budget_hogs(&self) -> impl Iterator<Item = (CardId, u32)> {
        let hogs = self.budget_ends.iter().filter(|(_, ends)| ends.count >= MOST_BUDGET_ENDS);
        hogs.map(|(id, ends)| (*id, ends.count))
    }

    /// As a key for sorting, this puts the cards that give way last, and among those the one that was tried last.
    pub(super) fn gives_way_since(&self, card: CardId) -> Option<Time> {
        let for_budgets = self.budget_ends.get(&card).filter(|ends| ends.count >= MOST_BUDGET_ENDS);
        let for_errors = self.provider_errors.get(&card).and_then(|errors| errors.gives_way_since());
        for_budgets.map(|ends| ends.last).max(for_errors)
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
        if self.state.provider_errors.is_empty() && self.state.budget_ends.is_empty() {
            return BTreeSet::new();
        }
        let mut cards = self.untagged(now);
        cards.sort_by_key(|id| self.state.gives_way_since(*id));
        cards.into_iter().skip(1).filter(|id| self.state.gives_way_since(*id).is_some()).collect()
    }
}
