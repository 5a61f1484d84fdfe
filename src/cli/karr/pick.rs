//! `karr pick`

use anyhow::Result;
use serde_json::json;

use super::batch::{self, Report};
use super::context::{self, Context, published};
use super::values;
use crate::base::text::one_line;
use crate::board::{BoardConfig, Card, PickRequest, Transacted, WorkRules};
use crate::cli::asking::serving;
use crate::cli::environment::{self, variable};
use crate::config::BoardSettings;
use crate::exec::RUN_VARIABLE;

/// Claim the most urgent free card
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr pick --claim shop-dev --move in-progress")]
pub struct Args {
    /// The name to claim it under [default: $KARR_CLAIM]
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
    /// Only from these statuses
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    status: Vec<String>,
    /// Only a card with one of these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    tags: Vec<String>,
    /// Also move it to this status
    #[arg(long = "move", value_name = "STATUS")]
    move_to: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let claim = context::claimant(&args.claim)?;
    let actor = environment::actor(Some(&claim));
    let skips = variable("KARR_SKIP_STATUSES").unwrap_or_default();
    let skips: Vec<String> = skips.split(',').filter_map(|status| values::item(status).ok()).collect();
    let (skip_tags, passed_over) = (BoardSettings::default().skip_tags, context.passed_over());
    let rules = WorkRules { skip_statuses: &skips, skip_tags: &skip_tags, claim: &claim, stack: 0 };
    let is_allowed = |card| {
        !passed_over.contains(&card)
            && serving::asker().is_none_or(|asker| asker.can_reach(context.board.repo(), card))
    };
    let request = PickRequest {
        claim: &claim,
        statuses: &args.status,
        tags: &args.tags,
        move_to: args.move_to.as_deref(),
        rules: variable(RUN_VARIABLE).map(|_| rules),
        is_allowed: &is_allowed,
    };
    let Transacted { value, push_failure } = context.write_or_restart(|| {
        let board = context.snapshot()?;
        let picked = context.board.pick(&board, &request, &actor)?;
        let report = picked.map(|card| report(&card, &claim, &board.config, context));
        // Freeing a large board takes a tenth as long as reading it, and nothing has to wait for that.
        std::thread::spawn(move || drop(board));
        Ok(report)
    })?;
    let Some(value) = value else {
        context.print(json!({"picked": null}), "No available tasks to pick.");
        return published(Transacted { value: (), push_failure });
    };
    batch::print_one(context, Transacted { value, push_failure })
}

fn report(card: &Card, claim: &str, config: &BoardConfig, context: &Context) -> Report {
    let mut report =
        Report::new("Picked task", card.id, format!(": {} (claimed by {claim})", card.title), card.to_json());
    if !context.flags.compact {
        let line = format!("Status: {} | Priority: {} | Class: {}", card.status, card.priority, card.class);
        let gap = if card.body.is_empty() { "" } else { "\n\n" };
        report.details = format!("\n{}{gap}{}", one_line(&line), card.body);
    }
    report.warn("dependency_warnings", context.board.dependency_warnings(card, config))
}
