//! Puts a guard on each board that a run opens, through which all its writes to cards pass.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::Asker;
use super::own_board::OwnBoard;
use crate::board::{Action, Board, BoardConfig, Card, Guard};
use crate::config::BoardSettings;
use crate::git::Repo;

impl Asker {
    /// The board of `repo`, with each write to a card held to this command's rights.
    pub fn board(self: &Arc<Self>, repo: Repo, settings_of: fn(&Path) -> BoardSettings) -> Board {
        let guard: Arc<dyn Guard> = if self.is_own(&repo) {
            Arc::new(OwnBoard(self.clone()))
        } else {
            let (git_dir, settings) = (repo.common_dir().to_owned(), settings_of(repo.root()));
            Arc::new(OtherBoard { asker: self.clone(), git_dir, settings })
        };
        Board::new(repo).guarded_by(guard)
    }
}

/// The guard of a board that is not the run's own.
struct OtherBoard {
    asker: Arc<Asker>,
    git_dir: PathBuf,
    settings: BoardSettings,
}

impl Guard for OtherBoard {
    fn review(
        &self,
        action: Action,
        found: Option<&Card>,
        card: &mut Card,
        config: &BoardConfig,
    ) -> Result<()> {
        self.asker.apply_rules(&self.git_dir, &self.settings, action, found, card, config)
    }

    fn written(&self, action: Action, card: &Card, _: &BoardConfig) {
        if action == Action::Create {
            self.asker.acts().created.insert((self.git_dir.clone(), card.id));
        }
    }
}
