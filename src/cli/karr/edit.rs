//! `karr edit`

use anyhow::{Result, bail};
use serde_json::json;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::fields::Fields;
use super::values::{self, Ids};
use crate::board::links::Link;
use crate::board::{CardId, Change, Changed, Content, ListEdit, Note, Update};
use crate::cli::console::Usage;

/// Change the fields of cards, add a note, claim, release or block them
#[derive(clap::Args)]
#[command(after_help = "Example:
  karr edit 9 --priority high --add-tag web
  karr edit 9 -a 'The cause is in the importer' --timestamp
  karr edit 9 --block 'Waiting for the vendor' --release")]
pub struct Args {
    /// The cards, separated by commas
    ids: Ids,
    /// The new title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The new status, by the same rules as for `karr move`
    #[arg(long)]
    status: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Remove the due date
    #[arg(long, conflicts_with = "due")]
    clear_due: bool,
    /// Add a note to the end of the body
    #[arg(short, long, value_name = "TEXT", conflicts_with_all = ["body", "body_file"])]
    append_body: Option<String>,
    /// Add these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    add_tag: Vec<String>,
    /// Remove these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    remove_tag: Vec<String>,
    /// Depend on these cards too
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = values::id)]
    add_depends_on: Vec<CardId>,
    /// No longer depend on these cards
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = values::id)]
    remove_depends_on: Vec<CardId>,
    /// Wait for these cards of other boards too
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    add_needs: Vec<Link>,
    /// No longer wait for these cards of other boards
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    remove_needs: Vec<Link>,
    /// Act as this name, and claim the cards for it [default: $KARR_CLAIM, where the status requires a claim]
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    claim: Option<String>,
    /// Clear the claim, whoever holds it
    #[arg(long)]
    release: bool,
    /// Block the cards, so that none is picked
    #[arg(long, value_name = "REASON", conflicts_with = "unblock")]
    block: Option<String>,
    /// Lift the block
    #[arg(long)]
    unblock: bool,
    /// Start the note with the date and time, in UTC
    #[arg(short, long)]
    timestamp: bool,
}

impl Args {
    fn content(&self) -> Result<Content> {
        let fields = self.fields.read()?;
        Ok(Content {
            title: self.title.clone(),
            note: self.append_body.clone().map(|text| Note { text, is_stamped: self.timestamp }),
            due: if self.clear_due { Some(Update::Clear) } else { fields.due },
            block: if self.unblock { Some(Update::Clear) } else { self.block.clone().map(Update::Set) },
            tags: ListEdit { add: self.add_tag.clone(), remove: self.remove_tag.clone() },
            depends_on: ListEdit { add: self.add_depends_on.clone(), remove: self.remove_depends_on.clone() },
            needs: ListEdit { add: self.add_needs.clone(), remove: self.remove_needs.clone() },
            ..fields
        })
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let content = args.content()?;
    if content == Content::default() && args.status.is_none() && args.claim.is_none() && !args.release {
        bail!(Usage(
            "nothing to change; name at least one field. They are listed by:\nkarr edit --help".to_owned()
        ));
    }
    let change = Change::Edit { status: args.status.clone(), content, release: args.release };
    batch::change_all(
        context,
        &args.ids.0,
        &change,
        &context::caller(&args.claim),
        |Changed { card, .. }| {
            Report::titled("Updated task", card, json!({"id": card.id, "title": card.title}))
        },
    )
}
