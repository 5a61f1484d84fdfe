//! Gathers a card's [`Situation`] from the board, the repository and the forge. It changes nothing.

use anyhow::{Context, Result, bail};

use super::api::{Pull, PullState, Remark, State};
use super::ci::{self, Beneath, Verdict};
use super::link::{Link, number_in};
use super::next::{Phase, Review, Situation};
use super::posts::{self, Mark};
use super::visit::Visit;
use crate::base::{clock, text};
use crate::board::{ARCHIVED, Blocker, Card, Field};
use crate::delivery::{Content, Inspector, Obstacle, Proposal};
use crate::run::BoardFacts;
use crate::workspace;

pub fn phase_of(card: &Card, facts: &BoardFacts) -> Phase {
    let (config, skipped, status) = (&facts.board.config, &facts.settings.skip_statuses, &card.status);
    match card.blocker {
        _ if status == ARCHIVED => Phase::Archived,
        _ if config.is_terminal(status) && card.field(Field::Landed).is_some() => Phase::Landed,
        _ if config.is_terminal(status) => Phase::Finished,
        // `on_done` or a landing is still at work on it.
        _ if facts.submitted.contains(&card.id) => Phase::Engaged,
        Blocker::Run | Blocker::Question(_) => Phase::Asking,
        _ if card.blocked => Phase::Engaged,
        _ if card.is_in_review(config, skipped) => Phase::InReview,
        _ if config.is_held_back(status) || skipped.contains(status) => Phase::Engaged,
        _ if facts.is_in_hand(card.id) || card.live_claim(config, clock::now()).is_some() => Phase::Engaged,
        _ => Phase::Queued,
    }
}

pub fn topic_of(card: &Card, phase: Phase) -> Option<String> {
    let about = match phase {
        Phase::Asking => card.block_reason.as_deref(),
        Phase::InReview => card.field(Field::Commit),
        _ => return None,
    };
    Some(text::head(&text::digest(about.unwrap_or_default()), 12).to_owned())
}

impl Visit<'_> {
    pub(super) fn situation(&self, card: &Card) -> Result<Situation> {
        let (api, phase, link) = (&self.api, phase_of(card, &self.facts), self.link_of(card)?);
        // The issue is read first. If a merge has closed it, the pull request then shows that merge.
        let issue =
            link.issue.filter(|_| !phase.is_over()).map(|issue| api.issue_state(issue)).transpose()?;
        let pull = match link.pull {
            Some(number) => api.pull(number)?,
            None if phase == Phase::InReview || self.workspaces.origin_tip(card.id).is_some() => {
                self.unnoted_pull(card)?
            }
            None => None,
        };
        let closed = pull.as_ref().filter(|pull| pull.state() == PullState::Closed && !phase.is_over());
        let branch = workspace::branch(card.id);
        let mut now = Situation {
            phase,
            has_delivered: card.field(Field::Commit).is_some(),
            has_lost_its_base: closed.map(|pull| api.dialect.has_lost_its_base(api, pull)).transpose()?
                == Some(true),
            is_built_on: phase.is_over() && api.open_pulls()?.iter().any(|pull| pull.base() == branch),
            topic: topic_of(card, phase),
            link,
            issue,
            pull,
            remarks: Vec::new(),
            notice: None,
            review: None,
        };
        if phase == Phase::InReview {
            now.review = self.review(card, now.open_pull())?;
        }
        if matches!(phase, Phase::Queued | Phase::Asking | Phase::InReview) {
            (now.remarks, now.notice) = (self.remarks(card, &now)?, self.notice(card, &now));
        }
        Ok(now)
    }

    /// A card that is worked again after it was settled has its issue back, if that is still open.
    fn link_of(&self, card: &Card) -> Result<Link> {
        let repository = &self.api.repository;
        if let Some(link) = Link::of(card, repository.id)? {
            return Ok(link);
        }
        let (mut link, own_issues) = (Link::to(repository.id), format!("{}/issues/", repository.html_url));
        if let Some(issue) =
            card.field(Field::Issue).filter(|url| url.starts_with(&own_issues)).and_then(number_in)
        {
            link.issue = (self.api.issue_state(issue)? == State::Open).then_some(issue);
        }
        Ok(link)
    }

    /// One that a person has opened, or that we have just before a kill. The latter may even be closed by now.
    fn unnoted_pull(&self, card: &Card) -> Result<Option<Pull>> {
        let (key, last) = (self.mark(card, "").card, card.field(Field::PullRequest).and_then(number_in));
        let mut pulls = self.api.pulls_from(&workspace::branch(card.id))?;
        pulls.sort_by_key(|pull| (pull.state() != PullState::Open, pull.number));
        for pull in pulls {
            let is_its_own = Mark::of(pull.body.as_deref().unwrap_or_default()).map(|mark| mark.card == key);
            match (pull.state(), is_its_own) {
                (PullState::Open, Some(false)) => bail!(
                    "its branch is that of {}, which is for a card of another board. Close that, or let all machines share \
                     one board with `karr remote`",
                    pull.html_url
                ),
                (PullState::Open, _) => return Ok(Some(pull)),
                (_, Some(true)) if Some(pull.number) > last => return Ok(Some(pull)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn review(&self, card: &Card, pull: Option<&Pull>) -> Result<Option<Review>> {
        let Some(proposal) =
            Inspector::new(&self.machine.config, self.checkout, &self.facts)?.proposal(card)?
        else {
            return Ok(None);
        };
        let base = workspace::branch_on_origin(&proposal.base.name).with_context(|| {
            format!("it was cut from {0}, which is no branch of the forge; write `base: origin/{0}`, and `revise --fresh`", proposal.base.name)
        })?;
        let has_its_work = |parent| {
            let pushed = self.workspaces.origin_tip(parent);
            let shared = pushed.and_then(|pushed| self.workspaces.repo().fork_point(pushed, proposal.commit));
            shared.is_some_and(|shared| !self.workspaces.repo().leads_to(shared, proposal.base.commit))
        };
        let target = proposal
            .parent
            .map_or(Some(base.to_owned()), |id| has_its_work(id).then(|| workspace::branch(id)));
        let described = pull.and_then(|pull| Mark::of(pull.body.as_deref()?));
        let shown = pull.filter(|pull| pull.head() == Some(proposal.commit));
        Ok(Some(Review {
            pushed: self.workspaces.origin_tip(card.id),
            is_description_stale: described.is_some_and(|mark| mark.post != posts::version_of(&proposal)),
            ci: shown.map(|pull| self.verdict(&proposal, pull)).transpose()?,
            target,
            proposal,
        }))
    }

    fn verdict(&self, proposal: &Proposal, pull: &Pull) -> Result<Verdict> {
        let checks_of = |commit| self.api.dialect.checks(&self.api, commit);
        let own = checks_of(proposal.commit)?;
        let beneath = proposal
            .parent
            .and_then(|parent| self.workspaces.origin_tip(parent))
            .unwrap_or(proposal.base.commit);
        let checks = if ci::needs_comparison(&own) { checks_of(beneath)? } else { Vec::new() };
        let age = clock::between(pull.updated_at, clock::now());
        Ok(ci::judge(&own, &Beneath { checks: &checks, has_ci_files: proposal.base_has_ci }, age))
    }

    /// Everything on its open pull request counts. On its issue, only a reply to a notice does.
    fn remarks(&self, card: &Card, now: &Situation) -> Result<Vec<Remark>> {
        let pull = now.open_pull().map(|pull| pull.number);
        let mut remarks = pull.map(|pull| self.all_remarks_on(pull)).transpose()?.unwrap_or_default();
        let notice = now.link.notice.as_ref().filter(|notice| Some(&notice.topic) == now.topic.as_ref());
        if let Some(notice) = notice.filter(|notice| Some(notice.thread) != pull) {
            let comments = self.api.dialect.comments(&self.api, notice.thread)?;
            remarks.extend(
                comments.iter().filter(|comment| comment.id > notice.comment).map(|comment| comment.remark()),
            );
        }
        remarks.retain(|remark| !now.link.heard.contains(&remark.id));
        if let Blocker::Question(id) = card.blocker {
            // Only what follows the question answers it. The rest keeps until the card is free.
            let Some((question, notice)) = self.question(id).zip(notice) else { return Ok(Vec::new()) };
            remarks.retain(|remark| {
                remark.follows(notice.comment) && question.answer_in(&remark.text).is_some()
            });
        }
        self.writers.words_in(&self.api, remarks)
    }

    pub(super) fn all_remarks_on(&self, pull: u64) -> Result<Vec<Remark>> {
        let (api, dialect) = (&self.api, self.api.dialect);
        let comments = Vec::from_iter(dialect.comments(api, pull)?.iter().map(|comment| comment.remark()));
        Ok([comments, dialect.reviews(api, pull)?].concat())
    }

    fn notice(&self, card: &Card, now: &Situation) -> Option<String> {
        match (&card.blocker, &now.review) {
            (Blocker::Question(id), _) => Some(posts::blocked(card.id, &self.question(*id)?.text)),
            (Blocker::Run, _) => {
                Some(posts::blocked(card.id, card.block_reason.as_deref().unwrap_or("no reason given")))
            }
            (_, None) => None,
            (_, Some(review)) => match &review.proposal.evidence.obstacle {
                Some(
                    why @ (Obstacle::Rejected(_)
                    | Obstacle::Outdated(_)
                    | Obstacle::DroppedBase
                    | Obstacle::Secret(_)),
                ) => Some(posts::stuck(card.id, &why.to_string())),
                Some(_) => None,
                None if review.proposal.content == Content::Empty => {
                    Some(posts::empty(&review.proposal.evidence))
                }
                None => review.is_held_for_its_ci_files().then(|| posts::held_for_ci_files(&review.proposal)),
            },
        }
    }
}
