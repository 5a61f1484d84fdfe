//! What a person needs to know of a finished card, and the words for it. `review`, the digest and the `delivered`
//! notification all show this.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::flags::{Flag, FlagKind};
use super::{Obstacle, Review};
use crate::base::text;
use crate::board::CardId;
use crate::git::FileChange;

const MOST_NAMED: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub card: CardId,
    pub title: String,
    /// `None` also if the owner has deleted it.
    pub branch: Option<String>,
    pub commit: Option<String>,
    /// The branch that it is to land on. `None` if it has no commit that this clone can read.
    pub base: Option<String>,
    /// Its own, without those of the cards beneath it.
    pub files: Vec<FileChange>,
    pub verified: bool,
    pub flags: Vec<Flag>,
    /// Whether its agent has committed nothing since a person sent it back.
    #[serde(default)]
    pub is_unchanged: bool,
    pub note: Option<String>,
    pub review: Option<Review>,
    /// Of this machine's runs.
    pub cost_usd: Option<f64>,
    /// The cards that have to land before it.
    pub beneath: Vec<CardId>,
    pub obstacle: Option<Obstacle>,
    /// Why its last landing in this clone came to nothing.
    pub last_try: Option<String>,
    /// Why it has not landed, although `land: auto` or a person's `accept` wants that.
    pub held: Option<String>,
    /// Its address.
    pub pull_request: Option<String>,
}

/// How much of a look a card needs. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Stuck,
    Flagged(FlagKind),
    Doubted,
    Unchecked,
    Ready,
}

/// One line of the evidence.
pub struct Finding {
    pub label: &'static str,
    pub text: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Bad,
    Doubtful,
    Good,
    Plain,
}

impl Evidence {
    pub fn grade(&self) -> Grade {
        match (&self.obstacle, self.flags.first(), &self.review) {
            (Some(_), ..) => Grade::Stuck,
            (_, Some(flag), _) => Grade::Flagged(flag.kind),
            (.., Some(Review::Objects(_) | Review::Silent(_))) => Grade::Doubted,
            _ if self.verified => Grade::Ready,
            _ => Grade::Unchecked,
        }
    }

    /// The lines that are added and removed in all.
    pub fn lines(&self) -> (usize, usize) {
        self.files.iter().fold((0, 0), |(added, removed), file| (added + file.added, removed + file.removed))
    }

    /// `2 files, +10 -3`.
    pub fn size(&self) -> String {
        let ((added, removed), count) = (self.lines(), self.files.len());
        format!("{count} file{}, +{added} -{removed}", if count == 1 { "" } else { "s" })
    }

    /// What speaks against it, the worst first.
    pub fn warnings(&self) -> Vec<Finding> {
        let obstacle = self.obstacle.iter().map(|obstacle| Finding::new("stuck", obstacle, Tone::Bad));
        let flags = self.flags.iter().map(|Flag { kind, paths }| {
            let paths = text::some_of(paths, MOST_NAMED);
            let (words, tone) = match kind {
                FlagKind::Protected => (format!("it changes {paths}"), Tone::Bad),
                FlagKind::TestsChanged => (format!("it removes or skips tests in {paths}"), Tone::Bad),
                FlagKind::Conflicts => {
                    (format!("with {} in {paths}", self.base.as_deref().unwrap_or_default()), Tone::Doubtful)
                }
                FlagKind::Empty => ("it changes nothing".to_owned(), Tone::Doubtful),
                FlagKind::CiFails => (format!("its pull request fails {paths}"), Tone::Bad),
                FlagKind::SkipsCi => (format!("its last commit says {paths}, so no CI runs"), Tone::Bad),
                FlagKind::ClosesIssues => {
                    (format!("its commit messages would close {paths}"), Tone::Doubtful)
                }
            };
            Finding::new(kind.name(), words, tone)
        });
        let last_try = self.last_try.iter().filter(|_| self.obstacle.is_none());
        obstacle.chain(flags).chain(last_try.map(|why| Finding::new("last try", why, Tone::Bad))).collect()
    }

    /// The rest, without the files.
    pub fn details(&self) -> Vec<Finding> {
        let beneath = Vec::from_iter(self.beneath.iter().map(|id| format!("#{id}")));
        let review = self.review.as_ref().map(|review| match review {
            Review::Passes(remarks) if remarks.is_empty() => ("passes it".to_owned(), Tone::Good),
            Review::Passes(remarks) => (format!("passes it: {remarks}"), Tone::Good),
            Review::Objects(remarks) => (format!("objects: {remarks}"), Tone::Doubtful),
            Review::Silent(why) => (format!("gave no verdict: {why}"), Tone::Doubtful),
        });
        let check = match (self.verified, &self.commit) {
            (true, _) => Finding::new("check", "verify passed", Tone::Good),
            (false, Some(_)) => Finding::new("check", "no verify is known to have passed", Tone::Doubtful),
            (false, None) => Finding::new("check", "it has no commit of its own to show", Tone::Plain),
        };
        let findings = [
            Some(check),
            review.map(|(words, tone)| Finding::new("reviewer", words, tone)),
            self.note.as_ref().map(|note| Finding::new("note", note, Tone::Plain)),
            (!beneath.is_empty())
                .then(|| Finding::new("stack", format!("on top of {}", beneath.join(", ")), Tone::Plain)),
            self.cost_usd.map(|cost| Finding::new("cost", format!("${cost:.2}"), Tone::Plain)),
            self.held.as_ref().map(|why| Finding::new("waits", why, Tone::Plain)),
            self.pull_request.as_ref().map(|url| Finding::new(Finding::LINK, url, Tone::Plain)),
        ];
        findings.into_iter().flatten().collect()
    }

    /// All of it, with the files on one line.
    pub fn findings(&self) -> Vec<Finding> {
        let paths = Vec::from_iter(self.files.iter().map(|file| &file.path));
        let files = format!("{}: {}", self.size(), text::some_of(&paths, MOST_NAMED));
        let files = (!paths.is_empty()).then(|| Finding::new("files", files, Tone::Plain));
        self.warnings().into_iter().chain(files).chain(self.details()).collect()
    }
}

impl Grade {
    pub fn name(self) -> &'static str {
        match self {
            Grade::Stuck => "stuck",
            Grade::Flagged(kind) => kind.name(),
            Grade::Doubted => "doubted",
            Grade::Unchecked => "unchecked",
            Grade::Ready => "ready",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Grade::Stuck | Grade::Flagged(FlagKind::Protected | FlagKind::TestsChanged) => Tone::Bad,
            Grade::Flagged(_) | Grade::Doubted | Grade::Unchecked => Tone::Doubtful,
            Grade::Ready => Tone::Good,
        }
    }
}

impl Finding {
    /// The label of the one whose text is an address.
    pub const LINK: &str = "pull request";

    fn new(label: &'static str, text: impl ToString, tone: Tone) -> Finding {
        Finding { label, text: text.to_string(), tone }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.label, text::one_line(&self.text))
    }
}
