//! `karr show`

use anyhow::{Result, bail};
use serde_json::Value;

use super::context::Context;
use super::render::compact_line;
use super::values::{self, Ids};
use crate::base::text::{one_line, printable};
use crate::board::activity::Whose;
use crate::board::links::{ESCALATED_FROM, Link, NEEDS};
use crate::board::{Board, Card, CardId, Field, NotFound};
use crate::cli::console::outln;
use crate::cli::environment;

/// Show cards in full: without ids, the one that changed last
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr show 9\n  karr show --me --last 3")]
pub struct Args {
    /// The cards, separated by commas
    ids: Option<Ids>,
    /// Show this many recent cards
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = values::at_least_one)]
    last: usize,
    /// Of the cards that this role and e-mail address have touched
    #[arg(long)]
    me: bool,
    /// Of the cards claimed by this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    context.require_board()?;
    let (mut cards, mut failures) = (Vec::new(), Vec::new());
    match &args.ids {
        None => cards = recent(args, context)?,
        Some(Ids(ids)) => {
            for &id in ids {
                match context.board.card(id).and_then(|card| Ok(card.ok_or(NotFound(id))?)) {
                    Ok(card) => cards.push(card),
                    Err(error) => failures.push(format!("{error:#}")),
                }
            }
        }
    }
    let several_asked = args.ids.as_ref().is_some_and(|ids| ids.0.len() > 1);
    match cards.as_slice() {
        [] if !several_asked && !failures.is_empty() => {}
        [card] if context.flags.json && !several_asked => outln!("{}", card.to_json()),
        _ if context.flags.json => outln!("{}", cards.iter().map(Card::to_json).collect::<Value>()),
        [] if failures.is_empty() => outln!("No tasks found."),
        _ if context.flags.compact => cards.iter().for_each(|card| outln!("{}", compact_line(card))),
        [] => {}
        _ => outln!(
            "{}",
            cards.iter().map(|card| describe(card, &context.board)).collect::<Vec<_>>().join("\n\n")
        ),
    }
    if !failures.is_empty() {
        bail!("{}", failures.join("\n"));
    }
    Ok(())
}

/// Newest first.
fn recent(args: &Args, context: &Context) -> Result<Vec<Card>> {
    let mut board = context.snapshot()?;
    let mut cards: Vec<Card> = if args.me {
        let entries = context.board.activity(Whose::Own(&environment::actor(None).role))?;
        entries.iter().rev().filter_map(|entry| board.cards.remove(&entry.task_id)).collect()
    } else {
        context.board.latest_first(board)
    };
    cards.retain(|card| args.agent.is_none() || args.agent == card.claimed_by);
    cards.truncate(args.last);
    Ok(cards)
}

fn describe(card: &Card, board: &Board) -> String {
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let links = |kind| list(card.links(kind).iter().map(Link::to_string).collect());
    let dependency = |&id: &CardId| match board.card(id) {
        Ok(Some(other)) => format!("{id} ({})", other.status),
        Ok(None) => format!("{id} (missing)"),
        Err(_) => format!("{id} (unreadable)"),
    };
    let field = |field| card.field(field).map(str::to_owned);
    let fields = [
        ("Status", Some(card.status.clone())),
        ("Priority", Some(card.priority.clone())),
        ("Class", Some(card.class.clone())),
        ("Assignee", card.assignee.clone()),
        ("Tags", list(card.tags.clone())),
        ("Due", card.due.clone()),
        ("Estimate", card.estimate.clone()),
        ("Depends", list(card.depends_on.iter().map(dependency).collect())),
        ("Needs", links(NEEDS)),
        ("From", links(ESCALATED_FROM)),
        ("Claimed", card.claimed_by.clone()),
        ("Blocked", card.blocked.then(|| card.block_reason.clone().unwrap_or_else(|| "yes".to_owned()))),
        ("Branch", field(Field::Branch)),
        ("Commit", field(Field::Commit)),
        ("Issue", field(Field::Issue)),
        ("Pull", field(Field::PullRequest)),
        ("Work on", field(Field::WorkOn)),
        ("Filed by", field(Field::FiledBy)),
        ("Created", Some(card.created.clone())),
        ("Updated", Some(card.updated.clone())),
    ];
    let mut text = format!("Task #{}: {}", card.id, one_line(&card.title));
    for (label, value) in fields {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            text += &format!("\n{:<9} {}", format!("{label}:"), one_line(&value));
        }
    }
    if !card.body.is_empty() {
        text += &format!("\n\n{}", printable(&card.body));
    }
    text
}
