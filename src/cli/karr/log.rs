//! `karr log`

use anyhow::Result;
use chrono::NaiveDate;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::context::Context;
use super::render::align;
use super::values;
use crate::base::text::one_line;
use crate::board::activity::{Entry, Whose};
use crate::board::{Action, CardId};
use crate::cli::console::outln;

/// Show who did what, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr log --task 9\n  karr log --agent shop-dev --since 2026-02-01 --last 50"
)]
pub struct Args {
    /// Only what this name did
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this card
    #[arg(long, value_name = "ID", value_parser = values::id)]
    task: Option<CardId>,
    /// Only this kind of change
    #[arg(long, value_name = "KIND", value_parser = PossibleValuesParser::new(Action::NAMES))]
    action: Option<String>,
    /// Only from this day on, in UTC
    #[arg(long, value_name = "DATE", value_parser = values::date)]
    since: Option<NaiveDate>,
    /// Show the last N entries that match
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = values::at_least_one)]
    last: usize,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    context.require_board()?;
    let since = args.since.map(|day| day.to_string()).unwrap_or_default();
    let mut entries = context.board.activity(Whose::Everyone)?;
    entries.retain(|entry| {
        args.agent.as_ref().is_none_or(|agent| *agent == entry.agent)
            && args.task.is_none_or(|id| id == entry.task_id)
            && args.action.as_ref().is_none_or(|action| *action == entry.action)
            && entry.ts >= since
    });
    let entries = &entries[entries.len().saturating_sub(args.last)..];
    if context.flags.json {
        outln!("{}", json!(entries));
    } else if context.flags.compact {
        entries.iter().for_each(|entry| outln!("{}", cells(entry, "#").join(" ").trim_end()));
    } else if entries.is_empty() {
        outln!("No log entries.");
    } else {
        outln!(
            "{}",
            align(&entries.iter().map(|entry| cells(entry, "task#")).collect::<Vec<_>>(), "  ").join("\n")
        );
    }
    Ok(())
}

pub fn cells(entry: &Entry, id_prefix: &str) -> Vec<String> {
    let id = format!("{id_prefix}{}", entry.task_id);
    [&entry.ts, &entry.agent, &entry.action, &id]
        .into_iter()
        .chain(&entry.detail)
        .map(|cell| one_line(cell))
        .collect()
}
