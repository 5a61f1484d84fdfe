//! What to do next for one card, from the card and from what the forge says. Pure.

use super::api::{Check, Pull, PullState, Remark, State};
use super::ci::{self, Verdict};
use super::link::{Concern, Link};
use super::phase::Phase;
use crate::delivery::{Consent, Content, ForgeWord, Obstacle, Proposal};
use crate::git::Commit;
use crate::workspace;

const MOST_CI_RETURNS: u32 = 2;

#[derive(Clone, Debug)]
pub struct Situation {
    pub phase: Phase,
    /// Whether its pull request has only work that `revise --fresh` has thrown away.
    pub shows_dropped_work: bool,
    /// The branches into which a merge lands it.
    pub bases: Vec<String>,
    pub link: Link,
    pub issue: Option<State>,
    /// The one that the link names, or else one of the card's branch that it has yet to name.
    pub pull: Option<Pull>,
    pub has_lost_its_base: bool,
    /// Whether open pull requests are to be merged into its branch.
    pub is_built_on: bool,
    /// What writers have said that its agent is to hear now.
    pub remarks: Vec<Remark>,
    pub doubt: Option<Doubt>,
    /// Stands for the block or the delivery with which it waits for a person.
    pub topic: Option<String>,
    /// What the forge is to be told about that, if it does not show it by itself.
    pub notice: Option<(Concern, String)>,
    pub review: Option<Review>,
}

/// What has been said against a merge, and is not for the agent to hear now.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// Remarks wait, as they may be a bot's.
    ManyReturns,
    /// By this writer, who has yet to approve what the agent has made of it.
    ChangesRequested(String),
    /// The forge does not tell whether the remarks of this login count.
    UnknownVoice(String),
}

/// The part of a situation that only a card in review has, if this clone has its commit.
#[derive(Clone, Debug)]
pub struct Review {
    pub proposal: Proposal,
    /// Where its branch is on the forge.
    pub pushed: Option<Commit>,
    /// The branch to merge it into. `None` while the forge lacks that.
    pub target: Option<String>,
    /// Whether its pull request has a description of ours that is about an earlier delivery.
    pub is_description_stale: bool,
    /// `None` until the forge shows this commit in an open pull request.
    pub ci: Option<Verdict>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    // These change the card.
    NotePull,
    ForgetPull,
    /// The base has its work, in this commit.
    Finish(Commit),
    Reject,
    Withdraw,
    PassOnRemarks,
    ReturnFromCi(Vec<Check>),
    /// For its next run to merge what somebody has pushed to its branch during the last.
    ReturnToMerge,
    ForgetNotice,
    /// Removes its branch, and with that nothing is left to do.
    Unlink,

    // These change the forge.
    Push,
    OpenPull(String),
    Retarget(String),
    Describe,
    PostNotice(u64),
    Merge,
    ClosePull,
    CloseIssue(u64),

    Rest,
}

impl Step {
    /// Whether it cannot be undone, so that it must be decided on the very latest cards and code.
    pub fn is_final(&self) -> bool {
        matches!(self, Step::Merge | Step::Reject | Step::Withdraw)
    }
}

pub fn next(now: &Situation) -> Step {
    let ends = outcome(now).or_else(|| now.phase.is_over().then(|| tidying(now)));
    ends.or_else(|| conversation(now))
        .or_else(|| publication(now, now.review.as_ref()?))
        .unwrap_or(Step::Rest)
}

/// What has become of its pull request and its issue. A merge comes first, since that may be what closed the issue.
fn outcome(now: &Situation) -> Option<Step> {
    if now.pull.as_ref().map(|pull| pull.number) != now.link.pull {
        return Some(if now.pull.is_some() { Step::NotePull } else { Step::ForgetPull });
    }
    if matches!(now.phase, Phase::Landed | Phase::Archived) {
        return None;
    }
    let merged = now.pull.as_ref().filter(|pull| pull.state() == PullState::Merged);
    // A merge into another branch, such as another card's, has put nothing on the base.
    let goes_to_the_base = |pull: &Pull| now.bases.iter().any(|base| base == pull.base());
    if let Some(commit) = merged.filter(|pull| goes_to_the_base(pull)).and_then(Pull::merge_commit) {
        return Some(Step::Finish(commit));
    }
    let proposal = now.review.as_ref().map(|review| &review.proposal);
    if let Some(proposal) = proposal.filter(|proposal| proposal.content == Content::InTheBase) {
        return Some(Step::Finish(proposal.base.commit));
    }
    let is_outgrown = |pull: &Pull| {
        let differs = |review: &Review| {
            review.target.as_deref() != Some(pull.base()) || pull.head() != Some(review.proposal.commit)
        };
        !goes_to_the_base(pull) && now.review.as_ref().is_some_and(differs)
    };
    match now.pull.as_ref().map(Pull::state) {
        _ if now.phase == Phase::Finished => None,
        Some(PullState::Closed) if now.has_lost_its_base || now.shows_dropped_work => Some(Step::ForgetPull),
        Some(PullState::Closed) => Some(Step::Reject),
        _ if now.issue == Some(State::Closed) => Some(Step::Withdraw),
        _ => merged.is_some_and(is_outgrown).then_some(Step::ForgetPull),
    }
}

fn tidying(now: &Situation) -> Step {
    match (now.open_pull(), now.link.issue.filter(|_| now.phase != Phase::Archived)) {
        (Some(_), _) if now.phase == Phase::Finished => Step::Rest,
        (Some(_), _) => Step::ClosePull,
        (None, Some(issue)) => Step::CloseIssue(issue),
        // GitHub would close those with the branch, and Gitea would turn them towards the base.
        (None, None) if now.is_built_on => Step::Rest,
        (None, None) => Step::Unlink,
    }
}

fn conversation(now: &Situation) -> Option<Step> {
    if !now.remarks.is_empty() && now.phase != Phase::Engaged {
        return Some(Step::PassOnRemarks);
    }
    let posted = now.link.notice.as_ref();
    if posted.is_some_and(|posted| Some(&posted.topic) != now.topic.as_ref()) {
        return Some(Step::ForgetNotice);
    }
    let (concern, _) = now.notice.as_ref()?;
    now.thread()
        .filter(|_| posted.is_none_or(|posted| !posted.concerns.contains(concern)))
        .map(Step::PostNotice)
}

fn publication(now: &Situation, review: &Review) -> Option<Step> {
    let Review { proposal, pushed, ci, .. } = review;
    if matches!(proposal.evidence.obstacle, Some(Obstacle::Diverged(_))) {
        return Some(Step::ReturnToMerge);
    }
    let is_sound = proposal.evidence.obstacle.is_none() && proposal.content == Content::New;
    let target = review.target.as_ref().filter(|_| is_sound)?;
    let pull = now.open_pull();
    // A branch that the owner has chosen stays. This comes before the push, which may be held back.
    if pull.is_some_and(|pull| pull.base() != target && (is_stacked(pull) || proposal.parent.is_some())) {
        return Some(Step::Retarget(target.clone()));
    }
    if *pushed != Some(proposal.commit) {
        return (!review.is_held_for_its_ci_files()).then_some(Step::Push);
    }
    match ci {
        _ if now.pull.is_none() => Some(Step::OpenPull(target.clone())),
        _ if pull.is_some() && review.is_description_stale => Some(Step::Describe),
        Some(Verdict::Red(failed)) => {
            now.may_return_from_ci(review).then(|| Step::ReturnFromCi(failed.clone()))
        }
        _ => (proposal.consent.is_cleared() && wait(now, review).is_none()).then_some(Step::Merge),
    }
}

/// What keeps the forge from merging it, in words that follow "waits".
fn wait(now: &Situation, review: &Review) -> Option<String> {
    let Some(pull) = now.open_pull() else { return Some("for its pull request to be opened".to_owned()) };
    match &review.ci {
        None => Some("for its commit to reach its pull request".to_owned()),
        _ if is_stacked(pull) || review.target.as_deref() != Some(pull.base()) => Some(format!(
            "for its pull request to go to {}, and not to {}",
            review.proposal.base.name,
            pull.base()
        )),
        _ if pull.is_draft() => Some("for you, as its pull request is a draft".to_owned()),
        Some(Verdict::Red(failed)) => Some(format!("for {} to pass", ci::names(failed))),
        Some(Verdict::Waits(what)) => Some(what.clone()),
        Some(Verdict::Green) => match now.doubt.as_ref()? {
            Doubt::ManyReturns => {
                Some("for you, as comments on its pull request have not been passed on".to_owned())
            }
            _ if review.proposal.consent.is_a_persons() => None,
            Doubt::ChangesRequested(login) => {
                Some(format!("for {login}, who has asked for changes, to approve it"))
            }
            Doubt::UnknownVoice(login) => {
                Some(format!("for you, as it is unknown whether {login}'s words count"))
            }
        },
    }
}

pub fn ci_failure_id(commit: Commit) -> String {
    format!("ci{}", commit.short())
}

fn is_stacked(pull: &Pull) -> bool {
    workspace::card_of(pull.base()).is_some()
}

impl Situation {
    pub fn open_pull(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.state() == PullState::Open)
    }

    /// Where people read about the card.
    fn thread(&self) -> Option<u64> {
        self.open_pull().map(|pull| pull.number).or(self.link.issue)
    }

    pub fn may_return_from_ci(&self, review: &Review) -> bool {
        self.link.ci_returns < MOST_CI_RETURNS
            && !self.link.heard.contains(&ci_failure_id(review.proposal.commit))
    }

    /// For the card's evidence and its landing to go by.
    pub fn word(&self) -> Option<ForgeWord> {
        let review = self.review.as_ref()?;
        let failed = match &review.ci {
            Some(Verdict::Red(failed)) => failed.iter().map(|check| check.name.clone()).collect(),
            _ => Vec::new(),
        };
        Some(ForgeWord { commit: review.proposal.commit, waits: wait(self, review), failed })
    }
}

impl Review {
    /// CI would run what the agent has written with the repository's secrets, before anybody has read it.
    pub fn is_held_for_its_ci_files(&self) -> bool {
        let Proposal { ci_files, consent, commit, .. } = &self.proposal;
        !ci_files.is_empty() && *consent == Consent::Lacking && self.pushed != Some(*commit)
    }
}

#[cfg(test)]
mod tests;
