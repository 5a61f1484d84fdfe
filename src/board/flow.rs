//! How work flows through a board, measured from the times on its cards. Pure.

use chrono::NaiveDate;
use serde::Serialize;

use super::{CardId, Summary, parse_time};
use crate::base::clock::{self, DAY, Time};

#[derive(Default, Serialize)]
pub struct Metrics {
    pub throughput_7d: usize,
    pub throughput_30d: usize,
    /// From `created` to `completed`.
    pub avg_lead_time_hours: Option<f64>,
    /// From `started` to `completed`.
    pub avg_cycle_time_hours: Option<f64>,
    /// The share of their lead time that the cards with a cycle time were being worked on.
    pub flow_efficiency: Option<f64>,
    pub aging_items: Vec<Aging>,
    pub lead_samples: usize,
    pub cycle_samples: usize,
    /// Cards with a time that cannot be read, or that started before their creation or after their completion.
    pub unusable_timestamps: usize,
    /// Cards completed before their creation, as a bare date can make it seem. Their lead time counts as zero.
    pub negative_lead_samples: usize,
}

#[derive(Serialize)]
pub struct Aging {
    pub id: CardId,
    pub title: String,
    pub status: String,
    pub age_hours: f64,
}

fn hours(from: Time, to: Time) -> f64 {
    clock::between(from, to).as_secs_f64() / 3600.0
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

/// Cards completed before `since` are left out.
pub fn measure(Summary { config, cards }: &Summary, since: Option<NaiveDate>, now: Time) -> Metrics {
    let mut metrics = Metrics::default();
    let (mut lead, mut cycle, mut lead_of_cycles) = (0.0, 0.0, 0.0);
    for card in cards {
        let texts = [Some(&card.created), card.started.as_ref(), card.completed.as_ref()];
        let [created, started, completed] = texts.map(|text| parse_time(text?));
        if completed.zip(since).is_some_and(|(completed, since)| completed.date_naive() < since) {
            continue;
        }
        let is_ordered = started
            .is_none_or(|started| created <= Some(started) && completed.is_none_or(|end| started <= end));
        metrics.unusable_timestamps +=
            usize::from(!is_ordered || texts.iter().flatten().any(|text| parse_time(text).is_none()));
        if let Some(started) = started
            && !config.is_terminal(&card.status)
            && card.completed.is_none()
        {
            let age_hours = rounded(hours(started, now));
            metrics.aging_items.push(Aging {
                id: card.id,
                title: card.title.clone(),
                status: card.status.clone(),
                age_hours,
            });
        }
        let Some(completed) = completed else { continue };
        metrics.throughput_7d += usize::from(clock::between(completed, now) <= 7 * DAY);
        metrics.throughput_30d += usize::from(clock::between(completed, now) <= 30 * DAY);
        let Some(created) = created else { continue };
        metrics.lead_samples += 1;
        metrics.negative_lead_samples += usize::from(completed < created);
        lead += hours(created, completed);
        if is_ordered && let Some(started) = started {
            metrics.cycle_samples += 1;
            cycle += hours(started, completed);
            lead_of_cycles += hours(created, completed);
        }
    }
    let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| rounded(part / whole));
    metrics.avg_lead_time_hours = ratio(lead, metrics.lead_samples as f64);
    metrics.avg_cycle_time_hours = ratio(cycle, metrics.cycle_samples as f64);
    metrics.flow_efficiency = ratio(cycle, lead_of_cycles);
    metrics.aging_items.sort_by(|a, b| b.age_hours.total_cmp(&a.age_hours));
    metrics
}
