//! `karr metrics`

use anyhow::Result;
use chrono::NaiveDate;

use super::context::Context;
use super::render::align;
use super::values;
use crate::base::clock;
use crate::base::text::one_line;
use crate::board::Summary;
use crate::board::flow::{Aging, Metrics, measure};
use crate::cli::console::outln;

/// Measure the flow of work: throughput, lead time, cycle time and ageing cards
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr metrics --since 2026-01-01")]
pub struct Args {
    /// Leave out the cards completed before this day
    #[arg(long, value_name = "DATE", value_parser = values::date)]
    since: Option<NaiveDate>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let board = context.read()?;
    let metrics = measure(&Summary::of(&board), args.since, clock::now());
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
