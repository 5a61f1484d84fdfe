//! How a board stands: the facts that `karr board`, `karr context` and `karr dashboard` show. Pure.

use std::cmp::Reverse;
use std::time::Duration;

use super::{ARCHIVED, BoardConfig, Card, Snapshot, parse_time, pick_order};
use crate::base::clock::{self, Time};

pub struct Summary<'a> {
    pub config: &'a BoardConfig,
    /// By id, without the archived ones.
    pub cards: Vec<&'a Card>,
}

impl Card {
    /// Whether it is open after its due date. The day is counted in UTC.
    pub fn is_overdue(&self, config: &BoardConfig, now: Time) -> bool {
        !config.is_terminal(&self.status)
            && self.due.as_ref().is_some_and(|due| *due < now.date_naive().to_string())
    }
}

impl<'a> Summary<'a> {
    pub fn of(board: &'a Snapshot) -> Summary<'a> {
        let cards = board.cards.values().filter(|card| card.status != ARCHIVED).collect();
        Summary { config: &board.config, cards }
    }

    /// The cards of each status: the configured ones in order, even if empty, then any others that cards have.
    pub fn columns(&self) -> Vec<(&'a str, Vec<&'a Card>)> {
        let statuses = self.config.statuses.iter().filter(|status| *status != ARCHIVED);
        let mut columns = Vec::from_iter(statuses.map(|status| (status.as_str(), Vec::new())));
        for &card in &self.cards {
            match columns.iter_mut().find(|(status, _)| *status == card.status) {
                Some((_, cards)) => cards.push(card),
                None => columns.push((&card.status, vec![card])),
            }
        }
        columns
    }

    /// The open statuses that have cards, with how many.
    pub fn open_counts(&self) -> Vec<(&'a str, usize)> {
        let counts = self.columns().into_iter().map(|(status, cards)| (status, cards.len()));
        counts.filter(|(status, count)| *count > 0 && !self.config.is_terminal(status)).collect()
    }

    pub fn open(&self) -> impl Iterator<Item = &'a Card> {
        self.cards.iter().copied().filter(|card| !self.config.is_terminal(&card.status))
    }

    /// The open cards that have left the first column.
    pub fn active(&self) -> impl Iterator<Item = &'a Card> {
        self.open().filter(|card| self.config.position(&card.status) != Some(0))
    }

    pub fn blocked(&self) -> impl Iterator<Item = &'a Card> {
        self.open().filter(|card| card.blocked)
    }

    /// An expired claim counts too.
    pub fn claimed(&self) -> impl Iterator<Item = &'a Card> {
        self.open().filter(|card| card.claimed_by.is_some())
    }

    pub fn overdue(&self, now: Time) -> impl Iterator<Item = &'a Card> {
        self.open().filter(move |card| card.is_overdue(self.config, now))
    }

    /// The active cards that are not blocked, the most urgent first.
    pub fn in_progress(&self) -> Vec<&'a Card> {
        let mut cards = Vec::from_iter(self.active().filter(|card| !card.blocked));
        cards.sort_by_key(|card| self.config.priority_rank(&card.priority));
        cards
    }

    /// The open cards, those in later columns first, and within a column in the order in which they are picked.
    pub fn furthest_first(&self) -> Vec<&'a Card> {
        let mut cards = Vec::from_iter(self.open());
        cards.sort_by_cached_key(|card| {
            (Reverse(self.config.position(&card.status)), pick_order(self.config, card))
        });
        cards
    }

    /// The latest first.
    pub fn completed_within(&self, period: Duration, now: Time) -> Vec<&'a Card> {
        let finished = self.cards.iter().filter(|card| self.config.is_terminal(&card.status));
        let mut dated =
            Vec::from_iter(finished.filter_map(|&card| Some((parse_time(card.completed.as_ref()?)?, card))));
        dated.retain(|(time, _)| clock::between(*time, now) <= period);
        dated.sort_by_key(|(time, _)| Reverse(*time));
        dated.into_iter().map(|(_, card)| card).collect()
    }
}
