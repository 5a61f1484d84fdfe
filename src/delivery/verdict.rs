//! What came of a reviewer's run, and how a card records it.

use serde::{Deserialize, Serialize};

use super::notes::dated;
use crate::board::{Card, Field};

/// How a card that goes on to a person came out of its review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Review {
    /// With its remarks, which may be empty.
    Passes(String),
    Objects(String),
    /// With why there is no verdict.
    Silent(String),
}

impl Review {
    pub(super) fn on(card: &Card) -> Option<Review> {
        let words = card.field(Field::Remarks).unwrap_or_default().to_owned();
        Some(match card.field(Field::Verdict)? {
            "pass" => Review::Passes(words),
            "revise" => Review::Objects(words),
            _ => Review::Silent(words),
        })
    }

    pub(super) fn write_to(review: Option<&Review>, card: &mut Card) {
        let parts = review.map(|review| match review {
            Review::Passes(words) => ("pass", words),
            Review::Objects(words) => ("revise", words),
            Review::Silent(words) => ("none", words),
        });
        card.set_field(Field::Verdict, parts.map(|(name, _)| name.to_owned()));
        card.set_field(
            Field::Remarks,
            parts.map(|(_, words)| words.clone()).filter(|words| !words.is_empty()),
        );
        match review {
            Some(Review::Objects(remarks)) => {
                card.append_note(dated(&format!("The reviewer objects: {remarks}")))
            }
            Some(Review::Silent(why)) => {
                card.append_note(dated(&format!("The reviewer gave no verdict: {why}.")))
            }
            Some(Review::Passes(_)) | None => {}
        }
    }
}
