//! `karr archive`

use anyhow::Result;
use serde_json::json;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::values::Ids;
use crate::board::{Change, Changed};

/// Put cards out of sight without deleting them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr archive 4,9")]
pub struct Args {
    /// The cards, separated by commas
    ids: Ids,
    /// Act as the holder of this claim
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let caller = context::named_caller(&args.claim);
    batch::change_all(
        context,
        &args.ids.0,
        &Change::Archive,
        &caller,
        |Changed { card, old_status, is_new, .. }| {
            let mut json = json!({"id": card.id, "status": card.status, "title": card.title});
            if *is_new {
                json["old_status"] = old_status.as_str().into();
                Report::titled("Archived task", card, json)
            } else {
                json["note"] = "already archived".into();
                Report::new("Task", card.id, format!(" is already archived: {}", card.title), json)
            }
        },
    )
}
