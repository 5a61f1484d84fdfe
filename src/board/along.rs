//! Pushes that save a round trip. They come without a pull and carry other refs along, so they name what must not have
//! changed on the remote, and leave it to an ordinary sync if anything has.

use anyhow::Result;

use super::names::{BOARD, BOARD_ID, CONFIG, card_ref};
use super::{Board, CardId};
use crate::git::RefUpdate;
use crate::git::sync::Session;

impl Board {
    /// Publishes this clone's changes and the `riders` in one push. False if none of that was done, and a sync may
    /// know better. It is an error if the remote does not answer, as a sync would only wait for it again.
    pub fn push_along(&self, riders: &[RefUpdate]) -> Result<bool> {
        let Some(session) = Session::open(&self.repo, BOARD)? else { return Ok(false) };
        if self.read_only_mode().is_some() {
            return Ok(false);
        }
        // These stand in for the guards of a pull: it is the same board, and it is still there.
        let Some(pins) = self.repo.pins(BOARD, &[BOARD_ID, CONFIG])? else { return Ok(false) };
        match session.push_along(&[&pins, riders].concat()) {
            Ok(true) => self.record_push(None),
            Err(error) if error.is_unanswered() => {
                self.record_push(Some(&error));
                return Err(error.into());
            }
            Ok(false) | Err(_) => return Ok(false),
        }
        Ok(true)
    }

    /// Updates that change nothing, and make a push fail unless the remote has the card and the config as last synced.
    pub fn pins_for(&self, card: CardId) -> Result<Option<Vec<RefUpdate>>> {
        self.repo.pins(BOARD, &[CONFIG, &card_ref(card)])
    }
}
