//! What a clone remembers between its visits to the forge, which says when the next is due and what it has to look at.
//! Losing it costs only requests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::phase::{Phase, phase_of, topic_of};
use crate::base::clock::{self, HOUR, MINUTE, SECOND, Time};
use crate::base::{stored, text, waits};
use crate::board::{Card, CardId, Field};
use crate::delivery::Store;
use crate::run::{BoardFacts, Checkout};

/// A check that ends does not change its pull request, so one that has long been quiet is still read this often.
const THOROUGH: Duration = MINUTE.saturating_mul(10);

/// When a card is to be looked at again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Again {
    /// It waits for something that does not show in the forge's lists.
    InEachPoll,
    OnNews,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub polled: Option<Time>,
    /// When the last poll began that read everything.
    pub thorough: Option<Time>,
    /// For each card, its [`state_of`] after it was last seen to.
    pub cards: BTreeMap<CardId, (String, Again)>,
    /// By what each is about.
    pub troubles: BTreeMap<String, Trouble>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trouble {
    pub text: String,
    pub since: Time,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Remedy {
    Time,
    Owner,
}

impl Memory {
    pub fn load(checkout: &Checkout) -> Memory {
        stored::load(&path(checkout)).ok().flatten().unwrap_or_default()
    }

    pub fn save(&self, checkout: &Checkout) -> Result<()> {
        stored::save(&path(checkout), self)
    }

    /// Once in each minute of the clock at most. A whole minute would pass over every tick that comes a moment early.
    pub fn is_poll_due(&self, now: Time) -> bool {
        self.polled.is_none_or(|polled| {
            waits::has_run_out(polled, 55 * SECOND, now) && polled.timestamp() / 60 != now.timestamp() / 60
        })
    }

    pub fn is_thorough_poll_due(&self, now: Time) -> bool {
        self.thorough.is_none_or(|thorough| waits::has_run_out(thorough, THOROUGH, now))
    }

    /// Whether a poll has read all that happened until this time of the forge's, even if the two clocks differ.
    pub fn has_read(&self, updated: Time) -> bool {
        self.thorough.is_some_and(|thorough| updated < thorough - THOROUGH)
    }

    /// The cards that have something new for the forge.
    pub fn changed(&self, checkout: &Checkout, facts: &BoardFacts) -> Vec<CardId> {
        let is_new = |card: &&Card| {
            self.cards.get(&card.id).is_none_or(|(seen, _)| *seen != state_of(card, checkout, facts))
        };
        facts
            .board
            .cards
            .values()
            .filter(|card| is_of_interest(card, facts))
            .filter(is_new)
            .map(|card| card.id)
            .collect()
    }
}

pub fn is_of_interest(card: &Card, facts: &BoardFacts) -> bool {
    card.field(Field::Forge).is_some() || phase_of(card, facts) == Phase::InReview
}

/// Changes when the card has, in a way that the forge may have to hear of. A run's claims and notes are no such way.
pub fn state_of(card: &Card, checkout: &Checkout, facts: &BoardFacts) -> String {
    let phase = Some(phase_of(card, facts)).filter(|phase| !matches!(phase, Phase::Queued | Phase::Engaged));
    let in_review = (phase == Some(Phase::InReview))
        .then(|| (card.open_dependencies(&facts.board), Store::of(checkout).landing_mark(card.id)));
    text::digest(format!("{phase:?} {:?} {in_review:?}", phase.and_then(|phase| topic_of(card, phase))))
}

/// What keeps a board from its forge and needs its owner, or has not passed within an hour.
pub fn trouble(checkout: &Checkout, now: Time) -> Vec<String> {
    let is_serious =
        |trouble: &Trouble| trouble.remedy == Remedy::Owner || clock::between(trouble.since, now) > HOUR;
    let troubles = Memory::load(checkout).troubles.into_values().filter(is_serious);
    std::collections::BTreeSet::from_iter(troubles.map(|trouble| trouble.text)).into_iter().collect()
}

/// Has the next tick poll, however lately the last one did.
pub fn wake(checkout: &Checkout) -> Result<()> {
    let memory = Memory::load(checkout);
    if memory.polled.is_some() { Memory { polled: None, ..memory }.save(checkout) } else { Ok(()) }
}

fn path(checkout: &Checkout) -> PathBuf {
    checkout.private.join("forge.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_poll_once_in_each_minute_however_often_they_come() {
        for (beat, expected) in [(1_000, 60), (59_900, 60), (60_000, 60), (300_000, 12)] {
            let (mut memory, mut polls) = (Memory::default(), 0);
            for now in
                (30_000..3_600_000).step_by(beat).map(|at| Time::UNIX_EPOCH + Duration::from_millis(at))
            {
                if memory.is_poll_due(now) {
                    (memory.polled, polls) = (Some(now), polls + 1);
                }
            }
            assert_eq!(polls, expected, "a tick every {beat} ms");
        }
    }
}
