//! The hidden command that restricts itself, and then becomes a confined command.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use clap::Parser;

use super::console::{self, errln};
use crate::sandbox::{Kernel, Rules};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    rules: Rules,
    program: OsString,
    arguments: Vec<OsString>,
}

/// `args` start with the subcommand's name. It returns only if the command was not started, with a shell's code for
/// that.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let Args { rules, program, arguments } = match Args::try_parse_from(args) {
        Ok(args) => args,
        Err(refusal) => return console::refuse_arguments(&refusal),
    };
    if let Err(error) = Kernel::find().and_then(|kernel| kernel.restrict(&rules)) {
        errln!("karr-foundation: cannot enter the sandbox: {error:#}");
        return ExitCode::from(126);
    }
    let error = Command::new(&program).args(arguments).exec();
    errln!("karr-foundation: cannot start {} in the sandbox: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}
