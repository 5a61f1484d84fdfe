//! `logs`: what the agents of a board said.

use std::os::fd::AsFd;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, poll};

use crate::base::text::{one_line, printable};
use crate::board::CardId;
use crate::cli::Invocation;
use crate::cli::asking::Needs;
use crate::cli::console::{errln, out};
use crate::cli::environment::keep_to_own_board;
use crate::operate::logs::Logs;
use crate::tick::find_board;

const POLL_MILLISECONDS: u8 = 200;
/// Lines are gathered into writes of about this many bytes.
const BATCH: usize = 64 << 10;

/// Print what a board's agents said, and what was decided, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  karr-foundation logs shop --card 12 | less\n  karr-foundation logs shop -f"
)]
pub struct Args {
    /// A board's name or path
    board: String,
    /// Only the runs that were given this card, and the decisions about it
    #[arg(long, value_name = "ID", value_parser = |id: &str| id.trim_start_matches('#').parse::<CardId>())]
    card: Option<CardId>,
    /// Keep printing what is added, until interrupted
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        // Following never ends, so a run that asked for it would keep every other request waiting.
        if self.follow { Needs::Owner } else { Needs::ToRead }
    }
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let config = invocation.load_config()?;
    let checkout = find_board(&config, &args.board)?;
    // The logs hold what other agents have read, unmasked.
    keep_to_own_board(checkout.repo(), "karr-foundation logs")?;
    let mut logs = Logs::open(&config, &checkout, args.card, args.follow);
    let (mut batch, mut is_empty) = (String::new(), true);
    loop {
        logs.read(&mut |line| {
            is_empty = false;
            batch += &printable(&console::strip_ansi_codes(line));
            if batch.len() > BATCH {
                out(std::mem::take(&mut batch));
            }
        })?;
        out(std::mem::take(&mut batch));
        if !args.follow || reader_leaves() {
            break;
        }
    }
    let name = one_line(&checkout.name());
    match args.card {
        _ if !is_empty => {}
        Some(id) => errln!(
            "No run in the log of {name} was given card #{id}, as only ticket mode does; try without --card."
        ),
        None => errln!("Nothing has run on {name} yet; `karr-foundation status` says what it waits for."),
    }
    Ok(())
}

/// Waits a moment, and says whether stdout was closed meanwhile.
fn reader_leaves() -> bool {
    let stdout = std::io::stdout();
    poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::empty())], POLL_MILLISECONDS)
        .is_ok_and(|ready| ready > 0)
}
