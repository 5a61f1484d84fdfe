//! `karr delete`

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use serde_json::json;

use super::batch::{self, Report};
use super::context::{self, Context};
use super::values::Ids;
use crate::base::clock;
use crate::base::text::one_line;
use crate::board::{Card, CardId, Snapshot};
use crate::cli::console::{self, errln};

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
    let card = board.deletable(id, &context::named_caller(&args.claim), clock::now())?;
    // JSON carries the warnings too, but only after the answer.
    if !context.flags.quiet && (!context.flags.json || !args.yes) {
        let warnings = [board.dependent_warnings(id), card.link_warnings()].concat();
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
        [("dependent_warnings", board.dependent_warnings(id)), ("cross_board_warnings", card.link_warnings())]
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
    let (caller, shown) = (context::named_caller(&args.claim), if args.yes { None } else { Some(card) });
    let (deleted, expired) = context.board.remove(id, shown, &caller, &context::actor(&caller))?;
    Ok(Report::titled("Deleted task", &deleted, json).overriding(expired))
}
