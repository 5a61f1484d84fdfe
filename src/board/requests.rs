//! Carries out on a board what a caller asks for. Each decision is made on the card as it is at the moment of
//! writing, and made again if another writer was faster.

use anyhow::{Result, ensure};

use super::rules::check_claim;
use super::{
    Actor, Board, BoardConfig, Caller, Card, CardId, Change, Changed, ExpiredClaim, NewCard, NotFound,
    Snapshot,
};
use crate::base::clock::{self, Time};

impl Board {
    pub fn add(&self, new: &NewCard, caller: &Caller, actor: &Actor) -> Result<Card> {
        let config = self.config()?;
        new.check(&config)?;
        self.check_dependencies(&new.content.depends_on.add)?;
        self.create(actor, new.draft(&config, caller, clock::now())?)
    }

    /// Finds what would be wrong with the change for any card, so that none of several is written.
    pub fn check_change(&self, change: &Change, config: &BoardConfig) -> Result<()> {
        change.check(config)?;
        match change {
            Change::Edit { content, .. } | Change::HandOff { content, .. } => {
                self.check_dependencies(&content.depends_on.add)
            }
            Change::Move(_) | Change::Archive => Ok(()),
        }
    }

    pub fn change(&self, id: CardId, change: &Change, caller: &Caller, actor: &Actor) -> Result<Changed> {
        self.ensure_not_renumbered(id)?;
        let mut decided = None;
        let stored = self.amend(id, actor, change.action(), |card, config| {
            let changed = decided.insert(change.applied_to(card, config, caller, clock::now())?);
            card.clone_from(&changed.card);
            Ok(changed.is_new)
        })?;
        match (stored, decided) {
            // A card that a run submits keeps its status for now, and the run is told what it asked for.
            (Some(card), Some(decided)) if card.status != decided.card.status => Ok(decided),
            (Some(card), Some(decided)) => Ok(Changed { card, ..decided }),
            (None, Some(decided)) if !decided.is_new => Ok(decided),
            _ => Err(NotFound(id).into()),
        }
    }

    /// Deletes the card unless another holds it. If somebody has confirmed the deletion of the card as it was
    /// `shown`, it must still be so.
    pub fn remove(
        &self,
        id: CardId,
        shown: Option<&Card>,
        caller: &Caller,
        actor: &Actor,
    ) -> Result<(Card, Option<ExpiredClaim>)> {
        let (config, mut expired) = (self.config()?, None);
        let deleted = self.delete(id, actor, |card| {
            ensure!(
                shown.is_none_or(|shown| shown == card),
                "Task {id} has changed since the question was asked\nkarr show {id}"
            );
            expired = check_claim(card, &config, caller.name(), clock::now())?;
            Ok(())
        })?;
        Ok((deleted.ok_or(NotFound(id))?, expired))
    }
}

impl Snapshot {
    /// The card, if the caller may delete it. One that cannot be read can be deleted too.
    pub fn deletable(&self, id: CardId, caller: &Caller, now: Time) -> Result<Card> {
        let card = match self.cards.get(&id) {
            Some(card) => card.clone(),
            None if self.is_unreadable(id) => Card::unreadable(id),
            None => return Err(NotFound(id).into()),
        };
        check_claim(&card, &self.config, caller.name(), now)?;
        Ok(card)
    }
}
