//! `karr handoff`

use anyhow::{Context as _, Result};

use super::batch::{self, Caller, Changed, Report};
use super::context::{self, Context};
use super::{edit, values};
use crate::board::{Action, CardId, change_status};

/// Hand a card over for review, in one write
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr handoff 9 --claim shop-dev --note 'Done, with tests' --timestamp --release"
)]
pub struct Args {
    /// The card
    #[arg(value_parser = values::id)]
    id: CardId,
    /// The name that holds the card [default: $KARR_CLAIM]
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
    /// Add a note to the end of the body
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Start the note with the date and time, in UTC
    #[arg(short, long)]
    timestamp: bool,
    /// Also block the card
    #[arg(long, value_name = "REASON")]
    block: Option<String>,
    /// Give up the claim
    #[arg(long)]
    release: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let name = context::claimant(&args.claim)?;
    let caller = Caller { name: Some(&name), logged_as: Some(&name), respects_claims: true };
    let written = context.write(|| {
        let Changed { card, expired, .. } =
            batch::change(context, args.id, &caller, Action::Handoff, |card, config, now| {
                let target =
                    config.handoff_status().context("this board has no open status to hand a card to")?;
                change_status(card, config, target, caller.name, now)?;
                args.block.iter().for_each(|reason| card.block(reason));
                args.note.iter().for_each(|text| card.append_note(edit::note(text, args.timestamp, now)));
                if args.release {
                    card.release();
                }
                Ok(true)
            })?;
        let blocked = args.block.as_ref().map(|reason| format!(" (blocked: {reason})")).unwrap_or_default();
        let released = if args.release { " (claim released)" } else { "" };
        let report = Report::new(
            "Handed off task",
            card.id,
            format!(" -> {}{blocked}{released}", card.status),
            card.to_json(),
        );
        let warnings = context.board.dependency_warnings(&card, &context.board.config()?);
        Ok(report.overriding(expired).warn("dependency_warnings", warnings))
    })?;
    batch::print_one(context, written)
}
