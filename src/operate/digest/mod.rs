//! The morning read: what needs a person, what was delivered, when agents ran and what they cost. The ledger
//! is asked only for the days shown, so its age costs nothing.

mod card_needs;
mod charts;
mod failing;
mod needs;
mod page;
mod text;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use chrono::{Local, NaiveDate};

use super::Overview;
use super::overview::Filed;
use super::wording::counted;
use crate::base::clock::{self, DAY, Time};
use crate::base::stored;
use crate::classify::{Blame, Class};
use crate::config::Config;
use crate::delivery::Evidence;
use crate::ledger::Ledger;
use crate::ledger::runs::{self, Delivery, INTERRUPTED, RUNNING, Run, Scope};
use crate::run::{Machine, Reason};
use needs::Need;
pub use page::html;
pub use text::text;

/// Cost per day is shown for at least this many days, so that one night has others to compare with.
const FEWEST_DAYS: u32 = 7;

pub struct Digest {
    now: Time,
    period: Duration,
    boards: usize,
    /// The most pressing first.
    needs: Vec<Need>,
    /// The newest first.
    delivered: Vec<Delivery>,
    /// The open cards that runs created in the period: where each is, and what it is.
    filed: Vec<(String, String)>,
    /// The busiest board first.
    lanes: Vec<Lane>,
    total: Spending,
    days: BTreeMap<NaiveDate, Spending>,
    /// Boards that have work and wait for something that passes by itself, with the reason.
    waiting: Vec<(String, String)>,
}

/// One board's runs.
struct Lane {
    board: String,
    runs: Vec<Run>,
    total: Spending,
}

#[derive(Clone, Copy, Default)]
struct Spending {
    runs: usize,
    failures: usize,
    seconds: f64,
    tokens: u64,
    /// `None` if no run reported any.
    cost: Option<f64>,
    /// Finished runs that reported no cost.
    unpriced: usize,
}

/// What a run came to, as far as a glance needs to know.
#[derive(Clone, Copy, PartialEq)]
enum Upshot {
    Progress,
    NoProgress,
    Outage,
    Failure,
    Running,
}

impl Digest {
    pub fn gather(machine: &Machine, overview: &Overview, period: Duration) -> Result<Digest> {
        let (config, now, since) = (&machine.config, overview.now, overview.now - period);
        let (mut runs, mut delivered) = recorded(config, since.min(now - FEWEST_DAYS * DAY))?;
        let (days, needs) = (per_day(&runs, since, now), needs::gather(machine, overview, &runs)?);
        runs.retain(|run| run.started > since);
        delivered.retain(|delivery| delivery.at > since);
        delivered.reverse();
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
    fn evidence_of(&self, delivery: &Delivery) -> Option<Evidence> {
        let evidence: Evidence = stored::from_text(delivery.evidence.as_ref()?).ok()?;
        let waits = |live: &Evidence| (live.card, &live.commit) == (evidence.card, &evidence.commit);
        (!self.needs.iter().filter_map(|need| need.evidence.as_deref()).any(waits)).then_some(evidence)
    }

    fn headline(&self) -> String {
        match self.needs.len() {
            0 => "Nothing needs you".to_owned(),
            1 => "1 thing needs you".to_owned(),
            count => format!("{count} things need you"),
        }
    }

    /// `the last 24 hours`.
    fn period_in_words(&self) -> String {
        let length = match self.period.as_secs() {
            seconds if seconds > 86_400 && seconds % 86_400 == 0 => counted(seconds as usize / 86_400, "day"),
            seconds if seconds > 3600 && seconds % 3600 == 0 => counted(seconds as usize / 3600, "hour"),
            _ => clock::span(self.period),
        };
        format!("the last {length}")
    }
}

/// The runs and deliveries after `since`, oldest first.
pub(super) fn recorded(config: &Config, since: Time) -> Result<(Vec<Run>, Vec<Delivery>)> {
    let Some(ledger) = Ledger::open_existing(&config.state_dir)? else { return Ok(Default::default()) };
    let db = ledger.connection();
    Ok((runs::since(db, Scope::Machine, since)?, runs::deliveries_since(db, since)?))
}

fn lanes(runs: Vec<Run>) -> Vec<Lane> {
    let mut by_path = BTreeMap::<String, Vec<Run>>::new();
    runs.into_iter().for_each(|run| by_path.entry(run.path.clone()).or_default().push(run));
    let lane = |runs: Vec<Run>| Lane { board: runs[0].board.clone(), total: Spending::of(&runs), runs };
    let mut lanes: Vec<Lane> = by_path.into_values().map(lane).collect();
    lanes.sort_by(|a, b| b.runs.len().cmp(&a.runs.len()).then_with(|| a.board.cmp(&b.board)));
    lanes
}

/// Every day up to today, from the first run of the period or else a week back.
fn per_day(runs: &[Run], since: Time, now: Time) -> BTreeMap<NaiveDate, Spending> {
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
    fn of(runs: &[Run]) -> Spending {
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
    fn in_words(&self) -> String {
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
    fn of(run: &Run) -> Upshot {
        match (run.end.outcome.as_str(), class_of(run)) {
            (RUNNING, _) => Upshot::Running,
            (_, Some(class)) if class.blame() == Blame::Provider => Upshot::Outage,
            ("progress", _) => Upshot::Progress,
            ("idle" | "stuck" | INTERRUPTED, None) => Upshot::NoProgress,
            _ => Upshot::Failure,
        }
    }
}

fn class_of(run: &Run) -> Option<Class> {
    run.end.class.as_deref().and_then(Class::named)
}

fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// `950`, `12k`, `1.2M`.
fn rounded(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `45s`, `12m`, `31h05m`. Hours of work do not add up to days.
fn length(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn local(time: Time, format: &str) -> String {
    time.with_timezone(&Local).format(format).to_string()
}
