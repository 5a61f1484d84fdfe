//! `karr materialize`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::context::Context;
use super::files::save;
use super::kanban_md::{board_config_in, card_files, read_card, tasks_directory};
use crate::base::files;
use crate::board::kanban_md::{CONFIG_FILE, ConfigFile, Files, file_name, ignore};
use crate::board::{CardId, Snapshot};
use crate::cli::console::errln;

/// Write the board as files for kanban-md or an editor: config.yml and tasks/*.md
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr materialize")]
pub struct Args {
    /// Also replace edits that are not imported, files that git tracks, and a config.yml that is not a board's
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, repo) = (context.read()?, context.board.repo());
    ensure!(!repo.raw().is_bare(), "a bare repository has no work tree to write files to");
    let (root, directory) = (repo.root(), tasks_directory(repo.root(), &board.config)?);
    let next_id = context.board.next_id(&board)?;
    let config = ConfigFile::text_of(&board.config, next_id)?;
    let mut wanted = BTreeMap::from([(root.join(CONFIG_FILE), config.clone())]);
    let mut written = Files { config: Some(config), ..Files::default() };
    for card in board.cards.values() {
        let text = card.to_text()?;
        wanted.insert(directory.join(file_name(card)), text.clone());
        written.cards.insert(card.id, text);
    }
    let earlier = context.board.baseline()?.map(|baseline| baseline.files);
    let earlier = earlier.filter(|earlier| earlier.home == written.home);
    let mut outdated = card_files(&directory)?;
    outdated
        .retain(|path| !wanted.contains_key(path) && is_outdated(path, &board, next_id, earlier.as_ref()));
    let differing: BTreeMap<&PathBuf, &String> = wanted
        .iter()
        .filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
        .collect();
    let is_known =
        |path: &Path| is_in(&written, path) || earlier.as_ref().is_some_and(|earlier| is_in(earlier, path));
    let edited: Vec<&PathBuf> =
        differing.keys().copied().chain(&outdated).filter(|path| path.exists() && !is_known(path)).collect();
    if !args.force {
        let tracked = [repo.tracked_files(&directory)?, repo.tracked_files(Path::new(CONFIG_FILE))?].concat();
        let replace = "so nothing was written. To replace it, run:\nkarr materialize --force";
        if let Some(path) = tracked.iter().find(|path| wanted.contains_key(*path) || outdated.contains(path))
        {
            bail!("git tracks {}, {replace}", path.display());
        }
        if root.join(CONFIG_FILE).exists() && board_config_in(root).is_none() {
            bail!("{CONFIG_FILE} is not a board's config, {replace}");
        }
        // Without a baseline, a file that is merely old looks the same as one that was edited.
        if earlier.is_some()
            && let Some(path) = edited.first()
        {
            bail!(
                "{} has edits that the board lacks, so nothing was written. `karr materialize --force` drops them. \
                 To keep them, run:\nkarr import --yes",
                path.display()
            );
        }
    }
    if !edited.is_empty() {
        let copies = context.board.leave_copies(&edited).context("nothing was written")?;
        errln!("{} file(s) differed from the board. Copies are in {}", edited.len(), copies.display());
    }
    ignore::exclude(repo, directory.strip_prefix(root)?)?;
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
    differing.iter().try_for_each(|(path, text)| save(path, text))?;
    outdated.iter().try_for_each(|path| files::remove(path))?;
    context.board.set_baseline(written, Default::default())?;
    let count = board.cards.len();
    let json =
        json!({"materialized": count, "directory": directory.to_string_lossy(), "removed": outdated.len()});
    context.print(json, &format!("Materialized {count} task(s) to {}", directory.display()));
    Ok(())
}

/// Whether the file at `path` says nothing but what `files` say.
fn is_in(files: &Files, path: &Path) -> bool {
    if path.ends_with(CONFIG_FILE) {
        return path.parent().and_then(board_config_in) == files.config().ok();
    }
    read_card(path).is_ok_and(|(_, card)| files.card(card.id) == Some(card))
}

/// Whether this file stands for a card that has since been renamed or deleted, or that was imported from it.
/// A file with an id that the board never gave out is somebody's draft.
fn is_outdated(path: &Path, board: &Snapshot, next_id: CardId, earlier: Option<&Files>) -> bool {
    read_card(path).is_ok_and(|(_, card)| {
        let is_named_for_id = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&format!("{:03}-", card.id)));
        let is_known = earlier.is_some_and(|earlier| earlier.cards.contains_key(&card.id));
        let is_unreadable_on_board =
            board.versions.contains_key(&card.id) && !board.cards.contains_key(&card.id);
        (is_known || (is_named_for_id && card.id < next_id)) && !is_unreadable_on_board
    })
}
