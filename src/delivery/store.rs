//! Where deliveries are kept: a file for each card, in the repository's private directory. One that is over moves
//! to a second directory, so that an idle tick has nothing to read. A third has an empty file for each card that this
//! clone has delivered and that nobody has settled yet, and a fourth what the forge last said of each.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Delivery;
use crate::base::{files, stored};
use crate::board::CardId;
use crate::git::Commit;
use crate::run::Checkout;

/// What the forge last said of a card's pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForgeWord {
    pub commit: Commit,
    /// What it waits for, in words that follow "waits". `None` if it can be merged.
    pub waits: Option<String>,
    /// The checks that fail for this commit, and not for its base.
    pub failed: Vec<String>,
}

#[derive(Clone)]
pub struct Store {
    open: PathBuf,
    over: PathBuf,
    watched: PathBuf,
    words: PathBuf,
}

impl Store {
    pub fn of(checkout: &Checkout) -> Store {
        Store {
            open: checkout.submitted_dir(),
            over: checkout.private.join("deliveries"),
            watched: checkout.private.join("in-review"),
            words: checkout.private.join("forge-words"),
        }
    }

    pub fn open(&self, card: CardId) -> Result<Option<Delivery>> {
        let remedy = "remove that file, and the card is worked again from its saved commits";
        stored::load(&self.open.join(name(card)))
            .with_context(|| format!("the delivery of card #{card} is stuck; {remedy}"))
    }

    /// The card's latest delivery, whether or not it is over.
    pub fn latest(&self, card: CardId) -> Result<Option<Delivery>> {
        self.open(card)?.map_or_else(|| stored::load(&self.over.join(name(card))), |open| Ok(Some(open)))
    }

    pub fn save(&self, delivery: &Delivery) -> Result<()> {
        let (open, over) = (self.open.join(name(delivery.card)), self.over.join(name(delivery.card)));
        stored::save(&open, delivery)?;
        if delivery.stage.is_over() {
            files::make_dir(&self.over)?;
            fs::rename(&open, &over).with_context(|| format!("cannot write {}", over.display()))?;
        }
        Ok(())
    }

    /// Has ticks look after the card until it has landed or gone back.
    pub(super) fn watch(&self, card: CardId) -> Result<()> {
        files::make_dir(&self.watched)?;
        files::replace(&self.watched.join(card.to_string()), "")
    }

    pub(super) fn watched(&self) -> BTreeSet<CardId> {
        files::entries(&self.watched).filter_map(|file| file.file_name()?.to_str()?.parse().ok()).collect()
    }

    pub(super) fn stop_watching(&self, card: CardId) -> Result<()> {
        files::remove(&self.watched.join(card.to_string()))
    }

    pub(super) fn forge_word(&self, card: CardId) -> Option<ForgeWord> {
        stored::load(&self.words.join(name(card))).ok()?
    }

    /// `None` once the card has nothing to merge.
    pub fn hear(&self, card: CardId, word: Option<ForgeWord>) -> Result<()> {
        match word {
            _ if word == self.forge_word(card) => Ok(()),
            Some(word) => stored::save(&self.words.join(name(card)), &word),
            None => files::remove(&self.words.join(name(card))),
        }
    }

    /// For a submission that its own run takes back.
    pub(super) fn forget(&self, card: CardId) -> Result<()> {
        files::remove(&self.open.join(name(card)))?;
        files::flush(&self.open)
    }
}

fn name(card: CardId) -> String {
    format!("{card}.json")
}
