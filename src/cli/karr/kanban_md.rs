//! `karr materialize` and `karr import`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::json;

use super::context::Context;
use super::files::save;
use crate::base::files::{self, MEGABYTE};
use crate::board::kanban_md::{CONFIG_FILE, ConfigFile, file_name, parse_card};
use crate::board::{BoardConfig, Card, CardId, Snapshot};

/// Write the board as files for kanban-md or an editor: config.yml and tasks/*.md
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr materialize")]
pub struct MaterializeArgs {
    /// Also replace files that git tracks, and a config.yml that is not a board's
    #[arg(long)]
    force: bool,
}

/// Replace all cards by the files in tasks/, and take the settings in config.yml
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr import --yes")]
pub struct ImportArgs {
    /// Confirm that cards without a file are deleted
    #[arg(long)]
    yes: bool,
}

pub fn materialize(args: &MaterializeArgs, context: &Context) -> Result<()> {
    let (board, repo) = (context.read()?, context.board.repo());
    ensure!(!repo.raw().is_bare(), "a bare repository has no work tree to write files to");
    let (root, directory) = (repo.root(), tasks_directory(repo.root(), &board.config)?);
    let mut wanted = BTreeMap::from([(root.join(CONFIG_FILE), context.board.config_file(&board)?)]);
    for card in board.cards.values() {
        wanted.insert(directory.join(file_name(card)), card.to_text()?);
    }
    let next_id = context.board.next_id(&board)?;
    let mut outdated = card_files(&directory)?;
    outdated.retain(|path| !wanted.contains_key(path) && is_outdated(path, &board, next_id));
    if !args.force {
        let tracked = [repo.tracked_files(&directory)?, repo.tracked_files(Path::new(CONFIG_FILE))?].concat();
        let at_stake = tracked.iter().find(|path| wanted.contains_key(*path) || outdated.contains(path));
        let config = files::read(&root.join(CONFIG_FILE), MEGABYTE)?;
        let is_foreign =
            config.is_some_and(|text| !ConfigFile::parse(&text).is_ok_and(|file| file.describes_a_board()));
        let obstacle = at_stake.map(|path| format!("git tracks {}", path.display()));
        if let Some(obstacle) =
            obstacle.or_else(|| is_foreign.then(|| format!("{CONFIG_FILE} is not a board's config")))
        {
            bail!("{obstacle}, so nothing was written. To replace it, run:\nkarr materialize --force");
        }
    }
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
    for (path, text) in
        wanted.iter().filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
    {
        save(path, text)?;
    }
    outdated.iter().try_for_each(|path| files::remove(path))?;
    let count = board.cards.len();
    let json =
        json!({"materialized": count, "directory": directory.to_string_lossy(), "removed": outdated.len()});
    context.print(json, &format!("Materialized {count} task(s) to {}", directory.display()));
    Ok(())
}

/// Whether an earlier `materialize` wrote this file for a card that has since been renamed or deleted.
/// A file with an id that the board never gave out is somebody's draft.
fn is_outdated(path: &Path, board: &Snapshot, next_id: CardId) -> bool {
    read_card(path).is_ok_and(|card| {
        let is_named_for_id = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(&format!("{:03}-", card.id)));
        let is_unreadable_on_board =
            board.versions.contains_key(&card.id) && !board.cards.contains_key(&card.id);
        is_named_for_id && card.id < next_id && !is_unreadable_on_board
    })
}

pub fn import(args: &ImportArgs, context: &Context) -> Result<()> {
    ensure!(
        args.yes,
        "an import replaces all cards by the files, and deletes those without one. To confirm, run:\nkarr import --yes"
    );
    let root = context.board.repo().root();
    let settings =
        files::read(&root.join(CONFIG_FILE), MEGABYTE)?.map(|text| ConfigFile::parse(&text)).transpose();
    let settings =
        settings.with_context(|| format!("nothing was imported: {CONFIG_FILE}"))?.unwrap_or_default();
    let written = context.write_refs(|| {
        let config = settings
            .applied_to(&context.board.config()?)
            .with_context(|| format!("nothing was imported: {CONFIG_FILE}"))?;
        let cards = read_cards(&tasks_directory(root, &config)?)?;
        Ok((cards.len(), context.board.import(&cards, &settings)?))
    })?;
    let (count, deleted) = &written.value;
    let ids: Vec<String> = deleted.iter().map(|id| format!("#{id}")).collect();
    let losses = if ids.is_empty() { String::new() } else { format!(" and deleted {}", ids.join(", ")) };
    let (json, text) =
        (json!({"imported": count, "deleted": deleted}), format!("Imported {count} task(s){losses}"));
    context.conclude(written, json, &text)
}

/// All of them, or an error that names every file at fault.
fn read_cards(directory: &Path) -> Result<Vec<Card>> {
    let (mut cards, mut faults) = (BTreeMap::<CardId, (PathBuf, Card)>::new(), Vec::new());
    for path in card_files(directory)? {
        match read_card(&path) {
            Ok(card) => {
                let id = card.id;
                if let Some((other, _)) = cards.insert(id, (path.clone(), card)) {
                    faults.push(format!("{} and {} both have the id {id}", other.display(), path.display()));
                }
            }
            Err(error) => faults.push(format!("{error:#}")),
        }
    }
    ensure!(faults.is_empty(), "nothing was imported:\n{}", faults.join("\n"));
    ensure!(
        !cards.is_empty(),
        "nothing was imported: {} has no card files. To write them, run:\nkarr materialize",
        directory.display()
    );
    Ok(cards.into_values().map(|(_, card)| card).collect())
}

fn read_card(path: &Path) -> Result<Card> {
    let text = files::read(path, MEGABYTE)?.with_context(|| format!("{} leads nowhere", path.display()))?;
    parse_card(&text).with_context(|| path.display().to_string())
}

/// The Markdown files, without the hidden ones that editors and macOS leave beside them.
fn card_files(directory: &Path) -> Result<Vec<PathBuf>> {
    if !directory.exists() {
        return Ok(Vec::new());
    }
    let entries = directory.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.with_context(|| format!("cannot list {}", directory.display()))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_markdown = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) && !path.is_dir()
    };
    let mut paths: Vec<PathBuf> = visible.map(fs::DirEntry::path).filter(is_markdown).collect();
    paths.sort();
    Ok(paths)
}

/// `tasks_dir` comes from whoever can push to the board, so it may not lead out of the work tree.
fn tasks_directory(root: &Path, config: &BoardConfig) -> Result<PathBuf> {
    let mut directory = root.to_owned();
    for component in
        Path::new(&config.tasks_dir).components().filter(|component| *component != Component::CurDir)
    {
        directory.push(component);
        let is_plain = matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        ensure!(
            is_plain && !directory.is_symlink(),
            "tasks_dir {:?} is not a plain directory inside the work tree",
            config.tasks_dir
        );
    }
    Ok(directory)
}
