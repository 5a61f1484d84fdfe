//! What runs came to and what they cost: in all, by board and by day. Pure.

use std::collections::BTreeMap;

use chrono::{Local, NaiveDate};

use crate::base::clock::Time;
use crate::classify::{Blame, Class};
use crate::ledger::runs::{INTERRUPTED, RUNNING, Run};
use crate::operate::wording::{counted, dollars, length, rounded};

/// Cost per day is shown for at least this many days, so that one night has others to compare with.
pub const FEWEST_DAYS: u32 = 7;

/// One board's runs.
pub struct Lane {
    pub board: String,
    pub runs: Vec<Run>,
    pub total: Spending,
}

#[derive(Clone, Copy, Default)]
pub struct Spending {
    pub runs: usize,
    pub failures: usize,
    pub seconds: f64,
    pub tokens: u64,
    /// `None` if no run reported any.
    pub cost: Option<f64>,
    /// Finished runs that reported no cost.
    pub unpriced: usize,
}

/// What a run came to, as far as a glance needs to know.
#[derive(Clone, Copy, PartialEq)]
pub enum Upshot {
    Progress,
    NoProgress,
    Outage,
    Failure,
    Running,
}

/// The busiest board first.
pub fn lanes(runs: Vec<Run>) -> Vec<Lane> {
    let mut by_path = BTreeMap::<String, Vec<Run>>::new();
    runs.into_iter().for_each(|run| by_path.entry(run.path.clone()).or_default().push(run));
    let lane = |runs: Vec<Run>| Lane { board: runs[0].board.clone(), total: Spending::of(&runs), runs };
    let mut lanes: Vec<Lane> = by_path.into_values().map(lane).collect();
    lanes.sort_by(|a, b| b.runs.len().cmp(&a.runs.len()).then_with(|| a.board.cmp(&b.board)));
    lanes
}

/// Every day up to today, from the first run of the period or else a week back.
pub fn per_day(runs: &[Run], since: Time, now: Time) -> BTreeMap<NaiveDate, Spending> {
    let date = |time: Time| time.with_timezone(&Local).date_naive();
    let week_start = date(now) - chrono::Days::new((FEWEST_DAYS - 1).into());
    let first = runs
        .iter()
        .find(|run| run.started > since)
        .map_or(week_start, |run| date(run.started).min(week_start));
    let mut days: BTreeMap<_, _> =
        first.iter_days().take_while(|day| *day <= date(now)).map(|day| (day, Spending::default())).collect();
    for run in runs {
        days.entry(date(run.started)).and_modify(|day| day.add(run));
    }
    days
}

impl Spending {
    pub fn of(runs: &[Run]) -> Spending {
        let mut total = Spending::default();
        runs.iter().for_each(|run| total.add(run));
        total
    }

    fn add(&mut self, run: &Run) {
        let upshot = Upshot::of(run);
        self.runs += 1;
        self.failures += usize::from(matches!(upshot, Upshot::Outage | Upshot::Failure));
        self.seconds += run.end.seconds.unwrap_or(0.0);
        self.tokens = self.tokens.saturating_add(run.end.usage.tokens.unwrap_or(0));
        match run.end.usage.cost_usd {
            Some(cost) => *self.cost.get_or_insert(0.0) += cost,
            None => self.unpriced += usize::from(upshot != Upshot::Running),
        }
    }

    /// `12 runs, 2 failed, 3h10m, 1.2M tokens, $4.10`, without the parts that are nothing.
    pub fn in_words(&self) -> String {
        let parts = [
            Some(counted(self.runs, "run")),
            (self.failures > 0).then(|| format!("{} failed", self.failures)),
            (self.runs > 0).then(|| length(self.seconds)),
            (self.tokens > 0).then(|| format!("{} tokens", rounded(self.tokens))),
            self.cost.map(dollars),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Upshot {
    pub fn of(run: &Run) -> Upshot {
        match (run.end.outcome.as_str(), class_of(run)) {
            (RUNNING, _) => Upshot::Running,
            (_, Some(class)) if class.blame() == Blame::Provider => Upshot::Outage,
            ("progress", _) => Upshot::Progress,
            ("idle" | "stuck" | INTERRUPTED, None) => Upshot::NoProgress,
            _ => Upshot::Failure,
        }
    }
}

pub fn class_of(run: &Run) -> Option<Class> {
    run.end.class.as_deref().and_then(Class::named)
}
