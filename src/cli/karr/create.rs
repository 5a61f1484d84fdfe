//! `karr create`

use anyhow::{Context as _, Result, anyhow};

use super::batch::{self, Report};
use super::context::{self, Context};
use super::fields::Fields;
use super::values;
use crate::base::text::quote;
use crate::board::links::Link;
use crate::board::{BoardConfig, Caller, CardId, Content, ListEdit, NewCard, Refusal};

/// Create a card
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr create 'Export orders as CSV' --status todo --priority high --tags export,web"
)]
pub struct Args {
    /// The card's title
    #[arg(value_name = "TITLE", conflicts_with = "title")]
    words: Option<String>,
    /// The title, in place of the argument
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The column to start in
    #[arg(long)]
    status: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Tags, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    tags: Vec<String>,
    /// Cards of this board that should be finished first
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = values::id)]
    depends_on: Vec<CardId>,
    /// Cards of other boards that this one waits for
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    needs: Vec<Link>,
    /// Cards of other boards that wait for this one
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    escalated_from: Vec<Link>,
    /// Claim the card under this name
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let title = args.words.as_ref().or(args.title.as_ref()).filter(|title| !title.trim().is_empty());
    let title = title.context("a card needs a title:\nkarr create 'What is to be done'")?;
    let content = Content {
        title: Some(title.clone()),
        tags: ListEdit::adding(args.tags.clone()),
        depends_on: ListEdit::adding(args.depends_on.clone()),
        needs: ListEdit::adding(args.needs.clone()),
        escalated_from: args.escalated_from.clone(),
        ..args.fields.read()?
    };
    let (new, caller) = (NewCard { status: args.status.clone(), content }, context::caller(&args.claim));
    let written =
        context.write_or_restart(|| match context.board.add(&new, &caller, &context::actor(&caller)) {
            Ok(card) => Ok(Report::titled("Created task", &card, card.to_json())),
            Err(error) => Err(with_remedy(error, title, &caller, &context.board.config()?)),
        })?;
    batch::print_one(context, written)
}

/// The usual remedy for a refusal moves the card, but this one does not exist yet.
fn with_remedy(error: anyhow::Error, title: &str, caller: &Caller, config: &BoardConfig) -> anyhow::Error {
    let status = match error.downcast_ref() {
        Some(Refusal::ClaimRequired { status, .. }) => status,
        Some(Refusal::HeldBack { .. }) => config.promotion_status().unwrap_or("STATUS"),
        _ => return error,
    };
    let name = caller.name().unwrap_or("NAME");
    anyhow!(
        "{error}\nkarr create --title {} --status {} --claim {}",
        quote(title),
        quote(status),
        quote(name)
    )
}
