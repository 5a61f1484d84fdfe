//! `karr import`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::backup::leave_backup;
use super::context::Context;
use super::kanban_md::{board_config_in, card_files, read_card, tasks_directory};
use super::remote;
use crate::base::files::{self, MEGABYTE};
use crate::board::kanban_md::{CONFIG_FILE, Extent, Files, Imported};
use crate::board::{Board, CardId, Network, Transaction};
use crate::cli::environment;

/// Where kanban-md itself keeps a board.
const KANBAN_MD_HOME: &str = "kanban";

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
        let files = read_files(&context.board, extent).context("nothing was imported")?;
        if extent == Extent::Everything {
            leave_backup(context)?;
        }
        Ok((context.board.import(&files, extent, &environment::actor(None))?, files))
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

fn read_files(board: &Board, extent: Extent) -> Result<Files> {
    let root = board.repo().root();
    let is_kanban_md =
        board_config_in(root).is_none() && root.join(KANBAN_MD_HOME).join(CONFIG_FILE).is_file();
    let home = PathBuf::from(if is_kanban_md { KANBAN_MD_HOME } else { "" });
    let config_path = home.join(CONFIG_FILE);
    let mut files =
        Files { config: files::read(&root.join(&config_path), MEGABYTE)?, home, ..Files::default() };
    let config = files.config().and_then(|file| file.applied_to(&board.config()?));
    let directory = tasks_directory(
        &root.join(&files.home),
        &config.with_context(|| config_path.display().to_string())?,
    )?;
    files.cards = read_cards(&directory)?;
    // Files that have all gone are an accident, unless there never were any.
    if files.cards.is_empty() {
        let had_none = extent == Extent::Changes
            && board.baseline()?.is_some_and(|baseline| baseline.files.cards.is_empty());
        ensure!(had_none, "{} has no card files. To write them, run:\nkarr materialize", directory.display());
    }
    Ok(files)
}

/// The text of each card, or an error that names every file at fault.
fn read_cards(directory: &Path) -> Result<BTreeMap<CardId, String>> {
    let (mut cards, mut faults) = (BTreeMap::<CardId, (PathBuf, String)>::new(), Vec::new());
    for path in card_files(directory)? {
        match read_card(&path) {
            Ok((text, card)) => {
                let id = card.id;
                if let Some((other, _)) = cards.insert(id, (path.clone(), text)) {
                    faults.push(format!("{} and {} both have the id {id}", other.display(), path.display()));
                }
            }
            Err(error) => faults.push(format!("{error:#}")),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(cards.into_iter().map(|(id, (_, text))| (id, text)).collect())
}
