//! Who blocked a card, which says who may lift the block. It is the card's field `blocked_by`.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Blocker {
    /// A person. Only a person lifts such a block.
    #[default]
    Hand,
    /// An agent, or a cap on the card's runs. A person lifts this too, but has yet to hear of it.
    Run,
    /// The card is finished, but its work did not get where it should.
    OnDone,
    /// The job of this name, which has the card worked for ends of its own.
    Job(String),
    /// The answer to this question lifts it.
    Question(u64),
}

impl Blocker {
    pub(super) fn parse(text: &str) -> Option<Blocker> {
        Some(match text {
            "hand" => Blocker::Hand,
            "run" => Blocker::Run,
            "on_done" => Blocker::OnDone,
            _ => match text.split_once(' ')? {
                ("job", name) => Blocker::Job(name.to_owned()),
                ("question", id) => Blocker::Question(id.parse().ok()?),
                _ => return None,
            },
        })
    }

    /// Migrates a card of format 1, which had no field and said it at the start of the reason.
    pub(super) fn of_format_1(reason: Option<&str>) -> Blocker {
        match reason.unwrap_or_default() {
            reason if reason.starts_with("on_done failed (") => Blocker::OnDone,
            reason if reason.starts_with("triage: ") => Blocker::Job("triage".to_owned()),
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
            Blocker::Run => f.write_str("run"),
            Blocker::OnDone => f.write_str("on_done"),
            Blocker::Job(name) => write!(f, "job {name}"),
            Blocker::Question(id) => write!(f, "question {id}"),
        }
    }
}
