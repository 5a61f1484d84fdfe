//! `karr metrics`

use anyhow::Result;
use chrono::NaiveDate;
use serde::Serialize;

use super::context::Context;
use super::render::align;
use super::values;
use crate::base::clock::{self, DAY, Time};
use crate::base::text::one_line;
use crate::board::{ARCHIVED, BoardConfig, Card, CardId, parse_time};
use crate::cli::console::outln;

/// Measure the flow of work: throughput, lead time, cycle time and ageing cards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr metrics --since 2026-01-01")]
pub struct Args {
    /// Leave out the cards completed before this day
    #[arg(long, value_name = "DATE", value_parser = values::date)]
    since: Option<NaiveDate>,
}

#[derive(Default, Serialize)]
struct Metrics {
    throughput_7d: usize,
    throughput_30d: usize,
    /// From `created` to `completed`.
    avg_lead_time_hours: Option<f64>,
    /// From `started` to `completed`.
    avg_cycle_time_hours: Option<f64>,
    /// The share of their lead time that the cards with a cycle time were being worked on.
    flow_efficiency: Option<f64>,
    aging_items: Vec<Aging>,
    lead_samples: usize,
    cycle_samples: usize,
    /// Cards with a time that cannot be read, or that started before their creation or after their completion.
    unusable_timestamps: usize,
    /// Cards completed before their creation, as a bare date can make it seem. Their lead time counts as zero.
    negative_lead_samples: usize,
}

#[derive(Serialize)]
struct Aging {
    id: CardId,
    title: String,
    status: String,
    age_hours: f64,
}

fn hours(from: Time, to: Time) -> f64 {
    clock::between(from, to).as_secs_f64() / 3600.0
}

fn rounded(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}

fn measure<'a>(
    cards: impl Iterator<Item = &'a Card>,
    config: &BoardConfig,
    since: Option<NaiveDate>,
    now: Time,
) -> Metrics {
    let mut metrics = Metrics::default();
    let (mut lead, mut cycle, mut lead_of_cycles) = (0.0, 0.0, 0.0);
    for card in cards.filter(|card| card.status != ARCHIVED) {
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

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let board = context.read()?;
    let metrics = measure(board.cards.values(), &board.config, args.since, clock::now());
    if context.flags.json {
        outln!("{}", serde_json::to_value(&metrics)?);
        return Ok(());
    }
    let [lead, cycle] = [metrics.avg_lead_time_hours, metrics.avg_cycle_time_hours]
        .map(|hours| hours.map_or("--".to_owned(), span));
    let efficiency =
        metrics.flow_efficiency.map_or("--".to_owned(), |share| format!("{:.0}%", share * 100.0));
    let Metrics { throughput_7d: week, throughput_30d: month, .. } = metrics;
    if context.flags.compact {
        let aging = metrics.aging_items.len();
        outln!(
            "Throughput: {week}/7d {month}/30d | Lead: {lead} | Cycle: {cycle} | Efficiency: {efficiency} | Aging: {aging}"
        );
        return Ok(());
    }
    outln!("Throughput:       {week} in 7 days, {month} in 30 days");
    outln!("Lead time:        {lead} on average over {} card(s)", metrics.lead_samples);
    outln!("Cycle time:       {cycle} on average over {} card(s)", metrics.cycle_samples);
    outln!("Flow efficiency:  {efficiency}");
    let row = |item: &Aging| {
        vec![format!("#{}", item.id), span(item.age_hours), one_line(&item.status), one_line(&item.title)]
    };
    if !metrics.aging_items.is_empty() {
        outln!(
            "\nStarted and not finished:\n{}",
            align(&metrics.aging_items.iter().map(row).collect::<Vec<_>>(), "  ").join("\n")
        );
    }
    if metrics.unusable_timestamps > 0 {
        outln!(
            "\n{} card(s) have times that cannot be used. `karr repair` mends some of those.",
            metrics.unusable_timestamps
        );
    }
    Ok(())
}

/// To the minute.
fn span(hours: f64) -> String {
    clock::span(clock::MINUTE.mul_f64((hours * 60.0).round()))
}
