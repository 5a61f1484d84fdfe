//! `karr handoff`

use anyhow::Result;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::values;
use crate::board::{Caller, CardId, Change, Changed, Content, Note, Update};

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
    let caller = Caller::Claiming(context::claimant(&args.claim)?);
    let content = Content {
        note: args.note.clone().map(|text| Note { text, is_stamped: args.timestamp }),
        block: args.block.clone().map(Update::Set),
        ..Content::default()
    };
    let change = Change::HandOff { content, release: args.release };
    let blocked = args.block.as_ref().map(|reason| format!(" (blocked: {reason})")).unwrap_or_default();
    let released = if args.release { " (claim released)" } else { "" };
    let report = |Changed { card, .. }: &Changed| {
        Report::new(
            "Handed off task",
            card.id,
            format!(" -> {}{blocked}{released}", card.status),
            card.to_json(),
        )
    };
    let written = context
        .write(|| batch::change_one(context, &context.board.config()?, args.id, &change, &caller, report))?;
    batch::print_one(context, written)
}
