//! `verdict`: a reviewer's last word on the card that it was given.

use anyhow::{Context, Result};

use super::answers::feedback;
use crate::cli::Invocation;
use crate::cli::asking::serving;
use crate::cli::console::outln;
use crate::run::Opinion;

/// For a reviewer: pass the card, or send it back
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation verdict revise -m 'The empty order has no test'")]
pub struct Args {
    verdict: Verdict,
    /// Why, or what must change
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, value_parser = feedback)]
    #[arg(required_if_eq("verdict", "revise"))]
    message: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Verdict {
    Pass,
    Revise,
}

pub fn run(invocation: &Invocation, Args { verdict, message }: Args) -> Result<()> {
    let asker =
        serving::asker().context("only a reviewer's run gives a verdict; use `accept` or `revise`")?;
    if invocation.dry_run {
        outln!("Would record the verdict.");
        return Ok(());
    }
    asker.give_opinion(match verdict {
        Verdict::Pass => Opinion::Pass(message.unwrap_or_default()),
        Verdict::Revise => Opinion::Revise(message.unwrap_or_default()),
    });
    outln!("The verdict is recorded. Stop here.");
    Ok(())
}
