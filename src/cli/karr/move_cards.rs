//! `karr move`

use anyhow::{Result, bail};
use serde_json::json;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::values::Ids;
use crate::board::{Card, Change, Changed, Target};

/// Move cards to another status
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr move 9 in-progress --claim shop-dev\n  karr move 4,9 --next")]
pub struct Args {
    /// The cards, separated by commas
    ids: Ids,
    /// The status to move them to
    #[arg(group = "target")]
    status: Option<String>,
    /// One column forward
    #[arg(long, group = "target")]
    next: bool,
    /// One column back
    #[arg(long, group = "target")]
    prev: bool,
    /// Act as this name, and claim the cards for it [default: $KARR_CLAIM, where the status requires a claim]
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let target = match &args.status {
        Some(status) => Target::Status(status.clone()),
        None if args.next => Target::Next,
        None if args.prev => Target::Previous,
        None => {
            let ids: Vec<String> = args.ids.0.iter().map(ToString::to_string).collect();
            bail!("name the status to move to, or step one column:\nkarr move {} --next", ids.join(","));
        }
    };
    batch::change_all(context, &args.ids.0, &Change::Move(target), &context::caller(&args.claim), report)
}

fn report(Changed { card, old_status, is_new, .. }: &Changed) -> Report {
    let Card { id, status, title, .. } = card;
    let json =
        json!({"changed": is_new, "id": id, "new_status": status, "old_status": old_status, "title": title});
    if status == old_status {
        Report::new("Task", *id, format!(" is already at {status}: {title}"), json)
    } else {
        Report::new("Moved task", *id, format!(": {old_status} -> {status}"), json)
    }
}
