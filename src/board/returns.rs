//! A card that was sent back to its agent: by whom, and with which words. Both are fields of the card, so that the
//! next run hears them on whichever machine it is.

use super::{BoardConfig, Card, Field, Refusal, change_status};
use crate::base::clock::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sender {
    Person,
    Reviewer,
    /// Its merge onto the base had a conflict, or failed the checks.
    Landing,
    /// A person, in words that come from the forge.
    Forge,
    /// A check of its pull request.
    Ci,
}

impl Sender {
    pub fn is_a_person(self) -> bool {
        matches!(self, Sender::Person | Sender::Forge)
    }

    fn name(self) -> &'static str {
        ["person", "reviewer", "landing", "forge", "ci"][self as usize]
    }
}

impl Card {
    /// Who sent it back and what they said, until it is delivered again.
    pub fn returned(&self) -> Option<(Sender, &str)> {
        let name = self.field(Field::ReturnedBy)?;
        let mut senders =
            [Sender::Person, Sender::Reviewer, Sender::Landing, Sender::Forge, Sender::Ci].into_iter();
        Some((senders.find(|sender| sender.name() == name)?, self.field(Field::Feedback)?))
    }

    pub fn set_returned(&mut self, returned: Option<(Sender, &str)>) {
        self.set_field(Field::ReturnedBy, returned.map(|(sender, _)| sender.name().to_owned()));
        self.set_field(Field::Feedback, returned.map(|(_, words)| words.to_owned()));
    }

    /// How often its reviewer has sent it back since a person last did.
    pub fn objections(&self) -> u32 {
        self.field(Field::Objections).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// Moves it to `status` with nobody holding it, also where that column asks for a claim.
    pub fn move_released(&mut self, config: &BoardConfig, status: &str, now: Time) -> Result<(), Refusal> {
        change_status(self, config, status, config.requires_claim(status).then_some("foundation"), now)?;
        self.release();
        Ok(())
    }

    /// Puts it where agents take their work from.
    pub fn reopen(&mut self, config: &BoardConfig, now: Time) -> Result<(), Refusal> {
        self.move_released(config, config.promotion_status().unwrap_or(&config.default_status), now)
    }
}
