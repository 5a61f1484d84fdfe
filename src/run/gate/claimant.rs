//! Which claims are ours, and so which cards our agent can work.

use std::collections::BTreeSet;

use crate::base::clock::Time;
use crate::board::{self, Card, CardId, Snapshot, WorkRules};
use crate::config::{BoardSettings, Workspace};

#[derive(Clone, Debug)]
pub struct Claimant {
    name: String,
    per_card: bool,
    skip_statuses: Vec<String>,
    skip_tags: Vec<String>,
    stack: usize,
    /// Names that this pass's agent chose for itself instead of `KARR_CLAIM`.
    pub aliases: BTreeSet<String>,
}

impl Claimant {
    pub fn new(name: String, settings: &BoardSettings) -> Claimant {
        let per_card = settings.workspace == Workspace::Worktree;
        let (skip_statuses, skip_tags) = (settings.skip_statuses.clone(), settings.skip_tags.clone());
        let stack = if per_card { settings.stack as usize } else { 0 };
        Claimant { name, per_card, skip_statuses, skip_tags, stack, aliases: BTreeSet::new() }
    }

    /// The value of `KARR_CLAIM`.
    pub fn name_for(&self, card: Option<CardId>) -> String {
        match card {
            Some(id) if self.per_card => format!("{}-{id}", self.name),
            _ => self.name.clone(),
        }
    }

    pub fn holds(&self, card: &Card) -> bool {
        card.claimed_by
            .as_ref()
            .is_some_and(|by| self.aliases.contains(by) || *by == self.name_for(Some(card.id)))
    }

    pub fn can_work(&self, card: &Card, board: &Snapshot, now: Time) -> bool {
        let claim = if self.holds(card) { card.claimed_by.as_deref().unwrap_or_default() } else { "" };
        board::workable(
            card,
            board,
            &WorkRules {
                skip_statuses: &self.skip_statuses,
                skip_tags: &self.skip_tags,
                claim,
                stack: self.stack,
            },
            now,
        )
    }

    /// The workable cards, in pick order.
    pub fn workable(&self, board: &Snapshot, now: Time) -> Vec<CardId> {
        let mut cards: Vec<&Card> =
            board.cards.values().filter(|card| self.can_work(card, board, now)).collect();
        cards.sort_by_cached_key(|card| board::pick_order(&board.config, card));
        cards.iter().map(|card| card.id).collect()
    }
}
