//! The hub commands. They are flattened into the top level.

mod answer;
mod ask;
mod chain;
mod plan;
mod questions;

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;
use super::asking::Needs;

#[derive(clap::Subcommand)]
pub enum Command {
    Plan(plan::Args),
    Chain(chain::Args),
    Ask(ask::Args),
    Answer(answer::Args),
    Questions(questions::Args),
}

impl Command {
    pub fn needs(&self, invocation: &Invocation) -> Needs {
        match self {
            Command::Questions(_) => Needs::ToRead,
            Command::Chain(_) if invocation.dry_run => Needs::ToRead,
            Command::Chain(args) => args.needs(),
            Command::Ask(_) => Needs::ToWrite,
            Command::Plan(_) | Command::Answer(_) => Needs::Coordinator,
        }
    }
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
