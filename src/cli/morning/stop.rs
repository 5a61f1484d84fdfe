//! `stop`: end a run now.

use anyhow::Result;

use super::address::{self, CardAddress, label};
use crate::base::text::one_line;
use crate::cli::console::outln;
use crate::cli::{Invocation, environment};
use crate::config::{board_address, own_command};
use crate::operate::wording::counted;
use crate::run::{self, enter_board};

/// End the run on a card, or the runs on a board, and block their cards
///
/// The work is kept, and nothing is charged. A card's run on another machine ends within a minute.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  karr-foundation stop shop#4\n  karr-foundation stop shop")]
pub struct Args {
    /// ID in a board's directory, BOARD#ID, or a board's name or path
    #[arg(value_name = "CARD|BOARD")]
    target: String,
}

pub fn run(invocation: &Invocation, Args { target }: Args) -> Result<()> {
    let machine = invocation.machine_for_any_clone()?;
    let config = &machine.config;
    let (checkout, card) = match target.parse::<CardAddress>() {
        Ok(card) => (card.open(config)?, Some(card.id)),
        Err(_) => (address::open_board(config, &target)?, None),
    };
    let (_board, name) = (enter_board(&checkout.path), one_line(&checkout.name()));
    let stopped = run::stop(&machine, &checkout, &environment::actor(None), card)?;
    match (stopped.runs, stopped.lingering) {
        (0, _) if card.is_none() => {
            outln!("Nothing is running on {name} on this machine. For another machine's run, name its card.")
        }
        (0, _) => outln!(
            "No run of this machine has the card. One on another machine ends within a minute of its block."
        ),
        (runs, _) if machine.dry_run => outln!("Would end {} on {name}.", counted(runs, "run")),
        (runs, 0) => outln!("Ended {} on {name}. The work is kept.", counted(runs, "run")),
        (runs, _) => {
            outln!("Told {} on {name} to end, which is still going on; see `status`.", counted(runs, "run"))
        }
    }
    for id in stopped.cards {
        let go_on =
            own_command(config, &format!("revise {}#{id} -m TEXT", board_address(config, &checkout.path)));
        outln!(
            "{} {}. To go on: {}",
            if machine.dry_run { "Would block" } else { "Blocked" },
            label(&checkout, id),
            one_line(&go_on)
        );
    }
    Ok(())
}
