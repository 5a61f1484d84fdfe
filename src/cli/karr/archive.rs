//! `karr archive`

use anyhow::Result;
use serde_json::json;

use super::batch::{self, Caller, Changed, Report};
use super::context::Context;
use super::values::{self, Ids};
use crate::board::{ARCHIVED, Action, BoardConfig, change_status};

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
    let caller =
        Caller { name: args.claim.as_deref(), logged_as: args.claim.as_ref(), respects_claims: true };
    let check = |config: &BoardConfig| values::check("status", [&ARCHIVED.to_owned()], &config.statuses);
    batch::run(context, &args.ids.0, check, |id, _| {
        let Changed { card, old_status, written, expired } =
            batch::change(context, id, &caller, Action::Archive, |card, config, now| {
                Ok(change_status(card, config, ARCHIVED, None, now)?)
            })?;
        let mut json = json!({"id": id, "status": ARCHIVED, "title": card.title});
        let mut report = if written {
            json["old_status"] = old_status.into();
            Report::titled("Archived task", &card, json)
        } else {
            json["note"] = "already archived".into();
            Report::new("Task", id, format!(" is already archived: {}", card.title), json)
        };
        report.written = written;
        Ok(report.overriding(expired))
    })
}
