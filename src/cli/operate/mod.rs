//! The commands for setting up and looking in. They are flattened into the top level.

mod status;

use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;
use super::console::out;
pub use status::print_status;

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Args),
}

pub fn run(invocation: &Invocation, command: Command) -> Result<ExitCode> {
    match command {
        Command::Status(args) => status::run(invocation, args)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints text whose unindented lines are headings, which a terminal shows in bold.
fn print_outline(text: &str) {
    let styled = |line: &str| {
        let is_heading = line.starts_with(|first: char| first != ' ');
        if is_heading { format!("{}\n", console::style(line).bold()) } else { format!("{line}\n") }
    };
    out(text.lines().map(styled).collect::<String>());
}
