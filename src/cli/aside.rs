//! The hidden command that watches a notifier or a `peers_command` for the process that started it.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use tracing::Level;

use super::console::{errln, outln};
use super::events;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    program: OsString,
    arguments: Vec<OsString>,
}

pub fn run(Args { program, arguments }: Args) -> Result<ExitCode> {
    events::listen(|level, message| {
        if level <= Level::WARN {
            errln!("{message}");
        }
    });
    outln!("{}", process::serve_aside(program, arguments)?);
    Ok(ExitCode::SUCCESS)
}
