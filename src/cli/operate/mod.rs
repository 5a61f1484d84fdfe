//! The commands for setting up and looking in. They are flattened into the top level.

mod completions;
mod digest;
mod doctor;
mod init;
mod logs;
mod man;
mod metrics;
mod status;
mod sync;
mod timer;

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;
use super::asking::Needs;
pub use status::print_status;

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    Timer(timer::Args),
    Status(status::Args),
    Digest(digest::Args),
    Logs(logs::Args),
    Sync(sync::Args),
    Metrics(metrics::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn needs(&self) -> Needs {
        match self {
            Command::Completions(_) | Command::Man(_) => Needs::Nothing,
            Command::Status(_) | Command::Digest(_) | Command::Metrics(_) => Needs::ToRead,
            Command::Logs(args) => args.needs(),
            Command::Sync(_) => Needs::ToWrite,
            Command::Init(_) | Command::Doctor(_) | Command::Timer(_) => Needs::Owner,
        }
    }
}

/// `program` gives the definition of the whole command line.
pub fn run(invocation: &Invocation, command: Command, program: fn() -> clap::Command) -> Result<ExitCode> {
    match command {
        Command::Init(args) => init::run(invocation, args)?,
        Command::Doctor(args) => return Ok(doctor::run(invocation, args)),
        Command::Timer(args) => timer::run(invocation, args)?,
        Command::Status(args) => status::run(invocation, args)?,
        Command::Digest(args) => digest::run(invocation, args)?,
        Command::Logs(args) => logs::run(invocation, args)?,
        Command::Sync(_) => sync::run(invocation)?,
        Command::Metrics(_) => metrics::run(invocation)?,
        Command::Completions(args) => completions::run(args, &program()),
        Command::Man(_) => man::run(&program())?,
    }
    Ok(ExitCode::SUCCESS)
}
