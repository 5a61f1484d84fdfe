//! Which files have to be written and removed so that the work tree shows the board, and whether that is safe.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::card_file::file_name;
use super::directory::{board_config_in, card_files, read_card, tasks_directory};
use super::{CONFIG_FILE, ConfigFile, Files};
use crate::board::{Board, CardId, Snapshot};

#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    /// No file that git tracks, no edit that the board lacks, and no `config.yml` of another program.
    OnlyOurs,
    Anything,
}

pub struct Export {
    /// Where the cards' files go.
    pub directory: PathBuf,
    /// The files to write, each with its text.
    pub differing: BTreeMap<PathBuf, String>,
    /// The files to remove.
    pub outdated: Vec<PathBuf>,
    /// The files of either kind that hold something which the board lacks.
    pub edited: Vec<PathBuf>,
    /// What the files will hold afterwards.
    pub baseline: Files,
}

impl Board {
    /// Changes nothing.
    pub fn plan_export(&self, board: &Snapshot, overwrite: Overwrite) -> Result<Export> {
        let repo = self.repo();
        ensure!(!repo.raw().is_bare(), "a bare repository has no work tree to write files to");
        let (root, directory) = (repo.root(), tasks_directory(repo.root(), &board.config)?);
        let next_id = self.next_id(board)?;
        let config = ConfigFile::text_of(&board.config, next_id)?;
        let mut wanted = BTreeMap::from([(root.join(CONFIG_FILE), config.clone())]);
        let mut written = Files { config: Some(config), ..Files::default() };
        for card in board.cards.values() {
            let text = card.to_text()?;
            wanted.insert(directory.join(file_name(card)), text.clone());
            written.cards.insert(card.id, text);
        }
        let earlier = self.baseline()?.map(|baseline| baseline.files);
        let earlier = earlier.filter(|earlier| earlier.home == written.home);
        let mut outdated = card_files(&directory)?;
        outdated
            .retain(|path| !wanted.contains_key(path) && is_outdated(path, board, next_id, earlier.as_ref()));
        let differing: BTreeMap<PathBuf, String> = wanted
            .iter()
            .filter(|(path, text)| !fs::read(path).is_ok_and(|old| old == text.as_bytes()))
            .map(|(path, text)| (path.clone(), text.clone()))
            .collect();
        let is_known = |path: &Path| {
            is_in(&written, path) || earlier.as_ref().is_some_and(|earlier| is_in(earlier, path))
        };
        let edited: Vec<PathBuf> = differing
            .keys()
            .chain(&outdated)
            .filter(|path| path.exists() && !is_known(path))
            .cloned()
            .collect();
        if overwrite == Overwrite::OnlyOurs {
            self.spare_the_projects_files(&directory, |path| {
                wanted.contains_key(path) || outdated.contains(path)
            })?;
            // Without a baseline, a file that is merely old looks the same as one that was edited.
            if earlier.is_some()
                && let Some(path) = edited.first()
            {
                bail!(
                    "{} has edits that the board lacks, so nothing was written. `karr materialize --force` drops \
                     them. To keep them, run:\nkarr import --yes",
                    path.display()
                );
            }
        }
        Ok(Export { directory, differing, outdated, edited, baseline: written })
    }

    /// Fails if the export would touch a file that git tracks, or another program's `config.yml`.
    fn spare_the_projects_files(
        &self,
        directory: &Path,
        is_touched: impl Fn(&PathBuf) -> bool,
    ) -> Result<()> {
        let (repo, root) = (self.repo(), self.repo().root());
        let tracked = [repo.tracked_files(directory)?, repo.tracked_files(Path::new(CONFIG_FILE))?].concat();
        let replace = "so nothing was written. To replace it, run:\nkarr materialize --force";
        if let Some(path) = tracked.into_iter().find(is_touched) {
            bail!("git tracks {}, {replace}", path.display());
        }
        if root.join(CONFIG_FILE).exists() && board_config_in(root).is_none() {
            bail!("{CONFIG_FILE} is not a board's config, {replace}");
        }
        Ok(())
    }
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
        (is_known || (is_named_for_id && card.id < next_id)) && !board.is_unreadable(card.id)
    })
}
