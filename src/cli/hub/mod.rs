//! The hub commands. They are flattened into the top level.

mod answer;
mod ask;
mod chain;
mod plan;
mod questions;

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;

#[derive(clap::Subcommand)]
pub enum Command {
    Plan(plan::Args),
    Chain(chain::Args),
    Ask(ask::Args),
    Answer(answer::Args),
    Questions(questions::Args),
}

pub fn run(invocation: &Invocation, command: Command) -> Result<ExitCode> {
    match command {
        Command::Chain(args) => return chain::run(invocation, args),
        Command::Plan(args) => plan::run(invocation, args)?,
        Command::Ask(args) => ask::run(invocation, args)?,
        Command::Answer(args) => answer::run(invocation, args)?,
        Command::Questions(args) => questions::run(invocation, args)?,
    }
    Ok(ExitCode::SUCCESS)
}
