//! Collects what a digest says, for the text and the page alike.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use chrono::NaiveDate;

use super::need::Need;
use super::needs;
use super::spending::{FEWEST_DAYS, Lane, Spending, lanes, per_day};
use crate::base::clock::{self, DAY, Time};
use crate::base::stored;
use crate::delivery::Evidence;
use crate::ledger::runs::Delivery;
use crate::operate::overview::{Filed, Overview};
use crate::operate::runs::recorded;
use crate::operate::wording::counted;
use crate::run::{Machine, Reason};

pub struct Digest {
    pub(super) now: Time,
    pub(super) period: Duration,
    pub(super) boards: usize,
    /// The most pressing first.
    pub(super) needs: Vec<Need>,
    /// Each card's last delivery, the newest first.
    pub(super) delivered: Vec<Delivery>,
    /// The open cards that runs created in the period: where each is, and what it is.
    pub(super) filed: Vec<(String, String)>,
    /// The busiest board first.
    pub(super) lanes: Vec<Lane>,
    pub(super) total: Spending,
    pub(super) days: BTreeMap<NaiveDate, Spending>,
    /// Boards that have work and wait for something that passes by itself, with the reason.
    pub(super) waiting: Vec<(String, String)>,
}

impl Digest {
    pub fn gather(machine: &Machine, overview: &Overview, period: Duration) -> Result<Digest> {
        let (config, now, since) = (&machine.config, overview.now, overview.now - period);
        let (mut runs, mut delivered) = recorded(config, since.min(now - FEWEST_DAYS * DAY))?;
        let (days, needs) = (per_day(&runs, since, now), needs::gather(machine, overview, &runs)?);
        runs.retain(|run| run.started > since);
        delivered.retain(|delivery| delivery.at > since);
        delivered.reverse();
        // A card that was sent back is delivered again, and only its last delivery still stands.
        let mut listed = BTreeSet::new();
        delivered.retain(|delivery| listed.insert((delivery.path.clone(), delivery.card)));
        let is_passing = |reason: &Reason| matches!(reason, Reason::Budget { .. } | Reason::Waiting);
        let waiting =
            overview.boards.iter().filter(|board| board.contents.workable > 0).filter_map(|board| {
                let hold = board
                    .next
                    .as_ref()
                    .err()
                    .filter(|hold| hold.until.is_some() || is_passing(&hold.reason))?;
                Some((board.name.clone(), hold.explain(now)))
            });
        let filed = overview.boards.iter().flat_map(|board| {
            let recent = board
                .contents
                .filed
                .iter()
                .filter(|filed| filed.created.is_some_and(|created| created > since));
            recent.map(|Filed { card, by, .. }| {
                (format!("{} #{}", board.name, card.id), format!("{} ({}, by {by})", card.title, card.status))
            })
        });
        Ok(Digest {
            filed: filed.collect(),
            now,
            period,
            boards: overview.boards.len(),
            needs,
            delivered,
            total: Spending::of(&runs),
            lanes: lanes(runs),
            days,
            waiting: waiting.collect(),
        })
    }

    /// What was known of a delivery when it was made. That of a card which still waits is shown with its need.
    pub(super) fn evidence_of(&self, delivery: &Delivery) -> Option<Evidence> {
        let evidence: Evidence = stored::from_text(delivery.evidence.as_ref()?).ok()?;
        let waits = |live: &Evidence| (live.card, &live.commit) == (evidence.card, &evidence.commit);
        (!self.needs.iter().filter_map(|need| need.evidence.as_deref()).any(waits)).then_some(evidence)
    }

    pub(super) fn headline(&self) -> String {
        match self.needs.len() {
            0 => "Nothing needs you".to_owned(),
            1 => "1 thing needs you".to_owned(),
            count => format!("{count} things need you"),
        }
    }

    /// `the last 24 hours`.
    pub(super) fn period_in_words(&self) -> String {
        let length = match self.period.as_secs() {
            seconds if seconds > 86_400 && seconds % 86_400 == 0 => counted(seconds as usize / 86_400, "day"),
            seconds if seconds > 3600 && seconds % 3600 == 0 => counted(seconds as usize / 3600, "hour"),
            _ => clock::span(self.period),
        };
        format!("the last {length}")
    }
}
