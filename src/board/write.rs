//! Local writes. Each is a compare-and-swap that reads and decides again when it loses, and none uses
//! the network: [`Board::transact`] or [`Board::sync`] publishes them.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::legacy::Encoding;
use super::names::{BOARD, BOARD_ID, CONFIG, ENCODING, Kind, NEXT_ID, TASKS, card_ref};
use super::store::Write;
use super::{Action, Actor, Board, BoardConfig, Card, CardId, Guard};
use crate::base::clock;
use crate::git::{Oid, RefUpdate, Refs, contend};

impl Board {
    pub fn guarded_by(self, guard: Arc<dyn Guard>) -> Board {
        Board { guard: Some(guard), ..self }
    }

    pub(super) fn tell_guard(&self, action: Action, card: &Card) {
        if let Some(guard) = &self.guard {
            guard.written(action, card, &self.config().unwrap_or_default());
        }
    }

    /// Creates the board, or completes one that has refs but no config.
    pub fn init(&self, config: &BoardConfig) -> Result<()> {
        config.validate().context("the board's config would be invalid")?;
        // Cards that are already here may be encoded twice, and only a repair can say they are not.
        if self.is_empty()? {
            self.replace(ENCODING, None, Some(Encoding::MARKER))?;
        }
        self.raise_counter(highest_id(&self.repo.list(TASKS)?).saturating_add(1))?;
        self.create_board_id()?;
        // Last, because this is what makes it a board.
        ensure!(self.replace(CONFIG, None, Some(&config.to_text()?))?, "a board already exists here");
        Ok(())
    }

    /// Gives the draft the next id and stores it.
    pub fn create(&self, actor: &Actor, draft: Card) -> Result<Card> {
        let now = clock::utc_stamp(clock::now());
        let mut card = Card { created: now.clone(), updated: now, ..draft };
        card.body.truncate(card.body.trim_end_matches('\n').len());
        if let Some(guard) = &self.guard {
            guard.review(Action::Create, None, &mut card, &self.config()?)?;
        }
        // A card that is too large is refused before it takes an id.
        self.store_card(&card)?;
        let floor = highest_id(&self.repo.list(TASKS)?).saturating_add(1);
        contend("the next card id", || {
            card.id = self.allocate_id(floor)?;
            Ok(self.swap(&card_ref(card.id), None, Some(self.store_card(&card)?))?.then_some(()))
        })?;
        self.log(actor, Action::Create, &card);
        Ok(card)
    }

    /// Lets `change` edit the card, and writes it if that returns true. `change` runs again on the new
    /// card if another writer was faster. Returns the card as written: `None` if it is missing or was left alone.
    pub fn amend(
        &self,
        id: CardId,
        actor: &Actor,
        action: Action,
        mut change: impl FnMut(&mut Card, &BoardConfig) -> Result<bool>,
    ) -> Result<Option<Card>> {
        let (name, config, encoding) = (card_ref(id), self.config()?, self.encoding()?);
        let written = contend(&name, || {
            let Some(version) = self.repo.target(&name)? else { return Ok(Some(None)) };
            let Some(mut card) = self.card_at(id, version, encoding)? else { return Ok(Some(None)) };
            let found = card.clone();
            if !change(&mut card, &config)? {
                return Ok(Some(None));
            }
            if let Some(guard) = &self.guard {
                guard.review(action, Some(&found), &mut card, &config)?;
            }
            card.updated = clock::utc_stamp(clock::now());
            card.body.truncate(card.body.trim_end_matches('\n').len());
            Ok(self.swap(&name, Some(version), Some(self.store_card(&card)?))?.then_some(Some(card)))
        })?;
        Ok(written.inspect(|card| self.log(actor, action, card)))
    }

    /// Deletes the card if `check` allows it, and returns it. An unreadable card can be deleted too.
    pub fn delete(
        &self,
        id: CardId,
        actor: &Actor,
        mut check: impl FnMut(&Card) -> Result<()>,
    ) -> Result<Option<Card>> {
        let (name, encoding) = (card_ref(id), self.encoding()?);
        let deleted = contend(&name, || {
            let Some(version) = self.repo.target(&name)? else { return Ok(Some(None)) };
            let card = self.card_at(id, version, encoding).unwrap_or_else(|_| Some(Card::unreadable(id)));
            let Some(card) = card else { return Ok(Some(None)) };
            check(&card)?;
            Ok(self.swap(&name, Some(version), None)?.then_some(Some(card)))
        })?;
        Ok(deleted.inspect(|card| self.log(actor, Action::Delete, card)))
    }

    /// Replaces the config by what `change` makes of it, which must be valid.
    pub fn configure(
        &self,
        mut change: impl FnMut(&BoardConfig) -> Result<BoardConfig>,
    ) -> Result<BoardConfig> {
        let encoding = self.encoding()?;
        contend(CONFIG, || {
            let Some(version) = self.repo.target(CONFIG)? else { bail!("there is no board here") };
            let old = self.config_at(Some(version), encoding)?;
            let new = change(&old)?;
            // A fault that was there before must not keep anyone from, say, disabling the board.
            let fault = |config: &BoardConfig| config.validate().err().map(|error| error.to_string());
            if let Some(fault) = fault(&new).filter(|new_fault| fault(&old).as_ref() != Some(new_fault)) {
                bail!("the board's config would be invalid: {fault}");
            }
            Ok((new == old || self.replace(CONFIG, Some(version), Some(&new.to_text()?))?).then_some(new))
        })
    }

    /// Deletes every ref of the board, and says how many there were.
    pub fn destroy(&self) -> Result<usize> {
        let refs = self.repo.list(BOARD.prefix)?;
        self.delete_all(&refs)?;
        Ok(refs.len())
    }

    /// Deletes these refs, also those that have changed meanwhile.
    pub(super) fn delete_all(&self, refs: &Refs) -> Result<()> {
        let deletion =
            |(name, &old): (&String, &Oid)| RefUpdate { name: name.clone(), expected: Some(old), new: None };
        for update in refs.iter().map(deletion) {
            self.repo.prepare(&update)?;
            self.remember(update, None);
        }
        self.repo.discard(refs)?.iter().try_for_each(|moved| self.overwrite(moved, None))
    }

    /// Gives the ref this commit, whatever it holds.
    pub(super) fn overwrite(&self, name: &str, new: Option<Oid>) -> Result<()> {
        contend(name, || Ok(self.swap(name, self.repo.target(name)?, new)?.then_some(())))
    }

    /// Takes an id of at least `floor` from the counter.
    pub(super) fn allocate_id(&self, floor: CardId) -> Result<CardId> {
        contend(NEXT_ID, || {
            let version = self.repo.target(NEXT_ID)?;
            let id = self.number_at(version).max(floor);
            let next = id.checked_add(1).context("the board has run out of card ids")?;
            Ok(self.replace(NEXT_ID, version, Some(&format!("{next}\n")))?.then_some(id))
        })
    }

    pub(super) fn raise_counter(&self, floor: CardId) -> Result<()> {
        contend(NEXT_ID, || {
            let version = self.repo.target(NEXT_ID)?;
            let is_high_enough = self.number_at(version) >= floor;
            Ok((is_high_enough || self.replace(NEXT_ID, version, Some(&format!("{floor}\n")))?).then_some(()))
        })
    }

    /// Gives the board an id unless it has one, and returns the new ref's commit.
    pub(super) fn create_board_id(&self) -> Result<Option<Oid>> {
        if self.repo.target(BOARD_ID)?.is_some() {
            return Ok(None);
        }
        let id = self.repo.store(&format!("{:032x}\n", fastrand::u128(..)))?;
        Ok(self.swap(BOARD_ID, None, Some(id))?.then_some(id))
    }

    pub(super) fn store_card(&self, card: &Card) -> Result<Oid> {
        self.repo.store(&card.to_text()?).context("cannot store the card")
    }

    pub(super) fn replace(&self, name: &str, expected: Option<Oid>, text: Option<&str>) -> Result<bool> {
        self.swap(name, expected, text.map(|text| self.repo.store(text)).transpose()?)
    }

    pub(super) fn swap(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        let update = RefUpdate { name: name.to_owned(), expected, new };
        let swapped = self.repo.apply(&update)?;
        if swapped {
            self.remember(update, None);
        }
        Ok(swapped)
    }

    pub(super) fn remember(&self, update: RefUpdate, logged: Option<String>) {
        if let Some(writes) = self.writes.borrow_mut().as_mut() {
            writes.push(Write { update, logged });
        }
    }
}

impl Card {
    /// Stands in for a card whose text cannot be read.
    pub(super) fn unreadable(id: CardId) -> Card {
        Card { id, title: "(unreadable card)".to_owned(), ..Card::default() }
    }
}

/// The highest card id among these refs; zero if there is no card.
pub(super) fn highest_id(refs: &Refs) -> CardId {
    refs.keys().filter_map(|name| Kind::of(name).card()).max().unwrap_or(0)
}
