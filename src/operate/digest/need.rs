//! One thing that waits for a person.

use crate::base::text::one_line;
use crate::delivery::Evidence;

/// In order of urgency: first what stops whole boards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Stopped,
    Question,
    Blocked,
    Issue,
    Review,
    Leftover,
}

impl Kind {
    pub fn label(self) -> &'static str {
        ["stopped", "question", "blocked", "issue", "review", "leftover"][self as usize]
    }
}

pub struct Need {
    pub kind: Kind,
    /// Such as `shop #4`.
    pub place: String,
    pub title: String,
    pub detail: Option<String>,
    /// Of a card in review.
    pub evidence: Option<Box<Evidence>>,
    /// Ways to settle it.
    pub commands: Vec<String>,
}

impl Need {
    pub fn new(kind: Kind, place: &str, title: &str, detail: Option<String>, command: String) -> Need {
        let detail = detail.as_deref().map(one_line);
        Need {
            kind,
            place: one_line(place),
            title: one_line(title),
            detail,
            evidence: None,
            commands: vec![one_line(&command)],
        }
    }
}
