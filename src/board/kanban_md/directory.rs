//! Finding and reading a board's files in the work tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{CONFIG_FILE, ConfigFile, Extent, Files, parse_card};
use crate::base::files::{self, MEGABYTE};
use crate::board::{Board, BoardConfig, Card, CardId};

/// Where kanban-md itself keeps a board.
const KANBAN_MD_HOME: &str = "kanban";

impl Board {
    /// The files for an import.
    pub fn read_files(&self, extent: Extent) -> Result<Files> {
        let root = self.repo().root();
        let is_kanban_md =
            board_config_in(root).is_none() && root.join(KANBAN_MD_HOME).join(CONFIG_FILE).is_file();
        let home = PathBuf::from(if is_kanban_md { KANBAN_MD_HOME } else { "" });
        let config_path = home.join(CONFIG_FILE);
        let mut files =
            Files { config: files::read(&root.join(&config_path), MEGABYTE)?, home, ..Files::default() };
        let config = files.config().and_then(|file| file.applied_to(&self.config()?));
        let directory = tasks_directory(
            &root.join(&files.home),
            &config.with_context(|| config_path.display().to_string())?,
        )?;
        files.cards = read_cards(&directory)?;
        // Files that have all gone are an accident, unless there never were any.
        if files.cards.is_empty() {
            let had_none = extent == Extent::Changes
                && self.baseline()?.is_some_and(|baseline| baseline.files.cards.is_empty());
            ensure!(
                had_none,
                "{} has no card files. To write them, run:\nkarr materialize",
                directory.display()
            );
        }
        Ok(files)
    }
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

/// The file's text, and the card in it.
pub fn read_card(path: &Path) -> Result<(String, Card)> {
    let text = files::read(path, MEGABYTE)?.with_context(|| format!("{} leads nowhere", path.display()))?;
    let card = parse_card(&text).with_context(|| path.display().to_string())?;
    Ok((text, card))
}

/// The settings in this directory's `config.yml`, if that is a board's.
pub fn board_config_in(directory: &Path) -> Option<ConfigFile> {
    let text = files::read(&directory.join(CONFIG_FILE), MEGABYTE).ok()??;
    ConfigFile::parse(&text).ok().filter(ConfigFile::describes_a_board)
}

/// The Markdown files, without the hidden ones that editors and macOS leave beside them.
pub fn card_files(directory: &Path) -> Result<Vec<PathBuf>> {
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
pub fn tasks_directory(root: &Path, config: &BoardConfig) -> Result<PathBuf> {
    let mut directory = root.to_owned();
    for component in
        Path::new(&config.tasks_dir).components().filter(|component| *component != Component::CurDir)
    {
        directory.push(component);
        let is_plain = matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        ensure!(
            is_plain && !directory.is_symlink() && !config.tasks_dir.contains(char::is_control),
            "tasks_dir {:?} is not a plain directory inside the work tree",
            config.tasks_dir
        );
    }
    Ok(directory)
}
