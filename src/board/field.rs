//! The keys of a card that are ours. App::karr keeps them as unknown ones.

use super::Card;
use crate::base::yaml::Node;

/// What a supervisor or a review notes on a card. No `karr` command sets these.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    /// The branch of its last delivery.
    Branch,
    /// The commit of its last delivery, which is the one that was checked.
    Commit,
    /// The machine that has work on it which the remote lacks.
    WorkOn,
    /// The run that created it.
    FiledBy,
    /// What the agent said as it handed the card off.
    HandoffNote,
    /// The commit that passed `verify`.
    Verified,
    /// What came of the reviewer's run on its last delivery, and what that said.
    Verdict,
    Remarks,
    /// See [`Card::objections`].
    Objections,
    /// See [`Card::returned`].
    ReturnedBy,
    Feedback,
    /// The commit that a person last sent back.
    SentBack,
    /// When a person last threw its work away.
    Restarted,
    /// A commit of the base that has its work.
    Landed,
    /// The addresses of the issue that it was made from, and of its latest pull request.
    Issue,
    PullRequest,
    /// What has been done about it on the forge, for as long as there may be more to do.
    Forge,
}

impl Field {
    fn key(self) -> &'static str {
        match self {
            Field::Branch => "branch",
            Field::Commit => "commit",
            Field::WorkOn => "work_on",
            Field::FiledBy => "filed_by",
            Field::HandoffNote => "handoff_note",
            Field::Verified => "verified",
            Field::Verdict => "verdict",
            Field::Remarks => "remarks",
            Field::Objections => "objections",
            Field::ReturnedBy => "returned_by",
            Field::Feedback => "feedback",
            Field::SentBack => "sent_back",
            Field::Restarted => "restarted",
            Field::Landed => "landed",
            Field::Issue => "issue_url",
            Field::PullRequest => "pull_request",
            Field::Forge => "forge",
        }
    }
}

impl Card {
    pub fn field(&self, field: Field) -> Option<&str> {
        self.unknown.get(field.key())?.as_str().filter(|text| !text.is_empty())
    }

    pub fn set_field(&mut self, field: Field, value: Option<String>) {
        match value {
            Some(value) => self.unknown.insert(field.key().to_owned(), Node::Text(value)),
            None => self.unknown.remove(field.key()),
        };
    }
}
