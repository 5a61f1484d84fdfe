//! `review`: what waits for a person, and one card's evidence and diff.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use tracing::warn;

use super::address::{self, CardAddress};
use crate::cli::asking::serving;
use crate::cli::console::{out, outln};
use crate::cli::{Invocation, display, environment};
use crate::git;
use crate::operate::review::{self, Fetch, Waiting};
use crate::run::{Checkout, Machine};
use crate::tick::each_board;

/// Where the width of a terminal does not set it, a line of the list is cut after this many characters.
const WIDEST_LINE: usize = 200;

/// List the cards that wait for you, or show one with its diff
///
/// The list has the worst news first. It pulls only the board that you are in; the others are as the last tick or
/// `sync` has left them.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  karr-foundation review\n  karr-foundation review shop#4")]
pub struct Args {
    /// ID in a board's directory, or BOARD#ID
    card: Option<CardAddress>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, Args { card, json }: Args) -> Result<()> {
    let machine = invocation.machine_for_any_clone()?;
    // A run has no business on the network, and a dry run changes no ref.
    let is_offline = machine.dry_run || serving::asker().is_some();
    let fetch = |wanted| if is_offline { Fetch::Nothing } else { wanted };
    let Some(card) = card else {
        let (mut waiting, on_their_way) = on_all_boards(&machine, fetch)?;
        review::sort_worst_first(&mut waiting);
        if json {
            outln!("{}", Value::from_iter(waiting.iter().map(Waiting::to_json)));
        } else {
            let columns =
                console::Term::stdout().size_checked().map_or(WIDEST_LINE, |(_, columns)| columns.into());
            out(review::list_text(&machine.config, (&waiting, &on_their_way), columns));
        }
        return Ok(());
    };
    let checkout = card.open(&machine.config)?;
    environment::keep_to_own_board(checkout.repo(), "karr-foundation review")?;
    let facts = review::facts(&machine, &checkout, fetch(Fetch::CardsAndCode))?;
    let (waiting, diff) = review::one(&machine.config, &checkout, &facts, card.id)?;
    if json {
        outln!("{}", Value::from_iter([waiting.to_json()]));
        return Ok(());
    }
    let text = review::one_text(&machine.config, &waiting, &diff);
    if display::is_watched() && serving::asker().is_none() {
        return page(&checkout, &text);
    }
    out(text);
    Ok(())
}

/// The cards in review, and a line for each that is on its way there.
type Found = (Vec<Waiting>, Vec<String>);

/// Looks at those of the config, and at the one that the person is in.
fn on_all_boards(machine: &Machine, fetch: impl Fn(Fetch) -> Fetch + Sync) -> Result<Found> {
    let config = &machine.config;
    let look = |checkout: &Checkout, wanted| -> Result<Found> {
        let facts = review::facts(machine, checkout, fetch(wanted))?;
        Ok((review::waiting(config, checkout, &facts)?, review::on_their_way(checkout, &facts)))
    };
    let here = if serving::asker().is_some() { None } else { address::here(config).unwrap_or_default() };
    let here_path = here.as_ref().map(|here| here.path.clone());
    let others = each_board(config, |candidate, checkout| match checkout {
        _ if Some(&candidate.path) == here_path.as_ref() => Found::default(),
        Ok(checkout) => {
            look(&checkout, Fetch::WhatIsMissing).inspect_err(|error| warn!("{error:#}")).unwrap_or_default()
        }
        Err(hold) => {
            warn!("{hold}");
            Found::default()
        }
    });
    // A config without boards is no mistake in a clone that is used only for reviewing, and such a clone may have yet
    // to pull its cards.
    let found = match here {
        Some(here) if here.is_board()? || (others.is_err() && here.has_remote()) => {
            [look(&here, Fetch::CardsAndCode)?].into_iter().chain(others.unwrap_or_default()).collect()
        }
        _ => others?,
    };
    let (waiting, on_their_way): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    Ok((waiting.into_iter().flatten().collect(), on_their_way.concat()))
}

/// Shows the text through the pager that git would use there.
fn page(checkout: &Checkout, text: &str) -> Result<()> {
    let pager = git::run(&checkout.path, ["var", "GIT_PAGER"])?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", pager.trim_end()]).stdin(Stdio::piped());
    // As git does it: keep the colours, and do not page what fits on the screen.
    command.envs(
        [("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| std::env::var_os(name).is_none()),
    );
    let mut pager = command.spawn().context("cannot start the pager; set GIT_PAGER")?;
    // The reader may leave before the end.
    let _ = pager.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes()));
    // The shell has said that there is no such program.
    if pager.wait()?.code() == Some(127) {
        out(text);
    }
    Ok(())
}
