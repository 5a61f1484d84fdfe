//! `karr import`

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::backup::leave_backup;
use super::context::Context;
use super::remote;
use crate::board::kanban_md::{CONFIG_FILE, Extent, Imported};
use crate::board::{Network, Transaction};
use crate::cli::environment;

/// Apply what has changed in config.yml and tasks/*.md since `karr materialize`
///
/// What others have done on the board meanwhile stays. A board that kanban-md keeps in kanban/ is found too.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr import --yes")]
pub struct Args {
    /// Confirm that a card whose file was removed is deleted
    #[arg(long)]
    yes: bool,
    /// Make the files the board's only cards, whatever has happened on the board since
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (extent, effect, flag) = if args.force {
        (Extent::Everything, "replaces all cards by the files, and deletes those without one", " --force")
    } else {
        (Extent::Changes, "applies the changes in the files, and deletes a card whose file was removed", "")
    };
    ensure!(args.yes, "an import {effect}. To confirm, run:\nkarr import --yes{flag}");
    let stays_here = would_publish_a_new_board(context)?;
    let network = if context.flags.local_only || stays_here { Network::Unused } else { Network::Required };
    let how = Transaction { network, ..Transaction::default() };
    let written = context.board.transact(how, || {
        let files = context.board.read_files(extent).context("nothing was imported")?;
        let back_up = || leave_backup(context);
        Ok((context.board.import(&files, extent, &environment::actor(None), back_up)?, files))
    })?;
    let (Imported { written: changed, deleted, has_changed_settings, moves, warnings }, files) =
        &written.value;
    context.board.set_baseline(files.clone(), moves.clone())?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let count = files.cards.len();
    let mut text = format!("Imported {count} task(s), of which {} changed the board", changed.len());
    if !deleted.is_empty() {
        let ids: Vec<String> = deleted.iter().map(|id| format!("#{id}")).collect();
        text += &format!(", and deleted {}", ids.join(", "));
    }
    if *has_changed_settings {
        text += &format!("\nApplied the settings in {CONFIG_FILE}");
    }
    if stays_here {
        text += &format!(
            "\nThe board is new, and is published by the next write.\n{}",
            remote::whereabouts(context.board.repo())?
        );
    }
    let json = json!({"imported": count, "deleted": deleted});
    context.conclude(written, json, &text)
}

/// Whether the import would create the board and push it to a remote that nobody has chosen, which may be public.
fn would_publish_a_new_board(context: &Context) -> Result<bool> {
    let (board, repo) = (&context.board, context.board.repo());
    if context.flags.local_only || board.exists()? || !repo.has_remote() || repo.sharing()?.is_some() {
        return Ok(false);
    }
    board.pull_patiently()?;
    Ok(!board.exists()?)
}
