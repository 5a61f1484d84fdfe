//! The operate commands. They are flattened into the top level.

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_invocation: &Invocation, command: Command) -> Result<ExitCode> {
    match command {}
}

/// The overview, for `--status` and for a tick without any agent.
pub fn print_status(_machine: &crate::run::Machine, _json: bool, _verbose: bool) -> Result<()> {
    Ok(())
}
