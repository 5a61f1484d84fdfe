//! `status`, which is also `--status` and what a tick without any agent prints.

use anyhow::Result;

use crate::cli::Invocation;
use crate::cli::console::{outline, outln};
use crate::operate::{Overview, status};
use crate::run::Machine;

/// Show every board, what it would do next and why, the agents and the open questions
///
/// It reads this machine's refs, and pulls and writes nothing; `sync` fetches first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation status --json | jq '.boards[] | {name, next}'")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    print_status(&invocation.machine()?, args.json, invocation.verbose)
}

pub fn print_status(machine: &Machine, json: bool, verbose: bool) -> Result<()> {
    let overview = Overview::take(machine)?;
    if json {
        outln!("{}", status::json(&overview));
    } else {
        outline(&status::text(&overview, verbose));
    }
    Ok(())
}
