//! Who blocked a card, which says who may lift the block. It is the card's field `blocked_by`.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Blocker {
    /// A person, an agent, or a cap on the card's runs. Only a person lifts such a block.
    #[default]
    Hand,
    /// The card is finished, but its work did not get where it should.
    OnDone,
    Triage,
    /// The answer to this question lifts it.
    Question(u64),
}

impl Blocker {
    pub(super) fn parse(text: &str) -> Option<Blocker> {
        Some(match text {
            "hand" => Blocker::Hand,
            "on_done" => Blocker::OnDone,
            "triage" => Blocker::Triage,
            _ => Blocker::Question(text.strip_prefix("question ")?.parse().ok()?),
        })
    }

    /// Migrates a card of format 1, which had no field and said it at the start of the reason.
    pub(super) fn of_format_1(reason: Option<&str>) -> Blocker {
        match reason.unwrap_or_default() {
            reason if reason.starts_with("on_done failed (") => Blocker::OnDone,
            reason if reason.starts_with("triage: ") => Blocker::Triage,
            reason => {
                let rest = reason.strip_prefix("waiting for the answer to question #");
                let id = rest.and_then(|rest| rest.split_once(':')?.0.parse().ok());
                id.map_or(Blocker::Hand, Blocker::Question)
            }
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Blocker::Hand => f.write_str("hand"),
            Blocker::OnDone => f.write_str("on_done"),
            Blocker::Triage => f.write_str("triage"),
            Blocker::Question(id) => write!(f, "question {id}"),
        }
    }
}
