//! What tells a card from a later one with the same id, as after `destroy` and `init`. A card whose work a person has
//! thrown away counts as a later one too, so no machine goes on from that work.

use serde::{Deserialize, Serialize};

use super::{ARCHIVED, Board, Card, Field, parse_time};
use crate::base::clock::Time;

/// A part that is unknown matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    board: Option<String>,
    pub created: Option<Time>,
    #[serde(default)]
    restarted: Option<Time>,
}

impl Identity {
    pub fn matches(&self, other: &Identity) -> bool {
        fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        let is_blank = [self, other].contains(&&Identity::default());
        agree(&self.board, &other.board)
            && agree(&self.created, &other.created)
            && (is_blank || self.restarted == other.restarted)
    }

    /// Whether a commit made in this epoch second is too old to be this card's work.
    pub fn is_later_than(&self, made: i64) -> bool {
        self.created.is_some_and(|created| made < created.timestamp())
            || self.restarted.is_some_and(|restarted| made <= restarted.timestamp())
    }
}

impl Card {
    /// Whether a person has archived it and thrown its work away.
    pub fn is_rejected(&self) -> bool {
        self.status == ARCHIVED && self.field(Field::Restarted).is_some()
    }

    /// From now on, none of the work that it has had is its own.
    pub fn restart(&mut self, now: Time) {
        self.set_field(Field::Restarted, Some(now.to_rfc3339()));
    }
}

impl Board {
    pub fn identity(&self, card: &Card) -> Identity {
        let restarted = card.field(Field::Restarted).and_then(|time| time.parse().ok());
        Identity { board: self.id(), created: parse_time(&card.created), restarted }
    }
}
