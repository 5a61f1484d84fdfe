//! `karr delete`

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::batch::{self, Report};
use super::context::{Context, not_found};
use super::values::Ids;
use crate::base::clock;
use crate::base::text::one_line;
use crate::board::links::{ESCALATED_FROM, NEEDS};
use crate::board::{Card, CardId, Snapshot, check_claim};
use crate::cli::console::{self, errln};
use crate::cli::environment;

/// Delete cards, here and on the remote
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr delete 9 --yes")]
pub struct Args {
    /// The cards, separated by commas
    ids: Ids,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Act as the holder of this claim
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
}

/// A card as it was when the question was asked, and the answer.
struct Decision {
    card: Card,
    confirmed: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    // The questions come before the transaction, which would keep other writers waiting for the answers.
    let mut answers = Vec::new();
    if !args.yes {
        context.pull()?;
        let board = context.snapshot()?;
        answers = args.ids.0.iter().map(|&id| decide(id, args, &board, context)).collect();
    }
    let written = context.write(|| {
        let board = context.snapshot()?;
        let mut answers = answers.drain(..);
        let outcomes = args.ids.0.iter().map(|&id| {
            let decision = answers.next().unwrap_or_else(|| decide(id, args, &board, context));
            (id, decision.and_then(|decision| carry_out(&decision, args, &board, context)))
        });
        Ok(outcomes.collect())
    })?;
    batch::print_all(context, written)
}

fn decide(id: CardId, args: &Args, board: &Snapshot, context: &Context) -> Result<Decision> {
    context.board.ensure_not_renumbered(id)?;
    let unreadable = || board.versions.contains_key(&id).then(|| Card::unreadable(id));
    let card = board.cards.get(&id).cloned().or_else(unreadable).ok_or_else(|| not_found(id))?;
    check_claim(&card, &board.config, args.claim.as_deref(), clock::now())?;
    // JSON carries the warnings too, but only after the answer.
    if !context.flags.quiet && (!context.flags.json || !args.yes) {
        let warnings = [dependents(&card, board), links(&card)].concat();
        warnings.iter().for_each(|warning| errln!("Warning: {}", one_line(warning)));
    }
    Ok(Decision { confirmed: args.yes || ask(&card)?, card })
}

fn ask(card: &Card) -> Result<bool> {
    console::err(format!("Delete task {}: {}? [y/N] ", card.id, one_line(&card.title)));
    let mut answer = String::new();
    let (length, on_terminal) = (io::stdin().read_line(&mut answer)?, io::stdin().is_terminal());
    if length == 0 || !on_terminal {
        console::err("\n");
    }
    if length == 0 && !on_terminal {
        bail!("No answer for task {}, and stdin is not a terminal\nkarr delete {0} --yes", card.id);
    }
    Ok(answer.trim_start().starts_with(['y', 'Y']))
}

fn carry_out(
    Decision { card, confirmed }: &Decision,
    args: &Args,
    board: &Snapshot,
    context: &Context,
) -> Result<Report> {
    let id = card.id;
    let mut json = json!({"deleted": confirmed, "id": id, "title": card.title});
    for (key, warnings) in
        [("dependent_warnings", dependents(card, board)), ("cross_board_warnings", links(card))]
    {
        if !warnings.is_empty() {
            json[key] = warnings.into();
        }
    }
    if !confirmed {
        let mut report = Report::titled("Skipped task", card, json);
        report.written = false;
        return Ok(report);
    }
    let mut expired = None;
    let deleted = context.board.delete(id, &environment::actor(args.claim.as_ref()), |now| {
        ensure!(
            args.yes || now == card,
            "Task {id} has changed since the question was asked\nkarr show {id}"
        );
        expired = check_claim(now, &board.config, args.claim.as_deref(), clock::now())?;
        Ok(())
    })?;
    Ok(Report::titled("Deleted task", &deleted.ok_or_else(|| not_found(id))?, json).overriding(expired))
}

fn dependents(card: &Card, board: &Snapshot) -> Vec<String> {
    let relation = |other: &Card| match (other.depends_on.contains(&card.id), other.parent == Some(card.id)) {
        (true, _) => Some(format!("task {} ({}) depends on task {}", other.id, other.title, card.id)),
        (_, true) => Some(format!("task {} ({}) has task {} as its parent", other.id, other.title, card.id)),
        _ => None,
    };
    board.cards.values().filter(|other| other.id != card.id).filter_map(relation).collect()
}

fn links(card: &Card) -> Vec<String> {
    let id = card.id;
    let awaited = card
        .links(ESCALATED_FROM)
        .into_iter()
        .map(|link| format!("{link} waits for task {id}, and a deleted card never settles"));
    let waiting = card
        .links(NEEDS)
        .into_iter()
        .map(|link| format!("task {id} needs {link}, which may be wanted for nothing else"));
    awaited.chain(waiting).collect()
}
