//! How a command names a card: `ID` in a board's directory, or `BOARD#ID` anywhere.

use std::str::FromStr;

use anyhow::{Context, Result};

use crate::base::text;
use crate::board::CardId;
use crate::cli::environment::{self, find_board};
use crate::config::{Candidate, Config, Reach, board_name};
use crate::run::Checkout;
use crate::tick;

#[derive(Clone)]
pub struct CardAddress {
    board: Option<String>,
    pub id: CardId,
}

impl FromStr for CardAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<CardAddress, String> {
        let (board, id) = text.rsplit_once('#').unwrap_or(("", text));
        let id =
            id.trim().parse().map_err(|_| "write a card as ID in its board's directory, or as BOARD#ID")?;
        Ok(CardAddress { board: Some(board.trim_end().to_owned()).filter(|board| !board.is_empty()), id })
    }
}

impl CardAddress {
    pub fn open(&self, config: &Config) -> Result<Checkout> {
        match &self.board {
            Some(board) => open_board(config, board),
            None => here(config)?.with_context(|| {
                format!("this directory is in no board; change to one, or write BOARD#{}", self.id)
            }),
        }
    }
}

/// Such as `shop#4`, for a message.
pub fn label(checkout: &Checkout, id: CardId) -> String {
    text::one_line(&format!("{}#{id}", checkout.name()))
}

/// The board of this name in the config, at this path, or around the current directory.
pub fn open_board(config: &Config, wanted: &str) -> Result<Checkout> {
    match tick::find_board(config, wanted) {
        Ok(found) => open_at(config, &found.path),
        Err(_)
            if config.candidates().0.iter().all(|known| board_name(&known.path) != wanted)
                && let Ok(Some(here)) = here(config)
                && here.name() == wanted =>
        {
            Ok(here)
        }
        Err(error) => Err(error),
    }
}

/// The board around the current directory. In a card's worktree that is the owner's.
pub fn here(config: &Config) -> Result<Option<Checkout>> {
    let Some(board) = find_board(None)? else { return Ok(None) };
    // A board may be a directory within its repository.
    let (root, dir) = (board.repo().root(), environment::path(".".as_ref()).canonicalize()?);
    let own = dir.ancestors().take_while(|dir| dir.starts_with(root)).find(|dir| dir.join(".karr").is_file());
    open_at(config, own.unwrap_or(root)).map(Some)
}

/// A person who names a board that the config does not cover vouches for it, as if it were listed there.
fn open_at(config: &Config, path: &std::path::Path) -> Result<Checkout> {
    let named = || Candidate { path: path.to_owned(), reach: Reach::Listed };
    Checkout::open(config, &config.covering(path).unwrap_or_else(named))
}
