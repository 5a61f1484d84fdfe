//! `accept`: land cards on the base.

use std::process::ExitCode;

use anyhow::Result;

use super::address::{CardAddress, label};
use crate::base::text::one_line;
use crate::board::CardId;
use crate::cli::console::{errln, outln};
use crate::cli::{Invocation, display, tick};
use crate::delivery::{self, AcceptOptions, Accepted};
use crate::run::{Checkout, Interpreter, enter_board};
use crate::{forge, workspace};

/// Land cards on the base, dependencies first
///
/// Each is merged onto the freshly fetched base, and `verify` runs on the result before the base moves. A card that
/// conflicts or fails goes back to its agent. With a forge, its pull request is merged once its checks are green.
/// Exits with 1 if a card has not landed.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  karr-foundation accept 4\n  karr-foundation accept shop#4 shop#5 wiki#2"
)]
pub struct Args {
    /// ID in a board's directory, or BOARD#ID
    #[arg(required = true, id = "CARD")]
    cards: Vec<CardAddress>,
    /// Land the card's branch as it is now, if it has moved since the delivery
    #[arg(long)]
    tip: bool,
    /// Land the merge without checking it
    #[arg(long)]
    no_verify: bool,
}

pub fn run(
    invocation: &Invocation,
    Args { cards, tip, no_verify }: Args,
    interpret: Interpreter,
) -> Result<ExitCode> {
    let machine = invocation.machine_for_any_clone()?;
    let mut boards: Vec<(Checkout, Vec<CardId>)> = Vec::new();
    for card in cards {
        let checkout = card.open(&machine.config)?;
        match boards.iter_mut().find(|(known, _)| known.real_path() == checkout.real_path()) {
            Some((_, ids)) => ids.push(card.id),
            None => boards.push((checkout, vec![card.id])),
        }
    }
    let mut is_all_landed = true;
    for (checkout, ids) in boards.iter().take_while(|_| machine.stop.signal().is_none()) {
        let (_board, mut pushed_to) = (enter_board(&checkout.path), None);
        let mut tell = |id, accepted: Result<Accepted>| {
            display::end_live_lines();
            let card = label(checkout, id);
            match accepted {
                Ok(Accepted::Landed(base)) if machine.dry_run => {
                    outln!("Would land {card} on {}.", one_line(&base.name))
                }
                Ok(Accepted::Landed(base)) => {
                    outln!(
                        "{card} {} on {} at {}.",
                        console::style("landed").green().bold(),
                        one_line(&base.name),
                        base.commit.short()
                    );
                    pushed_to = workspace::branch_on_origin(&base.name).map(one_line);
                }
                Ok(Accepted::Closed) if machine.dry_run => {
                    outln!("Would close {card}, which has no change to land.")
                }
                Ok(Accepted::Closed) => outln!("{card} is closed. It has no change to land."),
                Ok(Accepted::Waits(what)) => {
                    is_all_landed = false;
                    outln!("{card} is accepted, and waits {}. A tick merges it then.", one_line(&what));
                }
                Err(why) => {
                    is_all_landed = false;
                    errln!(
                        "{card} {}: {}",
                        console::style(if machine.dry_run { "would not land" } else { "did not land" })
                            .for_stderr()
                            .red()
                            .bold(),
                        one_line(&format!("{why:#}"))
                    );
                }
            }
        };
        let options = AcceptOptions { tip, no_verify };
        if let Err(error) =
            delivery::accept((&machine, checkout), (ids, options), (interpret, forge::see_to), &mut tell)
        {
            is_all_landed = false;
            errln!("karr-foundation: {}", one_line(&format!("{error:#}")));
        }
        if let Some(branch) = pushed_to {
            outln!("`git pull` on {branch} brings that into your checkout.");
        }
    }
    Ok(if is_all_landed || machine.stop.signal().is_some() {
        tick::exit_code(&machine)
    } else {
        ExitCode::FAILURE
    })
}
