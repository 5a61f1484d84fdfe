//! The page's two charts. They are plain elements placed by percentages, so they fit any width and their text
//! keeps its size on a phone.

use chrono::{Local, NaiveTime, TimeDelta, Timelike};
use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::Digest;
use super::fold::folded;
use super::spending::{Lane, Spending, Upshot};
use crate::base::clock::{self, DAY, Time};
use crate::base::text::one_line;
use crate::ledger::runs::Run;
use crate::operate::wording::{counted, dollars, length, local, rounded};

const OPEN_LANES: usize = 12;
/// In characters. A longer name of a board wraps.
const WIDEST_NAME: usize = 26;
/// More labels than this would collide on a phone.
const MOST_LABELS: usize = 7;
const MOST_DATES: usize = 5;

/// Each upshot's class in the style sheet, and its words in the legend.
const LEGEND: [(Upshot, &str, &str); 5] = [
    (Upshot::Progress, "progress", "moved a card"),
    (Upshot::NoProgress, "still", "moved nothing"),
    (Upshot::Outage, "outage", "provider's error"),
    (Upshot::Failure, "failure", "failed"),
    (Upshot::Running, "running", "still running"),
];

/// The stretch of time across the timeline.
#[derive(Clone, Copy)]
struct Axis {
    start: Time,
    end: Time,
}

impl Axis {
    fn percent(self, time: Time) -> f64 {
        let whole = (self.end - self.start).as_seconds_f64().max(1.0);
        ((time - self.start).as_seconds_f64() / whole * 100.0).clamp(0.0, 100.0)
    }

    /// Round local times within it, and their labels.
    fn ticks(self) -> Vec<(f64, String)> {
        let minutes = (self.end - self.start).num_minutes().max(1);
        let least = (minutes as u64).div_ceil(MOST_LABELS as u64);
        let step = [1, 5, 15, 30, 60, 120, 240, 360, 720, 1440].into_iter().find(|step| *step >= least);
        let step = step.unwrap_or((minutes as u64 / MOST_DATES as u64).next_multiple_of(1440));
        let midnight = self.start.with_timezone(&Local).date_naive().and_time(NaiveTime::MIN);
        let times = (0..).map(|n| midnight + TimeDelta::minutes(n * step as i64));
        let times = times.filter_map(|time| time.and_local_timezone(Local).earliest());
        let label = |time: chrono::DateTime<Local>| match time.num_seconds_from_midnight() {
            0 if step > 1440 => time.format("%-d %b"),
            0 => time.format("%a"),
            _ => time.format("%H:%M"),
        };
        let within = times.skip_while(|time| *time < self.start).take_while(|time| *time <= self.end);
        within.map(|time| (self.percent(time.to_utc()), label(time).to_string())).collect()
    }
}

pub fn timeline(digest: &Digest) -> Markup {
    let Some(first) = digest.lanes.iter().map(|lane| lane.runs[0].started).min() else {
        return html! {
            p.empty {
                "No agent ran in " (digest.period_in_words()) ". "
                code { "karr-foundation status" } " says what each board waits for."
            }
        };
    };
    // A period far longer than the history would squeeze all of it into one corner.
    let axis = Axis { start: (digest.now - digest.period).max(first - 7 * DAY), end: digest.now };
    let ticks = axis.ticks();
    let lane = |lane: &Lane| {
        html! {
            li.lane {
                span.place title=(one_line(&lane.runs[0].path)) { (one_line(&lane.board)) }
                div.track role="img" aria-label=(lane.total.in_words()) {
                    @for (at, _) in &ticks { s style=(format!("left:{at:.2}%")) {} }
                    @for run in &lane.runs { (mark(run, axis)) }
                }
                span.sum {
                    (counted(lane.total.runs, "run"))
                    @if let Some(cost) = lane.total.cost { " · " (dollars(cost)) }
                }
            }
        }
    };
    let occurs =
        |upshot| digest.lanes.iter().flat_map(|lane| &lane.runs).any(|run| Upshot::of(run) == upshot);
    let longest_name = digest.lanes.iter().map(|lane| lane.board.width()).max().unwrap_or(0);
    html! {
        div style=(format!("--names:{}ch", longest_name.min(WIDEST_NAME) + 1)) {
            div.lane.axis aria-hidden="true" {
                div.track { @for (at, label) in &ticks { span style=(format!("left:{at:.2}%")) { (label) } } }
            }
            (folded(&digest.lanes, OPEN_LANES, "more boards", lane))
        }
        p.legend {
            @for (upshot, class, words) in LEGEND { @if occurs(upshot) { span { i class=(class) {} (words) } } }
        }
    }
}

fn mark(run: &Run, axis: Axis) -> Markup {
    let (upshot, end) = (Upshot::of(run), &run.end);
    let so_far = (upshot == Upshot::Running).then(|| clock::between(run.started, axis.end).as_secs_f64());
    let seconds = end.seconds.or(so_far).unwrap_or(0.0);
    let left = axis.percent(run.started);
    let width = (seconds / (axis.end - axis.start).as_seconds_f64() * 100.0).clamp(0.0, 100.0 - left);
    let facts = [
        Some(local(run.started, "%-d %b %H:%M")),
        run.card.map(|id| format!("#{id}")),
        run.agent.as_deref().map(one_line),
        Some(end.class.clone().unwrap_or_else(|| end.outcome.clone())),
        Some(length(seconds)),
        end.usage.cost_usd.map(dollars),
    ];
    let class = LEGEND.iter().find(|(known, ..)| *known == upshot).map(|(_, class, _)| class);
    let title = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    html! { i class=[class] style=(format!("left:{left:.2}%;width:{width:.2}%")) title=(title) {} }
}

pub fn cost_per_day(digest: &Digest) -> Markup {
    let days = &digest.days;
    let has_cost = days.values().any(|day| day.cost.is_some());
    let amount = |day: &Spending| if has_cost { day.cost.unwrap_or(0.0) } else { day.tokens as f64 };
    let highest = days.values().map(amount).fold(0.0, f64::max);
    if highest <= 0.0 {
        return html! { p.empty { "No run of the last " (counted(days.len(), "day")) " reported a cost or tokens." } };
    }
    let figure = |amount: f64| match amount {
        _ if !has_cost => rounded(amount as u64),
        100.0.. => format!("${amount:.0}"),
        _ => dollars(amount),
    };
    // A week that began at this hour touches eight days.
    let step = if days.len() <= 8 { 1 } else { days.len().div_ceil(MOST_DATES) };
    let first_of_period = (digest.now - digest.period).with_timezone(&Local).date_naive();
    let unpriced: usize = days.values().map(|day| day.unpriced).sum();
    html! {
        ol.days.week[step == 1] {
            @for (age, (date, day)) in (0..days.len()).rev().zip(days) {
                li.earlier[*date < first_of_period] title={ (date.format("%a %-d %b: ")) (day.in_words()) } {
                    div.bar style=(format!("height:{:.1}%", amount(day).max(0.0) / highest * 100.0)) {
                        @if amount(day) == highest || (step == 1 && amount(day) > 0.0) { b { (figure(amount(day))) } }
                    }
                    @if age % step == 0 { span { (date.format(if step == 1 { "%a %-d" } else { "%-d %b" })) } }
                }
            }
        }
        p.legend {
            (figure(days.values().map(amount).sum())) @if !has_cost { " tokens" } " in " (counted(days.len(), "day")) "."
            @if !has_cost { " No run reported a cost in dollars." }
            @else if unpriced > 0 { " Not counted: " (counted(unpriced, "run")) " that reported no cost." }
        }
    }
}
