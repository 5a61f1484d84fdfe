//! `karr create`

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use chrono::NaiveDate;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::{files, values};
use crate::base::clock;
use crate::base::files::MEGABYTE;
use crate::base::text::quote;
use crate::board::links::{ESCALATED_FROM, Link, NEEDS};
use crate::board::{Board, Card, CardId};
use crate::cli::console::Usage;
use crate::cli::environment;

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

/// The fields that `create` and `edit` set alike.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct Fields {
    /// One of the board's priorities
    #[arg(long)]
    priority: Option<String>,
    /// One of the board's classes of service
    #[arg(long)]
    class: Option<String>,
    /// Who should do it
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// The due date, as YYYY-MM-DD
    #[arg(long, value_name = "DATE", value_parser = values::date)]
    due: Option<NaiveDate>,
    /// How long it should take, in any words
    #[arg(long, value_name = "TEXT")]
    estimate: Option<String>,
    /// The description, in Markdown
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// Read the description from this file, or from standard input for `-`
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
}

impl Fields {
    /// These fields with the text of `--body-file` as their body. It is read once, before the board is touched.
    pub fn with_body_read(&self) -> Result<Fields> {
        let Some(path) = &self.body_file else { return Ok(self.clone()) };
        let (source, text) = files::read_input(Some(path.as_path()).filter(|path| *path != "-"), MEGABYTE)?;
        // As with an empty argument, a command that printed nothing must not wipe a card's body.
        if text.trim().is_empty() {
            bail!(Usage(format!("--body-file: {source} is empty, so nothing was changed")));
        }
        Ok(Fields { body: Some(text.replace("\r\n", "\n")), ..self.clone() })
    }

    pub fn check(&self, config: &crate::board::BoardConfig) -> Result<()> {
        values::check("priority", &self.priority, &config.priorities)?;
        values::check("class", &self.class, &config.classes)
    }

    pub fn apply(&self, card: &mut Card) {
        for (field, value) in [
            (&mut card.priority, &self.priority),
            (&mut card.class, &self.class),
            (&mut card.body, &self.body),
        ] {
            value.iter().for_each(|value| field.clone_from(value));
        }
        card.assignee = self.assignee.clone().or(card.assignee.take());
        card.estimate = self.estimate.clone().or(card.estimate.take());
        card.due = self.due.map(|due| due.to_string()).or(card.due.take());
    }
}

/// A usage error, unless each of these cards exists.
pub fn check_dependencies(board: &Board, ids: &[CardId]) -> Result<()> {
    ids.iter().try_for_each(|&id| board.ensure_not_renumbered(id))?;
    // A card that cannot be read exists all the same.
    match ids.iter().find(|&&id| matches!(board.card(id), Ok(None))) {
        Some(id) => bail!(Usage(format!("dependency task {id} does not exist on this board"))),
        None => Ok(()),
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let title = args.words.as_ref().or(args.title.as_ref()).filter(|title| !title.trim().is_empty());
    let title = title.context("a card needs a title:\nkarr create 'What is to be done'")?;
    let fields = args.fields.with_body_read()?;
    let written = context.write_or_restart(|| {
        let card = context
            .board
            .create(&environment::actor(args.claim.as_ref()), draft(args, title, &fields, &context.board)?)?;
        Ok(Report::titled("Created task", &card, card.to_json()))
    })?;
    batch::print_one(context, written)
}

fn draft(args: &Args, title: &str, fields: &Fields, board: &Board) -> Result<Card> {
    let config = board.config()?;
    values::check("status", &args.status, &config.statuses)?;
    fields.check(&config)?;
    check_dependencies(board, &args.depends_on)?;
    let mut card = Card::draft(title, &config);
    card.status = args.status.clone().unwrap_or(card.status);
    fields.apply(&mut card);
    values::add_missing(&mut card.depends_on, args.depends_on.iter().copied());
    values::add_missing(&mut card.tags, args.tags.iter().cloned());
    values::add_missing(&mut card.tags, args.needs.iter().map(|link| link.to_tag(NEEDS)));
    values::add_missing(&mut card.tags, args.escalated_from.iter().map(|link| link.to_tag(ESCALATED_FROM)));
    let needs_claim = args.status.is_some() && config.requires_claim(&card.status);
    let again =
        |status: &str| format!("karr create --title {} --status {} --claim", quote(title), quote(status));
    match if needs_claim { context::caller(&args.claim) } else { args.claim.clone() } {
        None if needs_claim => bail!("Status {} requires a claim\n{} NAME", card.status, again(&card.status)),
        None => {}
        Some(name) if config.is_held_back(&card.status) => {
            let status = config.promotion_status().unwrap_or("STATUS");
            bail!("A card in backlog cannot be claimed\n{} {}", again(status), quote(&name))
        }
        Some(name) => card.claim(&name, clock::now()),
    }
    Ok(card)
}
