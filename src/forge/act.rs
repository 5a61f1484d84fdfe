//! Takes the step that [`super::next`] has chosen for a card. Each is safe to repeat after a kill.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::api::{Check, Merging, Pull, PullState, Remark, State};
use super::link::{Link, Notice};
use super::next::{Situation, Step, ci_failure_id};
use super::phase::Phase;
use super::posts::{self, Mark};
use super::talk::says_go;
use super::visit::{Passing, Then, Visit};
use crate::base::{clock, secrets, text};
use crate::board::{ARCHIVED, Actor, Blocker, Card, Field, Sender};
use crate::delivery::{self, Answer, Proposal, Store};
use crate::git::{Commit, ORIGIN};
use crate::run::lease::Lease;
use crate::run::{self, LONGEST_FEEDBACK};
use crate::workspace::{self, Base};

/// Of all that the agent is told of a failure of CI.
const MOST_CHECKS: usize = 3;
const END_OF_LOG: usize = 4000;

impl Visit<'_> {
    pub(super) fn take(&mut self, step: Step, card: &Card, now: &Situation) -> Result<Then> {
        let pull = || now.pull.as_ref().context("it has no pull request");
        let proposal = || now.review.as_ref().map(|review| &review.proposal).context("it has no commit here");
        let done = match step {
            Step::NotePull => self.note_pull(card, now, pull()?)?,
            Step::ForgetPull => {
                self.relink(card, &Link { pull: None, ..now.link.having_heard([]) })?;
                "its pull request is gone, and it gets a new one once it is in review".to_owned()
            }
            Step::Finish(landed) => self.finish(card, now, landed)?,
            Step::Reject => {
                let why = format!("{} was closed.", pull()?.html_url);
                Answer::on_fresh(self.machine, self.checkout, &Actor::foundation())?
                    .reject(card.id, Some(&why))?;
                format!("rejected, as {why}")
            }
            Step::Withdraw => self.withdraw(card)?,
            Step::PassOnRemarks => return self.pass_on(card, now),
            Step::ReturnFromCi(failed) => self.return_from_ci(card, now, (proposal()?.commit, &failed))?,
            Step::ReturnToMerge => {
                let why = "Somebody has pushed to its branch during the last run. Keep their commits as well as yours.";
                self.send_back(card, (Sender::Landing, why), &now.link.having_heard([]))?;
                "sent back, as somebody has pushed to its branch during its run".to_owned()
            }
            Step::ForgetNotice => return self.relink(card, &now.link.having_heard([])).map(|()| Then::GoOn),
            Step::Unlink => return self.unlink(card, now).map(|()| Then::GoOn),
            Step::Push => self.push(card, proposal()?.commit)?,
            Step::OpenPull(target) => {
                let (branch, description) =
                    (workspace::branch(card.id), self.description(card, now, proposal()?));
                let opened = self.api.open_pull([&branch, &target], &posts::title(card), &description)?;
                let Some(pull) = opened else { return Ok(Then::Wait) };
                self.note_pull(card, now, &pull)?
            }
            Step::Retarget(target) => {
                self.api.edit_pull(pull()?.number, "base", &target)?;
                format!("its pull request now goes to {target}")
            }
            Step::Describe => {
                self.api.edit_pull(pull()?.number, "body", &self.description(card, now, proposal()?))?;
                "its pull request has the new evidence".to_owned()
            }
            Step::PostNotice(thread) => self.post_notice(card, now, thread)?,
            Step::Merge => return self.merge(card, pull()?, proposal()?),
            Step::ClosePull => {
                let why = if now.phase == Phase::Landed { "is done without it" } else { "was archived" };
                self.post_once(pull()?.number, &self.mark(card, "closing"), &posts::closing(card.id, why))?;
                self.api.edit_pull(pull()?.number, "state", "closed")?;
                format!("its pull request is closed, as the card {why}")
            }
            Step::CloseIssue(issue) => {
                if self.api.issue_state(issue)? == Some(State::Open) {
                    self.api.close_issue(issue)?;
                }
                self.relink(card, &Link { issue: None, ..now.link.clone() })?;
                format!("issue #{issue} is closed")
            }
            Step::Rest => return Ok(Then::Wait),
        };
        self.event(card.id, &done);
        Ok(Then::GoOn)
    }

    fn note_pull(&mut self, card: &Card, now: &Situation, pull: &Pull) -> Result<String> {
        let mut link = Link { pull: Some(pull.number), first_on_issue: None, ..now.link.clone() };
        // Whatever was said on one that somebody else opened has been dealt with in their way.
        if Mark::of(pull.body.as_deref().unwrap_or_default()).is_none() {
            link.heard.extend(self.all_remarks_on(pull.number)?.into_iter().map(|remark| remark.id));
        }
        self.amend(card, |card, _| {
            card.set_field(Field::PullRequest, Some(pull.html_url.clone()));
            link.write_to(card)
        })?;
        Ok(format!("its pull request is {}", pull.html_url))
    }

    fn description(&self, card: &Card, now: &Situation, proposal: &Proposal) -> String {
        self.mark(card, &posts::version_of(proposal)).on(&posts::description(proposal, now.link.issue))
    }

    fn push(&self, card: &Card, commit: Commit) -> Result<String> {
        // The run that made it may not have known the token, or all the variables that this process has.
        let secret = self.workspaces.secret_in(commit)?;
        ensure!(
            secret.is_none(),
            "it is not pushed, as a commit contains the value of {}; `revise --fresh` it",
            secret.unwrap_or_default()
        );
        let aside = self.workspaces.publish(card.id, commit).context("its branch cannot be pushed")?;
        let aside = aside.map(|name| format!("; the commits that somebody else had there are now on {name}"));
        Ok(format!(
            "{} is pushed, at {}{}",
            workspace::branch(card.id),
            commit.short(),
            aside.unwrap_or_default()
        ))
    }

    fn finish(&mut self, card: &Card, now: &Situation, landed: Commit) -> Result<String> {
        let merged = now.pull.as_ref().filter(|pull| pull.merge_commit() == Some(landed));
        let proposal = now.review.as_ref().map(|review| &review.proposal);
        // If a person added to the branch and it went with the merge, that commit has never come here.
        let is_here = |commit: &Commit| self.workspaces.repo().commit(&commit.to_string()).is_some();
        let commit =
            merged.and_then(Pull::head).filter(is_here).or(self.workspaces.whereabouts(card)?.commit());
        let name = merged
            .map(|pull| format!("{ORIGIN}/{}", pull.base()))
            .or(proposal.map(|it| it.base.name.clone()));
        let base = Base { name: name.unwrap_or_default(), commit: landed };
        let card = self.amend_unchanged(card, |card, config| {
            card.move_released(config, config.final_status(), clock::now())?;
            card.unblock();
            delivery::set_landed(card, commit.unwrap_or(landed), landed);
            now.link.write_to(card)
        })?;
        let news = format!("landed, as {} has it at {}", base.name, landed.short());
        // The cards that are built on it are judged by the base that has it.
        self.fetch()?;
        delivery::note_merge((self.machine, self.checkout, &self.facts), &card, base).map(|()| news)
    }

    /// Its work stays on its branch here, since nobody has said anything against that.
    fn withdraw(&mut self, card: &Card) -> Result<String> {
        self.amend_unchanged(card, |card, config| {
            card.move_released(config, ARCHIVED, clock::now())?;
            card.unblock();
            card.append_note("It is withdrawn, as its issue was closed.");
            Ok(())
        })?;
        Ok("withdrawn, as its issue was closed".to_owned())
    }

    fn pass_on(&mut self, card: &Card, now: &Situation) -> Result<Then> {
        if let (Blocker::Question(id), Some(reply)) = (&card.blocker, now.remarks.first()) {
            return self.answer(card, now, (*id, reply));
        }
        // A run that began meanwhile would never hear the words, and its delivery would wipe them out.
        let _turn = if now.phase == Phase::Queued {
            let Some(lock) = run::card_lock(self.checkout, card.id)? else { return Ok(Then::Wait) };
            let lease = Lease::new(card.id, &self.id, "", &self.facts.settings);
            if !self.win(&lease)? {
                return Ok(Then::Wait);
            }
            Some((lock, self.held(lease)))
        } else {
            None
        };
        let earlier = card.returned().filter(|_| now.phase == Phase::Queued).map(|(_, words)| words);
        let (words, heard) = fit(earlier, &now.remarks);
        if heard.is_empty() {
            return Ok(Then::Wait);
        }
        let mut link = now.link.having_heard(heard.iter().map(|it| it.id.clone()));
        link.returns = if now.remarks.iter().any(says_go) { 0 } else { link.returns };
        link.returns += u32::from(now.phase == Phase::InReview);
        self.send_back(card, (Sender::Forge, &words), &link)?;
        let authors = BTreeSet::from_iter(heard.iter().filter_map(|remark| remark.author.as_deref()));
        self.event(
            card.id,
            &format!("sent back with the words of {}", text::some_of(&Vec::from_iter(authors), 5)),
        );
        Ok(Then::GoOn)
    }

    /// The mailbox gives the answer to the card, as it does any other.
    fn answer(&mut self, card: &Card, now: &Situation, (id, reply): (u64, &Remark)) -> Result<Then> {
        let (mailbox, question) = self.mailbox.zip(self.question(id)).context(Passing)?;
        let (answer, login) = (
            question.answer_in(&reply.text).unwrap_or_default(),
            reply.author.as_deref().unwrap_or_default(),
        );
        mailbox.answer(id, text::head(&answer, LONGEST_FEEDBACK), login)?;
        let mut link = now.link.clone();
        link.heard.insert(reply.id.clone());
        self.event(card.id, &format!("{login} has answered question #{id}"));
        self.relink(card, &link).map(|()| Then::Wait)
    }

    fn return_from_ci(
        &mut self,
        card: &Card,
        now: &Situation,
        (commit, failed): (Commit, &[Check]),
    ) -> Result<String> {
        let mut reports = Vec::new();
        for check in failed.iter().take(MOST_CHECKS) {
            let log = self.api.log_of(commit, check)?.map(|log| format!("\nIts log ends:\n{}", end_of(&log)));
            let report = secrets::mask(&format!("The check \"{}\" has failed. {}", check.name, check.report));
            reports.push(format!("{}{}", text::head(&report, 1000), log.unwrap_or_default()));
        }
        let link =
            Link { ci_returns: now.link.ci_returns + 1, ..now.link.having_heard([ci_failure_id(commit)]) };
        self.send_back(card, (Sender::Ci, &text::printable(&reports.join("\n\n"))), &link)?;
        Ok(format!("sent back by CI, for {}", super::ci::names(failed)))
    }

    fn send_back(&self, seen: &Card, said: (Sender, &str), link: &Link) -> Result<()> {
        let actor = Actor::foundation();
        let sent = Answer::on_fresh(self.machine, self.checkout, &actor)?.pass_on(seen.id, said, |card| {
            ensure!(card == seen, "the card has just changed");
            link.write_to(card)
        });
        sent.context(Passing)
    }

    fn post_notice(&mut self, card: &Card, now: &Situation, thread: u64) -> Result<String> {
        let ((concern, text), topic) =
            now.notice.clone().zip(now.topic.clone()).context("it has nothing to say")?;
        let mut link = Link { notices: now.link.notices + 1, ..now.link.clone() };
        let is_on_the_issue = link.issue == Some(thread);
        let reviews =
            if is_on_the_issue { Vec::new() } else { self.api.dialect.reviews(&self.api, thread)? };
        let earlier =
            reviews.into_iter().map(|remark| remark.id).filter(|id| !link.heard.contains(id)).collect();
        let comment =
            self.post_once(thread, &self.mark(card, &format!("notice{}-{topic}", link.notices)), &text)?;
        let concerns =
            link.notice.take().into_iter().flat_map(|posted| posted.concerns).chain([concern]).collect();
        link.notice = Some(Notice { topic, concerns, comment, earlier });
        link.first_on_issue = link.first_on_issue.or(is_on_the_issue.then_some(comment));
        self.relink(card, &link)?;
        Ok(format!("a comment on #{thread} says what it waits for"))
    }

    /// Returns the comment's id. Anybody can write a mark, so only a writer's is believed.
    fn post_once(&self, thread: u64, mark: &Mark, text: &str) -> Result<u64> {
        for comment in self.api.dialect.comments(&self.api, thread)? {
            let Remark { author, text, .. } = comment.remark();
            if Mark::of(&text).as_ref() == Some(mark) && self.writers.include(&self.api, author.as_deref())? {
                return Ok(comment.id);
            }
        }
        Ok(self.api.comment(thread, &mark.on(text))?.id)
    }

    fn merge(&mut self, card: &Card, pull: &Pull, proposal: &Proposal) -> Result<Then> {
        let title = format!("Merge card {}: {}", card.id, posts::title(card));
        match self.api.dialect.merge(&self.api, pull.number, proposal.commit, &title)? {
            Merging::Made => {
                self.event(card.id, &format!("its pull request is merged, at {}", proposal.commit.short()));
                Ok(Then::GoOn)
            }
            Merging::Busy => Ok(Then::Wait),
            Merging::Refused(why) => {
                let why =
                    format!("{why}; see to that at {}, and merge it there or accept it again", pull.html_url);
                self.event(card.id, &format!("not landed, as {why}"));
                Store::of(self.checkout).note_refusal(card.id, why).map(|()| Then::Wait)
            }
        }
    }

    fn unlink(&mut self, card: &Card, now: &Situation) -> Result<()> {
        let merged = now.pull.as_ref().filter(|pull| pull.state() == PullState::Merged).and_then(Pull::head);
        let tips = Vec::from_iter(self.workspaces.whereabouts(card)?.commit().into_iter().chain(merged));
        if now.phase == Phase::Landed {
            self.workspaces.unshare(card.id, &tips)?;
        }
        if now.phase != Phase::Finished {
            self.workspaces.unpublish(card.id, &tips).context("its branch cannot be removed")?;
        }
        let forget = |card: &mut Card, _: &_| {
            card.set_field(Field::Forge, None);
            Ok(())
        };
        self.amend_unchanged(card, forget).map(drop)
    }

    fn relink(&mut self, card: &Card, link: &Link) -> Result<()> {
        self.amend(card, |card, _| link.write_to(card)).map(drop)
    }
}

/// As many remarks as a prompt has room for, after the `earlier` words. The others keep for the next return.
fn fit<'r>(earlier: Option<&str>, remarks: &'r [Remark]) -> (String, &'r [Remark]) {
    let mut words = earlier.unwrap_or_default().to_owned();
    for (count, remark) in remarks.iter().enumerate() {
        let whole = text::printable(remark.text.trim());
        let rest =
            if whole.len() > LONGEST_FEEDBACK - 200 { "\n[The rest is only on the forge.]" } else { "" };
        let author = remark.author.as_deref().unwrap_or_default();
        let said = format!("{author} wrote:\n{}{rest}", text::head(&whole, LONGEST_FEEDBACK - 200));
        if !words.is_empty() && words.len() + said.len() + 2 > LONGEST_FEEDBACK {
            return (words, &remarks[..count]);
        }
        words = if words.is_empty() { said } else { format!("{words}\n\n{said}") };
    }
    (words, remarks)
}

/// GitHub goes on with pages of tidying after the step that has failed, which it marks.
fn end_of(log: &str) -> String {
    let last_error =
        log.rfind("##[error]").map(|start| start + log[start..].find('\n').unwrap_or(log.len() - start));
    let lines = text::tail(&log[..last_error.unwrap_or(log.len())], 20 * END_OF_LOG).lines();
    let without_time = |line: &'_ str| match line.split_once("Z ") {
        Some((time, rest)) if time.len() < 32 && time.starts_with("20") => rest.to_owned(),
        _ => line.to_owned(),
    };
    let plain = console::strip_ansi_codes(&Vec::from_iter(lines.map(without_time)).join("\n")).into_owned();
    text::tail(&secrets::mask(&plain), END_OF_LOG).to_owned()
}
