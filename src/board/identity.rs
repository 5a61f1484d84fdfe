//! What tells a card from a later one with the same id, as after `destroy` and `init`.

use serde::{Deserialize, Serialize};

use super::{Board, Card, parse_time};
use crate::base::clock::Time;

/// A part that is unknown matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    board: Option<String>,
    pub created: Option<Time>,
}

impl Identity {
    pub fn matches(&self, other: &Identity) -> bool {
        fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        agree(&self.board, &other.board) && agree(&self.created, &other.created)
    }
}

impl Board {
    pub fn identity(&self, card: &Card) -> Identity {
        Identity { board: self.id(), created: parse_time(&card.created) }
    }
}
