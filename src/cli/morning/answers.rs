//! `revise` and `reject`: send a card back, or drop it.

use anyhow::{Context, Result};

use super::address::{CardAddress, label};
use crate::base::text::{self, one_line};
use crate::cli::console::outln;
use crate::cli::{Invocation, environment};
use crate::config::{Workspace, shell_path};
use crate::delivery::{Answer, Answered, Start};
use crate::run::{Checkout, LONGEST_FEEDBACK, Machine, enter_board};
use crate::workspace;

/// Send a card back to its agent, or answer a blocked one
///
/// Your text leads the next prompt, and the card's count of runs starts afresh.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation revise shop#4 -m 'Quote the fields that have commas'")]
pub struct ReviseArgs {
    /// ID in a board's directory, or BOARD#ID
    card: CardAddress,
    /// What its agent is to do
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = feedback)]
    message: String,
    /// Throw its work away, and start again from the base
    #[arg(long)]
    fresh: bool,
}

/// Archive a card and remove its branch
///
/// Its commits are kept in this clone, and it says how to get them back. No card that contains them can land.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation reject shop#4 -m 'We will not offer this'")]
pub struct RejectArgs {
    /// ID in a board's directory, or BOARD#ID
    card: CardAddress,
    /// Why, as a note on the card
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn revise(invocation: &Invocation, ReviseArgs { card, message, fresh }: ReviseArgs) -> Result<()> {
    let (machine, actor) = (invocation.machine_for_any_clone()?, environment::actor(None));
    let checkout = card.open(&machine.config)?;
    let (_board, name) = (enter_board(&checkout.path), label(&checkout, card.id));
    let start = if fresh { Start::FromTheBase } else { Start::FromItsWork };
    let answered = Answer::on(&machine, &checkout, &actor)?.revise(card.id, &message, start);
    let answered = answered.with_context(|| format!("{name} is not sent back"))?;
    let (did, status) =
        (if machine.dry_run { "Would send" } else { "Sent" }, one_line(&answered.card.status));
    let is_fresh = fresh && answered.workspace == Workspace::Worktree;
    let from = if is_fresh { "starts again from the base" } else { "goes on from its work" };
    outln!("{did} {name} back to {status}. Its next run {from}, and hears your text first.");
    tell_of_the_work(&machine, &checkout, &answered);
    Ok(())
}

pub fn reject(invocation: &Invocation, RejectArgs { card, message }: RejectArgs) -> Result<()> {
    let (machine, actor) = (invocation.machine_for_any_clone()?, environment::actor(None));
    let checkout = card.open(&machine.config)?;
    let (_board, name) = (enter_board(&checkout.path), label(&checkout, card.id));
    let answered = Answer::on(&machine, &checkout, &actor)?.reject(card.id, message.as_deref());
    let answered = answered.with_context(|| format!("{name} is not rejected"))?;
    outln!("{} {name}.", if machine.dry_run { "Would archive" } else { "Archived" });
    if answered.removed.is_none() && answered.workspace == Workspace::Checkout {
        outln!("What its agent did in your checkout stays there.");
    }
    tell_of_the_work(&machine, &checkout, &answered);
    Ok(())
}

fn tell_of_the_work(
    machine: &Machine,
    checkout: &Checkout,
    Answered { card, removed, dependents, .. }: &Answered,
) {
    let (Some(tip), branch) = (removed, workspace::branch(card.id)) else { return };
    if machine.dry_run {
        outln!("Would remove the branch {branch}, and keep its commits.");
    } else {
        let dir = one_line(&shell_path(&machine.config, &checkout.path));
        outln!("Removed the branch {branch}. To get it back: git -C {dir} branch {branch} {tip}");
    }
    if !dependents.is_empty() {
        let cards = text::some_of(&Vec::from_iter(dependents.iter().map(|id| format!("#{id}"))), 10);
        outln!(
            "It is a dependency of {cards}. What was built on that work cannot land; `revise --fresh` starts it again."
        );
    }
}

/// The text with which a card is sent back.
pub fn feedback(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("say what is to change".to_owned()),
        long if long.len() > LONGEST_FEEDBACK => {
            Err(format!("it has over {LONGEST_FEEDBACK} bytes; shorten it"))
        }
        words => Ok(words.to_owned()),
    }
}
