//! The operate commands. They are flattened into the top level.

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_invocation: &Invocation, command: Command) -> Result<ExitCode> {
    match command {}
}
