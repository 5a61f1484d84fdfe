//! What a forge tells of. Each has only the fields that are used, under the names that both forges give them.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::git::Commit;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// Unlike its name, this stays when it is renamed or moved.
    pub id: u64,
    pub html_url: String,
    pub default_branch: Option<String>,
    pub(super) owner: User,
    pub(super) permissions: Option<Permissions>,
    pub(super) has_issues: Option<bool>,
    /// Only Gitea says so.
    pub(super) empty: Option<bool>,
    #[serde(alias = "allow_merge_commits")]
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Permissions {
    pub push: bool,
}

/// What one user may do in the repository.
#[derive(Serialize, Deserialize)]
pub(super) struct Permission {
    pub permission: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct User {
    pub login: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Label {
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub state: State,
    pub updated_at: Time,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    pub(super) pull_request: Option<Present>,
}

/// A field of which it only matters that it is there.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Present {}

pub struct Labelling {
    pub by: Option<String>,
    pub at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    pub id: u64,
    body: Option<String>,
    user: Option<User>,
    pub created_at: Time,
}

/// Anything that somebody has written on an issue or a pull request.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// Comments, reviews and comments on lines are numbered apart, so this starts with a letter for its kind.
    pub id: String,
    pub author: Option<String>,
    pub text: String,
    pub weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    Comment,
    /// A request for changes that its author has not taken back by an approval.
    Objection,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub body: Option<String>,
    pub updated_at: Time,
    state: State,
    draft: Option<bool>,
    merged_at: Option<Time>,
    merge_commit_sha: Option<String>,
    head: Side,
    base: Side,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    label: Option<String>,
    sha: String,
    repo: Option<Identified>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Identified {
    pub id: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// What it says of itself, and where more can be read.
    pub report: String,
    /// Where it is known, the job that has its log.
    pub(super) job: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckState {
    Passed,
    Pending,
    Failed,
    /// It was cancelled or needs a person, which says nothing about the code.
    Stopped,
}

impl Repository {
    /// A merge commit keeps the very commit that was checked, so it comes first.
    pub(super) fn merge_method(&self) -> &'static str {
        match (self.allow_merge_commit, self.allow_squash_merge) {
            (Some(false), Some(false)) => "rebase",
            (Some(false), _) => "squash",
            _ => "merge",
        }
    }
}

/// `None` for an account that was deleted.
pub(super) fn login_of(user: &Option<User>) -> Option<String> {
    user.as_ref().map(|user| user.login.clone())
}

impl Label {
    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

impl Issue {
    pub fn author(&self) -> Option<String> {
        login_of(&self.user)
    }

    pub(super) fn has_label(&self, name: &str) -> bool {
        self.labels.iter().flatten().any(|label| label.is(name))
    }
}

impl<'de> Deserialize<'de> for Present {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Present, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Present {})
    }
}

impl Comment {
    pub fn remark(&self) -> Remark {
        Remark {
            id: format!("c{}", self.id),
            author: login_of(&self.user),
            text: self.body.clone().unwrap_or_default(),
            weight: Weight::Comment,
        }
    }
}

impl Remark {
    /// `None` for a review, and for a comment on a line.
    pub fn comment_id(&self) -> Option<u64> {
        self.id.strip_prefix('c')?.parse().ok()
    }

    /// `None` if a review that asks for no change has no summary.
    pub(super) fn of_review(id: u64, user: &Option<User>, body: &str, weight: Weight) -> Option<Remark> {
        let text =
            if weight == Weight::Objection { format!("Changes are needed. {body}") } else { body.to_owned() };
        (!text.trim().is_empty()).then(|| Remark {
            id: format!("r{id}"),
            author: login_of(user),
            text,
            weight,
        })
    }

    pub(super) fn on_a_line(
        id: u64,
        user: &Option<User>,
        (path, line): (&str, Option<u64>),
        body: &str,
    ) -> Remark {
        let line = line.filter(|line| *line > 0).map(|line| format!(", line {line}")).unwrap_or_default();
        let text = format!("On {path}{line}: {body}");
        Remark { id: format!("l{id}"), author: login_of(user), text, weight: Weight::Comment }
    }
}

impl Pull {
    pub fn state(&self) -> PullState {
        match (self.state, self.merged_at) {
            (State::Open, _) => PullState::Open,
            (State::Closed, None) => PullState::Closed,
            (State::Closed, Some(_)) => PullState::Merged,
        }
    }

    pub fn is_draft(&self) -> bool {
        self.draft == Some(true)
    }

    pub fn head(&self) -> Option<Commit> {
        commit(&self.head.sha)
    }

    /// The branch that it is to be merged into.
    pub fn base(&self) -> &str {
        &self.base.branch
    }

    /// Only that of a merged one is in its base. GitHub gives an open one a trial merge.
    pub fn merge_commit(&self) -> Option<Commit> {
        commit(self.merge_commit_sha.as_ref().filter(|_| self.state() == PullState::Merged)?)
    }

    /// Once the branch is deleted, Gitea has its name only in the label.
    pub(super) fn is_from(&self, repository: u64, branch: &str) -> bool {
        self.head.repo.as_ref().is_some_and(|repo| repo.id == repository)
            && (self.head.branch == branch || self.head.label.as_deref() == Some(branch))
    }
}

/// The library would take a few digits for the start of an id, and fill that up.
fn commit(id: &str) -> Option<Commit> {
    Commit::try_from(id.to_owned()).ok().filter(|commit| commit.to_string() == id)
}

impl Check {
    /// `said` are its own words, and its address.
    pub fn new(name: &str, state: CheckState, said: &[&Option<String>]) -> Check {
        let said =
            Vec::from_iter(said.iter().filter_map(|text| text.as_deref()).filter(|text| !text.is_empty()));
        Check { name: name.to_owned(), state, report: said.join("\n"), job: None }
    }
}
