//! `shell`: try a build as a board's agent would meet it.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Invocation;
use super::console::{self, errln, outln};
use super::environment::{find_board, variable};
use crate::base::text::one_line;
use crate::process::is_shell;
use crate::run::{Checkout, Interpreter, Machine, Trial};
use crate::tick;

/// Run a shell or a command as a board's agent would be run
///
/// It starts in a throwaway checkout of the base, with the agent's sandbox, home and variables, and exits as the
/// command did. `setup` is not run for you. It is for trying out a build.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  karr-foundation shell\n  karr-foundation shell shop -- sh -c 'npm ci && npm test'"
)]
pub struct Args {
    /// A board's name or path [default: the one that you are in]
    board: Option<String>,
    /// The command, with its arguments [default: your shell]
    #[arg(last = true, id = "COMMAND")]
    words: Vec<OsString>,
}

pub fn run(invocation: &Invocation, Args { board, words }: Args, interpret: Interpreter) -> Result<ExitCode> {
    let machine = invocation.machine()?;
    let checkout = find(&machine, board)?;
    let (trial, name) = (Trial::on(&machine, &checkout)?, one_line(&checkout.name()));
    let rights = if trial.is_confined() {
        "confined as its agent is. `sandbox: {read: [PATH], write: [PATH], env: [NAME]}` in .karr allows more"
    } else {
        "with all of your rights, as its agent is not confined"
    };
    if machine.dry_run {
        outln!("Would start in a throwaway checkout of {name}, {rights}.");
        return Ok(ExitCode::SUCCESS);
    }
    let own_shell = || vec![variable("SHELL").unwrap_or_else(|| "/bin/sh".to_owned()).into()];
    let is_interactive = match &words[..] {
        [] => true,
        [program] => is_shell(&program.to_string_lossy()),
        _ => false,
    };
    let words = if words.is_empty() { own_shell() } else { words };
    let tried = if is_interactive {
        errln!("You are in a throwaway checkout of {name}, {rights}.");
        // A shell shows no prompt unless its stderr is the terminal.
        trial.run(&words, None, interpret)?
    } else {
        trial.run(&words, Some(|bytes| console::err(bytes)), interpret)?
    };
    tried.hint.iter().for_each(|hint| errln!("karr-foundation: {hint}"));
    Ok(ExitCode::from(u8::try_from(tried.ending.exit_code()).unwrap_or(1)))
}

fn find(machine: &Machine, board: Option<String>) -> Result<Checkout> {
    let here = || {
        let board =
            find_board(None)?.context("this directory is in no board; change to one, or give its name")?;
        anyhow::Ok(board.repo().root().to_string_lossy().into_owned())
    };
    tick::find_board(&machine.config, &board.map_or_else(here, Ok)?)
}
