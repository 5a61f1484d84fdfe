//! What people have said to a card that its agent is to hear now, and what they are to be told about it.

use anyhow::Result;

use super::api::{Remark, Right, Weight};
use super::ci::Verdict;
use super::intake::MAY_BE_EDITED;
use super::link::Concern;
use super::next::{Doubt, Review, Situation};
use super::phase::Phase;
use super::posts::{self, Mark};
use super::visit::Visit;
use crate::board::{Blocker, Card};
use crate::delivery::{Content, Obstacle};

/// A bot that comments on each push would otherwise keep one card's agent running for ever.
const MOST_RETURNS: u32 = 5;

impl Visit<'_> {
    /// The remarks that are due, and what else has been said against a merge.
    pub(super) fn listen(&self, card: &Card, now: &Situation) -> Result<(Vec<Remark>, Option<Doubt>)> {
        let (mut unheard, mut doubt) = (Vec::new(), None);
        for remark in self.said_to(now)? {
            let is_heard = now.link.heard.contains(&remark.id);
            let Some(login) =
                remark.author.clone().filter(|_| !is_heard || remark.weight == Weight::Objection)
            else {
                continue;
            };
            match self.writers.right_of(&self.api, &login)? {
                Right::Granted if is_heard => doubt = Some(Doubt::ChangesRequested(login)),
                Right::Granted => unheard.push(remark),
                Right::Unknown => doubt = Some(Doubt::UnknownVoice(login)),
                Right::Lacking => {}
            }
        }
        let is_stopped = now.phase == Phase::InReview && now.link.returns >= MOST_RETURNS;
        if is_stopped && !unheard.is_empty() && !unheard.iter().any(says_go) {
            return Ok((Vec::new(), Some(Doubt::ManyReturns)));
        }
        Ok((if now.phase == Phase::Asking { self.answers(card, now, unheard) } else { unheard }, doubt))
    }

    /// Everything on its open pull request counts. On its issue, only what follows a notice does.
    fn said_to(&self, now: &Situation) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        if let Some((issue, notice)) = now.link.issue.zip(now.link.first_on_issue) {
            let comments = self.api.dialect.comments(&self.api, issue)?;
            remarks.extend(comments.iter().filter(|comment| comment.id > notice).map(|it| it.remark()));
        }
        if let Some(pull) = now.open_pull() {
            remarks.extend(self.all_remarks_on(pull.number)?);
        }
        // Our own posts cannot be told by their login, which the owner may share.
        remarks.retain(|remark| Mark::of(&remark.text).is_none() && !self.is_ignored(remark));
        Ok(remarks)
    }

    fn is_ignored(&self, remark: &Remark) -> bool {
        let author = remark.author.as_deref().unwrap_or_default();
        self.settings.ignored.iter().any(|login| login.eq_ignore_ascii_case(author))
    }

    pub(super) fn all_remarks_on(&self, pull: u64) -> Result<Vec<Remark>> {
        let (api, dialect) = (&self.api, self.api.dialect);
        let comments = Vec::from_iter(dialect.comments(api, pull)?.iter().map(|comment| comment.remark()));
        Ok([comments, dialect.reviews(api, pull)?].concat())
    }

    /// Only what follows a question answers it. What was written before keeps until then.
    fn answers(&self, card: &Card, now: &Situation, mut unheard: Vec<Remark>) -> Vec<Remark> {
        let notice = now.link.notice.as_ref().filter(|notice| Some(&notice.topic) == now.topic.as_ref());
        let is_reply = |remark: &Remark| notice.is_some_and(|notice| notice.precedes(remark));
        if let Blocker::Question(id) = card.blocker {
            let Some(question) = self.question(id) else { return Vec::new() };
            unheard.retain(|remark| is_reply(remark) && question.answer_in(&remark.text).is_some());
            return unheard;
        }
        let is_answered = unheard.iter().any(|it| is_reply(it) && (says_go(it) || !may_be_edited(card)));
        if is_answered { unheard } else { Vec::new() }
    }

    pub(super) fn notice(&self, card: &Card, now: &Situation) -> Option<(Concern, String)> {
        let reason = match card.blocker {
            Blocker::Question(id) => self.question(id)?.text,
            Blocker::Run if may_be_edited(card) => return Some((Concern::Block, posts::may_be_edited(card))),
            Blocker::Run => card.why_blocked().to_owned(),
            _ => return about_delivery(now, now.review.as_ref()?),
        };
        Some((Concern::Block, posts::blocked(card.id, &reason)))
    }
}

fn about_delivery(now: &Situation, review: &Review) -> Option<(Concern, String)> {
    let evidence = &review.proposal.evidence;
    Some(match (&evidence.obstacle, &review.ci) {
        (
            Some(
                why @ (Obstacle::Rejected(_)
                | Obstacle::Outdated(_)
                | Obstacle::DroppedBase
                | Obstacle::Secret(_)),
            ),
            _,
        ) => (Concern::Obstacle, posts::stuck(evidence.card, &why.to_string())),
        (Some(_), _) => return None,
        _ if now.doubt == Some(Doubt::ManyReturns) => {
            (Concern::ManyReturns, posts::many_returns(evidence.card, now.link.returns))
        }
        _ if review.is_held_for_its_ci_files() => {
            (Concern::CiFiles, posts::held_for_ci_files(&review.proposal))
        }
        (_, Some(Verdict::Red(failed))) if !now.may_return_from_ci(review) => {
            (Concern::RedCi, posts::still_red(evidence.card, &super::ci::names(failed)))
        }
        _ if review.proposal.content == Content::Empty || evidence.is_unchanged => {
            (Concern::NoChange, posts::no_change(evidence))
        }
        _ => return None,
    })
}

fn may_be_edited(card: &Card) -> bool {
    card.block_reason.as_deref() == Some(MAY_BE_EDITED)
}

/// A phone may capitalise it.
pub fn says_go(remark: &Remark) -> bool {
    remark
        .text
        .lines()
        .any(|line| line.split_whitespace().next().is_some_and(|it| it.eq_ignore_ascii_case("/go")))
}
