//! Reading a board. Each read touches only the refs that it needs.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use md5::{Digest, Md5};

use super::legacy::Encoding;
use super::names::{BOARD, BOARD_ID, CONFIG, ENCODING, Kind, NEXT_ID, card_ref};
use super::{BoardConfig, Card, CardId, Guard, parse_time};
use crate::git::{Oid, RefUpdate, Refs, Repo};

pub struct Board {
    pub(super) repo: Repo,
    /// What the running transaction has written, in case it must be taken back.
    pub(super) writes: RefCell<Option<Vec<Write>>>,
    /// The cards that a pull by this process has given new ids.
    pub(super) renumbered: RefCell<Moves>,
    pub(super) guard: Option<Arc<dyn Guard>>,
}

/// One write of a transaction.
pub(super) struct Write {
    pub update: RefUpdate,
    /// The line, if the write added one to an activity segment.
    pub logged: Option<String>,
}

/// Old ids, each with the new id of its card.
pub type Moves = BTreeMap<CardId, CardId>;

#[derive(Debug, thiserror::Error)]
#[error("Task {0} not found\nkarr list --compact")]
pub struct NotFound(pub CardId);

/// The whole board at one moment.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub config: BoardConfig,
    pub cards: BTreeMap<CardId, Card>,
    /// The commit of every card, the unreadable ones included.
    pub versions: BTreeMap<CardId, Oid>,
    /// One sentence for each card that could not be read.
    pub unreadable: Vec<String>,
    pub fingerprint: String,
}

impl Snapshot {
    /// Whether the board has this card, but its text cannot be read.
    pub(super) fn is_unreadable(&self, id: CardId) -> bool {
        self.versions.contains_key(&id) && !self.cards.contains_key(&id)
    }
}

impl Board {
    pub fn new(repo: Repo) -> Board {
        Board { repo, writes: RefCell::default(), renumbered: RefCell::default(), guard: None }
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// A board exists exactly when its config ref does.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.repo.target(CONFIG)?.is_some())
    }

    /// Whether there is no board ref at all, not even of a board that lacks its config.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.exists()? && self.repo.list(BOARD.prefix)?.is_empty())
    }

    /// The defaults, if there is no config ref.
    pub fn config(&self) -> Result<BoardConfig> {
        self.config_at(self.repo.target(CONFIG)?, self.encoding()?)
    }

    pub fn card(&self, id: CardId) -> Result<Option<Card>> {
        let Some(version) = self.repo.target(&card_ref(id))? else { return Ok(None) };
        self.card_at(id, version, self.encoding()?)
    }

    /// Tells this board from one that is made later in its place.
    pub fn id(&self) -> Option<String> {
        Some(self.repo.read(BOARD_ID).ok()??.text.trim().to_owned())
    }

    /// Changes whenever any ref of the board does.
    pub fn fingerprint(&self) -> Result<String> {
        Ok(fingerprint_of(&self.repo.list(BOARD.prefix)?))
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_with(|_, _, _| None)
    }

    /// The snapshot, without reading the cards that `recall` can supply for their id and commit.
    pub fn snapshot_with(
        &self,
        recall: impl Fn(CardId, Oid, &BoardConfig) -> Option<Card>,
    ) -> Result<Snapshot> {
        let refs = self.repo.list(BOARD.prefix)?;
        let encoding = self.encoding_at(refs.get(ENCODING).copied());
        let config = self.config_at(refs.get(CONFIG).copied(), encoding)?;
        let mut listed: Vec<(CardId, Oid)> =
            refs.iter().filter_map(|(name, &version)| Some((Kind::of(name).card()?, version))).collect();
        listed.sort_unstable();
        let mut versions: BTreeMap<CardId, Oid> = listed.iter().copied().collect();
        let mut recalled = Vec::new();
        listed.retain(|&(id, version)| {
            recall(id, version, &config).map(|card| recalled.push((id, card))).is_none()
        });
        // A card is large, and is moved several times on its way into the map.
        let read = self
            .repo
            .map_texts(&listed, |&id, text| anyhow::Ok(read_card(id, text, encoding)?.map(Box::new)))?;
        let mut unreadable = Vec::new();
        let cards = listed.iter().zip(read).filter_map(|((id, _), card)| {
            match card {
                Ok(Some(card)) => return Some((*id, *card)),
                Ok(None) => drop(versions.remove(id)),
                Err(error) => unreadable.push(format!("{error:#}")),
            }
            None
        });
        let cards = recalled.into_iter().chain(cards).collect();
        Ok(Snapshot { config, cards, versions, unreadable, fingerprint: fingerprint_of(&refs) })
    }

    /// The cards of `board`, the one that changed last first.
    pub fn latest_first(&self, Snapshot { cards, versions, .. }: Snapshot) -> Vec<Card> {
        // `updated` counts whole seconds, and an agent does several things in one.
        let written = |id: &CardId| self.repo.written_at(*versions.get(id)?).ok();
        let mut cards = Vec::from_iter(cards.into_values());
        cards.sort_by_cached_key(|card| Reverse((parse_time(&card.updated), written(&card.id), card.id)));
        cards
    }

    /// The id that the next card would get.
    pub(super) fn next_id(&self, board: &Snapshot) -> Result<CardId> {
        let highest = board.versions.keys().next_back().copied().unwrap_or(0);
        Ok(self.number_at(self.repo.target(NEXT_ID)?).max(highest.saturating_add(1)))
    }

    pub(super) fn encoding(&self) -> Result<Encoding> {
        Ok(self.encoding_at(self.repo.target(ENCODING)?))
    }

    fn encoding_at(&self, marker: Option<Oid>) -> Encoding {
        Encoding::of_marker(marker.and_then(|marker| self.repo.text(marker).ok()).as_deref())
    }

    pub(super) fn config_at(&self, version: Option<Oid>, encoding: Encoding) -> Result<BoardConfig> {
        let Some(version) = version else { return Ok(BoardConfig::default()) };
        let config = self.repo.text(version).and_then(|text| BoardConfig::parse(&text, encoding));
        config.with_context(|| format!("the board's config ({CONFIG}) cannot be read"))
    }

    pub(super) fn card_at(&self, id: CardId, version: Oid, encoding: Encoding) -> Result<Option<Card>> {
        read_card(id, self.repo.text(version), encoding)
    }

    /// The number in a counter ref; zero if it is missing or holds none.
    pub(super) fn number_at(&self, version: Option<Oid>) -> u64 {
        version.and_then(|version| self.repo.text(version).ok()?.trim().parse().ok()).unwrap_or(0)
    }
}

/// An empty text is no card. The ref's id overrules the frontmatter's, so that a write goes back where it came from.
fn read_card(id: CardId, text: Result<String>, encoding: Encoding) -> Result<Option<Card>> {
    let card = text.and_then(|text| (!text.is_empty()).then(|| Card::parse(&text, encoding)).transpose());
    let card = card.with_context(|| format!("card {id} ({}) cannot be read", card_ref(id)))?;
    Ok(card.map(|card| Card { id, ..card }))
}

/// The MD5 that App::karr's `.karr.state` holds: of a line `NAME COMMIT` for each ref.
fn fingerprint_of(refs: &Refs) -> String {
    let mut md5 = Md5::new();
    for (name, version) in refs {
        for part in [name, " ", &hex::encode(version.as_bytes()), "\n"] {
            md5.update(part);
        }
    }
    hex::encode(md5.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_is_perls() {
        let refs = [(CONFIG.to_owned(), 0x11), (card_ref(10), 0x22), (card_ref(2), 0x33)];
        let refs = refs.map(|(name, byte)| (name, Oid::from_bytes(&[byte; 20]).unwrap()));
        assert_eq!(fingerprint_of(&refs.into()), "0b01d024e5175d9217a5fd5c9bceccc5");
    }
}
