//! `karr backup`, `karr restore` and `karr destroy`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde_json::Value;

use super::context::Context;
use super::files::save_as_named;
use crate::base::files;
use crate::board::Backup;
use crate::cli::console::{self, errln};

/// Print the whole board as one YAML document
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr backup --output board.yml")]
pub struct BackupArgs {
    /// Write it to this file instead
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Make the board equal to a backup, here and on the remote
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr restore --yes --input board.yml")]
pub struct RestoreArgs {
    /// Confirm that whatever the backup lacks is deleted
    #[arg(long)]
    yes: bool,
    /// Read this file instead of standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
}

/// Delete the board, here and on the remote
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr destroy --yes")]
pub struct DestroyArgs {
    /// Confirm it
    #[arg(long)]
    yes: bool,
}

pub fn backup(args: &BackupArgs, context: &Context) -> Result<()> {
    context.pull()?;
    let (backup, omitted) = context.board.backup()?;
    match &args.output {
        Some(path) => {
            save_as_named(path, &backup.to_text()?)?;
            if !context.flags.quiet {
                errln!("Wrote {} refs to {}", backup.ref_count(), path.display());
            }
        }
        None => console::out(backup.to_text()?),
    }
    ensure!(omitted.is_empty(), "the backup is incomplete:\n{}", omitted.join("\n"));
    Ok(())
}

pub fn restore(args: &RestoreArgs, context: &Context) -> Result<()> {
    ensure!(
        args.yes,
        "a restore replaces the whole board, also on the remote. To confirm, run:\nkarr restore --yes --input FILE"
    );
    let (source, text) = match &args.input {
        Some(path) => {
            let text = files::read(path, Backup::LIMIT)?
                .with_context(|| format!("there is no file {}", path.display()))?;
            (path.display().to_string(), text)
        }
        None => {
            ensure!(
                !io::stdin().is_terminal(),
                "name the backup, or pipe it in:\nkarr restore --yes --input FILE"
            );
            (
                "standard input".to_owned(),
                files::read_from(io::stdin(), Backup::LIMIT).context("cannot read standard input")?,
            )
        }
    };
    let failure = || format!("cannot restore from {source}");
    let backup = Backup::parse(&text).with_context(failure)?;
    let written = context.write_refs(|| context.board.restore(&backup).with_context(failure))?;
    context.conclude(written, Value::Null, &format!("Restored {} refs from {source}", backup.ref_count()))
}

pub fn destroy(args: &DestroyArgs, context: &Context) -> Result<()> {
    ensure!(
        args.yes,
        "this deletes the board, also on the remote; `karr backup` saves it first. To confirm, run:\nkarr destroy --yes"
    );
    let written = context.write_refs(|| {
        if context.board.is_empty()? { Err(context.no_board()) } else { context.board.destroy() }
    })?;
    let text = format!("Destroyed the board: {} refs deleted", written.value);
    context.conclude(written, Value::Null, &text)
}
