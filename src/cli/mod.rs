//! The command line: flags in, text and exit codes out. Only this layer prints or reads the user's
//! environment.

mod classify;
pub(crate) mod console;
mod events;
mod hub;
mod karr;
mod operate;
mod triage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use console::{Usage, errln};

#[derive(Parser)]
#[command(name = "karr-foundation", version, infer_long_args = true, args_override_self = true)]
struct Cli {
    #[command(flatten)]
    invocation: Invocation,
    #[command(subcommand)]
    command: Option<Command>,
}

/// The flags that every command takes.
#[derive(clap::Args)]
pub struct Invocation {
    #[arg(long, global = true, env = "KARR_FOUNDATION_CONFIG")]
    pub config: Option<PathBuf>,
    #[arg(long, global = true)]
    pub verbose: bool,
    #[arg(long, global = true, alias = "dry_run")]
    pub dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Hub(hub::Command),
    #[command(flatten)]
    Triage(triage::Command),
    Classify(classify::Args),
}

pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    let code = if args.first().is_some_and(|name| Path::new(name).ends_with("karr")) {
        karr::main(args[1..].to_vec())
    } else if args.get(1).is_some_and(|word| word == "karr") {
        karr::main(args[2..].to_vec())
    } else {
        run(Cli::parse_from(args)).unwrap_or_else(|error| {
            errln!("karr-foundation: {error:#}");
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        })
    };
    if console::output_lost() { ExitCode::FAILURE } else { code }
}

fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => Ok(ExitCode::FAILURE),
        Some(Command::Operate(command)) => operate::run(&cli.invocation, command),
        Some(Command::Hub(command)) => hub::run(&cli.invocation, command),
        Some(Command::Triage(command)) => triage::run(&cli.invocation, command),
        Some(Command::Classify(args)) => classify::run(args),
    }
}
