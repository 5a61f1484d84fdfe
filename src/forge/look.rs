//! Gathers a card's [`Situation`] from the board, the repository and the forge. It changes nothing.

use anyhow::{Context, Result, bail};

use super::api::{Pull, PullState, State};
use super::ci::{self, Beneath, Verdict};
use super::link::{Link, number_in};
use super::next::{Review, Situation};
use super::phase::{Phase, phase_of, topic_of};
use super::posts::{self, Mark};
use super::visit::Visit;
use crate::base::clock;
use crate::board::{Card, Field};
use crate::delivery::{Inspector, Proposal};
use crate::workspace;

impl Visit<'_> {
    pub(super) fn situation(&self, card: &Card) -> Result<Situation> {
        let (api, phase, link) = (&self.api, phase_of(card, &self.facts), self.link_of(card)?);
        // The issue is read first. If a merge has closed it, the pull request then shows that merge.
        let issue = link.issue.filter(|_| !phase.is_over());
        let issue = issue.map(|issue| api.issue_state(issue)).transpose()?.flatten();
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
            shows_dropped_work: card.field(Field::Commit).is_none()
                || (card.field(Field::Restarted).is_some() && self.predates(closed, card)),
            bases: self.bases_of(card)?,
            has_lost_its_base: closed.map(|pull| api.dialect.has_lost_its_base(api, pull)).transpose()?
                == Some(true),
            is_built_on: phase.is_over() && api.open_pulls()?.iter().any(|pull| pull.base() == branch),
            topic: topic_of(card, phase),
            link,
            issue,
            pull,
            remarks: Vec::new(),
            doubt: None,
            notice: None,
            review: None,
        };
        if phase == Phase::InReview {
            now.review = self.review(card, now.open_pull())?;
        }
        if matches!(phase, Phase::Queued | Phase::Asking | Phase::InReview) {
            (now.remarks, now.doubt) = self.listen(card, &now)?;
            now.notice = self.notice(card, &now);
        }
        Ok(now)
    }

    /// Whether the pull request's commit was made before the card was, or before that was started afresh.
    fn predates(&self, pull: Option<&Pull>, card: &Card) -> bool {
        let identity = self.board.identity(card);
        pull.and_then(Pull::head)
            .is_some_and(|head| matches!(self.workspaces.is_older(head, &identity), Ok(true)))
    }

    /// The default branch may have been renamed since the card was cut from it.
    fn bases_of(&self, card: &Card) -> Result<Vec<String>> {
        let own = self.workspaces.base_branch_of(card)?.or(self.facts.settings.base.clone());
        let own = own.as_deref().and_then(workspace::branch_on_origin).map(str::to_owned);
        Ok(own.into_iter().chain(self.api.repository.default_branch.clone()).collect())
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
            link.issue = (self.api.issue_state(issue)? != Some(State::Closed)).then_some(issue);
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
                (PullState::Open, None) if self.predates(Some(&pull), card) => bail!(
                    "its branch is that of {}, which is older than the card; merge or close that, and the card gets a pull \
                     request of its own",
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
}
