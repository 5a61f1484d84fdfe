//! `karr move`

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::batch::{self, Caller, Changed, Report};
use super::context::{self, Context};
use super::values::{self, Ids};
use crate::board::{Action, BoardConfig, Card, change_status};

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

impl Args {
    fn target(&self, card: &Card, config: &BoardConfig) -> Result<String> {
        if let Some(status) = &self.status {
            return Ok(status.clone());
        }
        let (id, status) = (card.id, &card.status);
        let position = config
            .position(status)
            .with_context(|| format!("Task {id} is in {status}, which is no column of this board"))?;
        let (neighbour, end) =
            if self.next { (position.checked_add(1), "last") } else { (position.checked_sub(1), "first") };
        let target = neighbour.and_then(|position| config.statuses.get(position)).cloned();
        target.with_context(|| format!("Task {id} is already at the {end} status, {status}"))
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    if args.status.is_none() && !args.next && !args.prev {
        let ids: Vec<String> = args.ids.0.iter().map(ToString::to_string).collect();
        bail!("name the status to move to, or step one column:\nkarr move {} --next", ids.join(","));
    }
    let name = context::caller(&args.claim);
    let caller = Caller { name: name.as_deref(), logged_as: args.claim.as_ref(), respects_claims: true };
    let check = |config: &BoardConfig| values::check("status", &args.status, &config.statuses);
    batch::run(context, &args.ids.0, check, |id, config| {
        let Changed { card, old_status, written, expired } =
            batch::change(context, id, &caller, Action::Move, |card, config, now| {
                let target = args.target(card, config)?;
                let claim =
                    if args.claim.is_some() || config.requires_claim(&target) { caller.name } else { None };
                Ok(change_status(card, config, &target, claim, now)? || claim.is_some())
            })?;
        let json = json!({"changed": written, "id": id, "new_status": card.status, "old_status": old_status, "title": card.title});
        let mut report = if card.status == old_status {
            Report::new("Task", id, format!(" is already at {old_status}: {}", card.title), json)
        } else {
            Report::new("Moved task", id, format!(": {old_status} -> {}", card.status), json)
        };
        report.written = written;
        let warnings = if written { context.board.dependency_warnings(&card, config) } else { Vec::new() };
        Ok(report.overriding(expired).warn("dependency_warnings", warnings))
    })
}
