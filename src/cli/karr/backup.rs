//! `karr backup`, `karr restore` and `karr destroy`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};

use super::context::{Context, published, whereabouts};
use crate::base::text::quote_path;
use crate::board::{Backup, Transacted};
use crate::cli::console::{self, errln};
use crate::cli::user_files::{read_input, save_as_named};
use crate::workspace;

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

/// Delete the board, here and on the remote, leaving a backup in the git directory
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
    ensure!(
        args.input.is_some() || !io::stdin().is_terminal(),
        "name the backup, or pipe it in:\nkarr restore --yes --input FILE"
    );
    let (source, text) = read_input(args.input.as_deref(), Backup::LIMIT)?;
    let failure = || format!("cannot restore from {source}");
    let backup = Backup::parse(&text).with_context(failure)?;
    let written = context.write_refs(|| {
        leave_backup(context)?;
        context.board.restore(&backup).with_context(failure)
    })?;
    confirm(written, &format!("Restored refs/karr/* ({} refs) from {source}", backup.ref_count()))
}

pub fn destroy(args: &DestroyArgs, context: &Context) -> Result<()> {
    ensure!(args.yes, "this deletes the board, also on the remote. To confirm, run:\nkarr destroy --yes");
    let written = context.write_refs(|| {
        if context.board.is_empty()? {
            return Err(context.no_board());
        }
        leave_backup(context)?;
        context.board.destroy()
    })?;
    let text = format!("Deleted refs/karr/* ({} refs)", written.value);
    let is_off_the_remote = !context.flags.local_only && written.push_failure.is_none();
    let (outcome, repo) = (confirm(written, &text), context.board.repo());
    let Some(remote) = repo.remote()? else { return outcome };
    let command = workspace::unshare_command(&remote);
    let stays = format!(
        "code that the cards have on the remote stays there (`{command}` deletes it, and keeps no copy)"
    );
    if !is_off_the_remote {
        errln!("Note: any {stays}");
        return outcome;
    }
    let count = workspace::unshare_all(repo, &remote).with_context(|| format!("the {stays}"))?;
    if count > 0 {
        errln!(
            "Took the code of {count} card(s) off the remote. This clone keeps it under refs/karr-local/kept/"
        );
    }
    outcome
}

/// What a command does first that replaces the board, or deletes cards that it was not given by their ids.
pub fn leave_backup(context: &Context) -> Result<()> {
    let saved =
        context.board.leave_backup().context("the board cannot be saved first, so nothing was changed")?;
    if let Some(path) = saved {
        errln!(
            "The board as it was is saved. To get it back: karr restore --yes --input {}",
            quote_path(&path)
        );
    }
    Ok(())
}

/// App::karr confirms these commands on stderr.
fn confirm<T>(written: Transacted<T>, text: &str) -> Result<()> {
    errln!("{text}{}", whereabouts(&written));
    published(written)
}
