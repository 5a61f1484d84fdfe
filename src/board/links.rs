//! Links between boards: the tag `needs:BOARD#ID` on a waiting card, and `escalated-from:BOARD#ID` on
//! the card that it waits for. The far board is read where it lies and never fetched.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};

use super::{Board, Card, CardId};
use crate::config::Config;
use crate::git::Repo;

pub const NEEDS: &str = "needs:";
pub const ESCALATED_FROM: &str = "escalated-from:";

/// A card on the board in the directory of this name.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub board: String,
    pub card: CardId,
}

impl FromStr for Link {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Link> {
        let link = text.split_once('#').and_then(|(board, card)| {
            let is_name = board.starts_with(|c: char| c != '.' && c != '-')
                && board.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
            let digits = card.strip_prefix(['k', 'K']).unwrap_or(card);
            if !is_name || digits.starts_with('+') {
                return None;
            }
            Some(Link { board: board.to_owned(), card: digits.parse().ok()? })
        });
        link.context("write a link as BOARD#ID, where BOARD is the name of the repository's directory")
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}#{}", self.board, self.card)
    }
}

impl Link {
    /// The link in a tag of this kind. A malformed one is none.
    fn in_tag(tag: &str, kind: &str) -> Option<Link> {
        tag.strip_prefix(kind)?.parse().ok()
    }

    pub(super) fn to_tag(&self, kind: &str) -> String {
        format!("{kind}{self}")
    }
}

impl Card {
    /// The card's links of one kind: [`NEEDS`] or [`ESCALATED_FROM`].
    pub fn links(&self, kind: &str) -> Vec<Link> {
        self.tags.iter().filter_map(|tag| Link::in_tag(tag, kind)).collect()
    }

    /// Stops it waiting for these cards. False if it waited for none of them.
    pub(super) fn drop_needs(&mut self, links: &[Link]) -> bool {
        let is_dropped =
            |tag: &mut String| Link::in_tag(tag, NEEDS).is_some_and(|link| links.contains(&link));
        self.tags.extract_if(.., is_dropped).count() > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkState {
    /// The far card is terminal on its own board.
    Settled,
    Open,
    Missing,
    UnknownBoard,
    NoBoard,
}

impl LinkState {
    pub fn name(self) -> &'static str {
        match self {
            LinkState::Settled => "settled",
            LinkState::Open => "open",
            LinkState::Missing => "missing",
            LinkState::UnknownBoard => "unknown-board",
            LinkState::NoBoard => "no-board",
        }
    }
}

/// What was found at the far end of a link.
pub struct Finding {
    pub state: LinkState,
    /// The state in words.
    pub detail: String,
    pub card: Option<Card>,
}

/// The directories in which a board's name is looked up.
#[derive(Default)]
pub struct Directory {
    /// Given by name; these win.
    pub named: Vec<(String, PathBuf)>,
    /// Known by the last part of their path.
    pub known: Vec<PathBuf>,
}

impl Directory {
    /// The directories that a config's `dirs` and `scan` cover.
    pub fn of(config: &Config) -> Directory {
        let known = config.candidates().0.into_iter().map(|candidate| candidate.path).collect();
        Directory { named: Vec::new(), known }
    }

    pub fn follow(&self, link: &Link) -> Finding {
        let name = &link.board;
        let nothing = |state, detail| Finding { state, detail, card: None };
        let paths: BTreeSet<PathBuf> = match self.named.iter().rfind(|(given, _)| given == name) {
            Some((_, path)) => [path.clone()].into(),
            None => self
                .known
                .iter()
                .filter(|path| path.ends_with(name))
                .filter_map(|path| path.canonicalize().ok())
                .collect(),
        };
        match Vec::from_iter(paths).as_slice() {
            [path] if path.is_dir() => read(path, link.card)
                .unwrap_or_else(|error| nothing(LinkState::NoBoard, format!("{error:#}"))),
            [] | [_] => nothing(
                LinkState::UnknownBoard,
                format!("no directory named {name} is known; pass --board {name}=PATH"),
            ),
            _ => nothing(
                LinkState::UnknownBoard,
                format!("several directories are named {name}; pass --board {name}=PATH"),
            ),
        }
    }
}

fn read(path: &Path, id: CardId) -> Result<Finding> {
    let no_board = || format!("{} has no board", path.display());
    let board = Board::new(Repo::open(path)?.with_context(no_board)?);
    anyhow::ensure!(board.exists()?, no_board());
    let config = board.config()?;
    let (state, detail, card) = match board.card(id) {
        Ok(Some(card)) if config.is_terminal(&card.status) => {
            (LinkState::Settled, card.status.clone(), Some(card))
        }
        Ok(Some(card)) => (LinkState::Open, card.status.clone(), Some(card)),
        Ok(None) => (LinkState::Missing, format!("{} has no card {id}", path.display()), None),
        Err(error) => (LinkState::Missing, format!("{error:#}"), None),
    };
    Ok(Finding { state, detail, card })
}
