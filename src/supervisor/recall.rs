//! What a run takes over from the earlier ones on its card, and what it leaves for the next.

use std::path::Path;

use anyhow::Result;
use tracing::warn;

use super::recap::{BaseNews, BranchNews, Recap};
use super::worktrees::Ready;
use crate::agent::{Agent, Conversation};
use crate::base::clock;
use crate::board::{CardId, Identity};
use crate::classify::Class;
use crate::git::{Commit, Repo};
use crate::run::{Judged, LastRun, LastRuns, Left, Pass, RunEnd, Told};
use crate::workspace::Drafts;

/// The most commits that a prompt lists.
const MOST_COMMITS: usize = 20;
/// The most of the owner's uncommitted paths that are kept out of a prompt.
const MOST_FOREIGN: usize = 1000;

/// The state of a card's work as a run is about to start.
pub struct Recall<'a> {
    ready: Option<&'a Ready>,
    repo: Option<&'a Repo>,
    store: LastRuns,
    /// The assigned card, or else the one that the agent holds from an earlier run.
    pub card: Option<CardId>,
    pub last: Option<LastRun>,
    head: Option<Commit>,
    drafts: Drafts,
}

impl<'a> Recall<'a> {
    pub fn take(pass: &Pass<'a>, ready: Option<&'a Ready>) -> Recall<'a> {
        let (store, facts) = (LastRuns::of(pass.checkout), &pass.facts);
        store.prune(&facts.board);
        let card = pass.card().or_else(|| facts.held_cards(clock::now()).first().copied());
        let last =
            card.and_then(|id| store.load(Some(id))).filter(|last| last.card.matches(&identity(pass, card)));
        Recall {
            ready,
            repo: pass.checkout.repo(),
            store,
            card,
            last,
            head: head(pass, ready),
            drafts: drafts(pass, ready),
        }
    }

    /// The conversation that the agent goes on with in `dir`, if any.
    pub fn conversation(&self, pass: &Pass, agent: &Agent, dir: &Path) -> Option<Conversation> {
        let resumable = self.last.as_ref()?.resumable(agent, &pass.facts.settings, dir);
        if self.has_lost_commits() { None } else { resumable.cloned() }
    }

    /// An owner who throws a card's commits away wants a new start, and its conversation would take them for done.
    fn has_lost_commits(&self) -> bool {
        let tips = self.last.as_ref().and_then(|last| last.tip).zip(self.head);
        self.repo.zip(tips).is_some_and(|(repo, (tip, head))| !repo.leads_to(tip, head))
    }

    /// `None` for a card's first run.
    pub fn recap(&self) -> Option<Recap<'_>> {
        let (card, last) = (self.card?, self.last.as_ref());
        let commits = self.commits().inspect_err(|error| warn!("{error:#}")).unwrap_or_default();
        let mut uncommitted = self.drafts.paths.clone();
        uncommitted.retain(|path| !last.is_some_and(|last| last.foreign.contains(path)));
        // Another machine may have worked in a worktree's commits. In the checkout, only a run of ours is known of.
        let has_work = self.ready.is_some() && !(commits.is_empty() && uncommitted.is_empty());
        (last.is_some() || has_work).then(|| Recap {
            card,
            end: last.map(|last| &last.end),
            branch: self.branch_news(),
            commits,
            uncommitted,
            base: self.base_news(),
        })
    }

    fn branch_news(&self) -> BranchNews {
        let added = || {
            let (ready, tip) = (self.ready?, self.last.as_ref()?.tip?);
            let ours =
                ready.note.dependencies.iter().map(|(_, commit)| *commit).chain([tip, ready.base.commit]);
            self.repo?.subjects(self.head?, ours, 1).ok()?.pop()
        };
        if self.has_lost_commits() {
            BranchNews::Discarded
        } else if added().is_some() {
            BranchNews::AddedTo
        } else {
            BranchNews::AsLeft
        }
    }

    fn commits(&self) -> Result<Vec<String>> {
        let (tip, mut others) = match (self.ready, &self.last) {
            (Some(ready), _) => {
                (self.head, ready.note.dependencies.iter().map(|(_, commit)| *commit).collect())
            }
            // What the checkout has gained since that run is the owner's, or another card's.
            (None, Some(last)) if !self.has_lost_commits() => (last.tip, Vec::new()),
            (None, _) => (None, Vec::new()),
        };
        others.extend(self.start());
        self.repo.zip(tip).map_or(Ok(Vec::new()), |(repo, tip)| repo.subjects(tip, others, MOST_COMMITS))
    }

    fn start(&self) -> Option<Commit> {
        match self.ready {
            Some(ready) => ready.note.base,
            None if self.has_lost_commits() => self.head,
            None => self.last.as_ref().map_or(self.head, |last| last.start),
        }
    }

    fn base_news(&self) -> BaseNews {
        let last = self.last.as_ref();
        let Some(Ready { base, note, .. }) = self.ready else {
            let has_moved = last.and_then(|last| last.tip).is_some_and(|tip| Some(tip) != self.head);
            return if has_moved { BaseNews::CheckoutMoved } else { BaseNews::CheckoutStill };
        };
        if note.base != Some(base.commit) {
            BaseNews::Ahead(base.clone())
        } else if last.and_then(|last| last.base).is_some_and(|was| was != base.commit) {
            BaseNews::Merged(base.clone())
        } else {
            BaseNews::Still(base.clone())
        }
    }

    /// The record of the run that is starting, as it is to be read if that run's supervisor is killed.
    pub fn record(&self, pass: &Pass, agent: &Agent, dir: &Path, told: Told) -> LastRun {
        LastRun {
            card: identity(pass, self.card),
            end: RunEnd::Signal,
            agent: LastRun::key_of(agent),
            dir: dir.to_owned(),
            conversation: None,
            told,
            start: self.start(),
            tip: None,
            foreign: self.last.as_ref().map_or_else(|| self.owners_drafts(), |last| last.foreign.clone()),
            base: self.ready.map(|ready| ready.base.commit),
        }
    }

    fn owners_drafts(&self) -> Vec<String> {
        if self.ready.is_some() {
            Vec::new()
        } else {
            self.drafts.paths.iter().take(MOST_FOREIGN).cloned().collect()
        }
    }

    pub fn keep(&self, record: &LastRun, conversation: Option<Conversation>) {
        // A worktree's commits are not saved before its run is over.
        let tip =
            if self.ready.is_some() { self.head } else { self.repo.and_then(|repo| repo.commit("HEAD")) };
        self.store.save(self.card, &LastRun { tip, ..self.with_conversation(record.clone(), conversation) });
    }

    fn with_conversation(&self, mut record: LastRun, conversation: Option<Conversation>) -> LastRun {
        // A CLI may drop a prompt that got no answer, so what was new in it is still new.
        if let Some(last) = &self.last
            && conversation.as_ref().is_some_and(Conversation::was_resumed_in_vain)
        {
            record.told = last.told.clone();
        }
        LastRun { conversation, ..record }
    }

    /// Whether the run was only a try that the provider refused, and so takes nothing from what is remembered.
    fn was_a_probe(&self, pass: &Pass, last: &LastRun, record: &LastRun, judged: &Judged) -> bool {
        // A conversation can be what makes a server fail.
        let may_be_its_doing = matches!(judged.end, RunEnd::Failed { class: Class::Server, .. });
        let is_worth_keeping = judged.conversation.as_ref().is_some_and(Conversation::was_ever_answered);
        judged.could_not_work
            && judged.card == self.card
            && (last.agent != record.agent || (is_worth_keeping && !may_be_its_doing))
            // A plain command does not tell of its answers.
            && record.tip == self.head
            && !self.have_drafts_changed(pass)
    }

    /// Files the record under the card that the run has left unfinished.
    pub fn close(&self, pass: &Pass, record: LastRun, judged: &Judged) {
        let mut record = self.with_conversation(record, judged.conversation.clone());
        (record.card, record.tip) = (identity(pass, judged.card), head(pass, self.ready));
        record.end =
            if judged.left(pass) == Some(Left::Blocked) { RunEnd::Blocked } else { judged.end.clone() };
        if judged.card != self.card {
            (record.start, record.foreign) = (self.head, self.owners_drafts());
        }
        if let Some(last) = self.last.as_ref().filter(|last| self.was_a_probe(pass, last, &record, judged)) {
            record = last.clone();
        }
        if judged.card != self.card {
            self.store.forget(self.card);
        }
        if pass.card().is_none() {
            self.store.forget(None);
        }
        if judged.card.is_some() {
            self.store.save(judged.card, &record);
        }
    }

    /// Whether the run has changed what is uncommitted.
    pub fn have_drafts_changed(&self, pass: &Pass) -> bool {
        drafts(pass, self.ready) != self.drafts
    }
}

fn identity(pass: &Pass, card: Option<CardId>) -> Identity {
    let card = card.and_then(|id| pass.facts.board.cards.get(&id));
    pass.checkout.board.as_ref().zip(card).map(|(board, card)| board.identity(card)).unwrap_or_default()
}

/// For a worktree, its last saved commit.
fn head(pass: &Pass, ready: Option<&Ready>) -> Option<Commit> {
    match ready {
        Some(ready) => pass.workspaces().ok()?.note(ready.worktree.card).ok()??.tip,
        None => pass.checkout.repo()?.commit("HEAD"),
    }
}

/// What cannot be listed, as in a worktree that its agent has removed, counts as nothing.
fn drafts(pass: &Pass, ready: Option<&Ready>) -> Drafts {
    let found: Option<Result<Drafts>> = match ready {
        Some(ready) => Some(ready.worktree.drafts()),
        None => pass.checkout.repo().map(Drafts::in_checkout),
    };
    found.and_then(|found| found.inspect_err(|error| tracing::info!("{error:#}")).ok()).unwrap_or_default()
}
