//! What the files held when they last agreed with the board, after a `materialize` or an `import`. Without it
//! an edit of a file could not be told from somebody else's edit of the board.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::ConfigFile;
use super::card_file::parse_card;
use crate::base::files;
use crate::board::store::Moves;
use crate::board::{Board, Card, CardId};

const VERSION: u32 = 1;

/// The texts of a board's files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Files {
    /// Where `config.yml` is, from the root of the work tree.
    pub home: PathBuf,
    pub config: Option<String>,
    /// By the id in each file.
    pub cards: BTreeMap<CardId, String>,
}

impl Files {
    pub fn config(&self) -> Result<ConfigFile> {
        self.config.as_deref().map_or_else(|| Ok(ConfigFile::default()), ConfigFile::parse)
    }

    pub fn card(&self, id: CardId) -> Option<Card> {
        parse_card(self.cards.get(&id)?).ok()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    board_id: Option<String>,
    pub files: Files,
    /// The files whose id was taken, each with the id that its card has on the board.
    pub(super) moves: Moves,
}

impl Board {
    /// `None` if there is none for this board. An import then changes less, and deletes nothing.
    pub fn baseline(&self) -> Result<Option<Baseline>> {
        let stored = fs::read(self.baseline_path()).unwrap_or_default();
        let Ok(baseline) = serde_json::from_slice::<Baseline>(&stored) else { return Ok(None) };
        let is_this_board = baseline.board_id.is_none() || baseline.board_id == self.id();
        Ok((baseline.version == VERSION && is_this_board && self.exists()?).then_some(baseline))
    }

    pub fn set_baseline(&self, files: Files, moves: Moves) -> Result<()> {
        let (path, baseline) =
            (self.baseline_path(), Baseline { version: VERSION, board_id: self.id(), files, moves });
        path.parent().map(files::make_dir).transpose()?;
        files::replace(&path, serde_json::to_vec(&baseline)?)
    }

    /// Each linked worktree has files of its own, and so a baseline of its own.
    fn baseline_path(&self) -> PathBuf {
        self.repo.raw().path().join("karr-foundation/files.json")
    }
}
