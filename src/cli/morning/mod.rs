//! The commands with which a person settles finished cards, and the one with which a reviewer gives its verdict.

mod accept;
mod address;
mod answers;
mod review;
mod stop;
mod verdict;

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;
use super::asking::Needs;
use crate::run::Interpreter;

#[derive(clap::Subcommand)]
pub enum Command {
    Review(review::Args),
    Accept(accept::Args),
    Revise(answers::ReviseArgs),
    Reject(answers::RejectArgs),
    Stop(stop::Args),
    Verdict(verdict::Args),
}

impl Command {
    pub fn needs(&self) -> Needs {
        match self {
            Command::Review(_) => Needs::ToRead,
            Command::Verdict(_) => Needs::Reviewer,
            Command::Accept(_) | Command::Revise(_) | Command::Reject(_) | Command::Stop(_) => Needs::Owner,
        }
    }
}

pub fn run(invocation: &Invocation, command: Command, interpret: Interpreter) -> Result<ExitCode> {
    match command {
        Command::Review(args) => review::run(invocation, args)?,
        Command::Accept(args) => return accept::run(invocation, args, interpret),
        Command::Revise(args) => answers::revise(invocation, args)?,
        Command::Reject(args) => answers::reject(invocation, args)?,
        Command::Stop(args) => stop::run(invocation, args)?,
        Command::Verdict(args) => verdict::run(invocation, args)?,
    }
    Ok(ExitCode::SUCCESS)
}
