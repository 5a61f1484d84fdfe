//! Which commits a card goes on from.
//!
//! A card's work may be on its branch here, in its shared ref and on `origin`'s branch. A tip that somebody has
//! discarded or rewritten is left out, whichever of these still has it.

use anyhow::Result;
use tracing::warn;

use super::{Base, Note, Workspaces, branch};
use crate::board::{CardId, Identity};
use crate::git::{Commit, ORIGIN};

/// A commit to start from, with where it comes from.
pub(super) type Source = (String, Commit);

pub(super) fn origin_ref(card: CardId) -> String {
    format!("refs/remotes/{ORIGIN}/{}", branch(card))
}

/// A place that has a card's work.
struct Holder {
    name: String,
    tip: Option<Commit>,
    /// The tips that were dropped here. Whoever then went back to one, or to a commit before it, meant to.
    has_dropped: Vec<Commit>,
}

impl Workspaces<'_> {
    /// Its branch on `origin`, as that was last fetched or pushed.
    pub fn origin_tip(&self, card: CardId) -> Option<Commit> {
        self.repo().commit(&origin_ref(card))
    }

    pub fn is_older(&self, tip: Commit, card: &Identity) -> Result<bool> {
        Ok(card.is_later_than(self.repo().commit_time(tip)?))
    }

    /// The tips that the card goes on from, its own first. None of them is in the base, or in another of them.
    pub(super) fn sources(&self, card: CardId, note: &mut Note, base: &Base) -> Result<Vec<Source>> {
        let repo = self.repo();
        let mut holders = self.local_holders(card, note)?;
        holders.push(self.shared_holder(card, note)?);
        holders.push(self.origin_holder(card, note, &holders)?);

        let mut sources: Vec<Source> = Vec::new();
        for Holder { name, tip, has_dropped } in holders {
            let Some(tip) = tip else { continue };
            let is_dropped = note
                .dropped
                .iter()
                .any(|dropped| !has_dropped.contains(dropped) && repo.leads_to(tip, *dropped));
            if !is_dropped
                && !sources.iter().any(|(_, other)| repo.leads_to(tip, *other))
                && !repo.has_work(base.commit, tip)?
            {
                match sources.iter().position(|(_, other)| repo.leads_to(*other, tip)) {
                    Some(behind) => sources[behind] = (name, tip),
                    None => sources.push((name, tip)),
                }
            }
        }
        Ok(sources)
    }

    /// The worktree and the branch. If the owner has reset or deleted the branch, the worktree's tip is dropped.
    fn local_holders(&self, card: CardId, note: &mut Note) -> Result<Vec<Holder>> {
        let (mut saved, local) = (note.tip, self.local_tip(card));
        let is_lost = |was: Commit| local.is_none_or(|now| !self.repo().leads_to(was, now));
        if local != saved && note.branch_at.is_some_and(is_lost) {
            saved.take().map(|tip| self.discard(card, note, tip)).transpose()?;
        }
        let holder = |name, tip| Holder { name, tip, has_dropped: note.dropped.clone() };
        Ok(vec![
            holder("its earlier work".to_owned(), saved),
            holder(format!("what is on {}", branch(card)), local),
        ])
    }

    /// The shared ref, whose note says what other machines have dropped.
    fn shared_holder(&self, card: CardId, note: &mut Note) -> Result<Holder> {
        let (tip, theirs) = (self.shared_tip(card), self.shared_note(card).unwrap_or_default());
        let name = "another machine's work on it".to_owned();
        if !theirs.card.matches(&note.card) {
            tip.map(|tip| self.discard(card, note, tip)).transpose()?;
            return Ok(Holder { name, tip: None, has_dropped: Vec::new() });
        }
        note.learn_from(&theirs);
        let news = Vec::from_iter(theirs.dropped.iter().filter(|tip| !note.dropped.contains(tip)));
        let is_rewritten = !news.is_empty();
        note.dropped.extend(news);
        // Their list may name only a later commit, which never came here.
        let mut has_dropped = theirs.dropped;
        if let Some((was, now)) = std::mem::replace(&mut note.shared_at, tip).zip(tip)
            && is_rewritten
            && !self.repo().leads_to(was, now)
        {
            self.discard(card, note, was)?;
            has_dropped.push(was);
        }
        // Only if one fetch has brought both can it be told that the branch has since gone back from there.
        if tip != note.tip && self.repo().remote()?.is_some_and(|remote| remote.name() == ORIGIN) {
            note.origin_at = theirs.origin_at.or(note.origin_at);
        }
        Ok(Holder { name, tip, has_dropped })
    }

    /// The branch on `origin`. If it was rewritten, its old tip is dropped, with all that `others` built on that.
    fn origin_holder(&self, card: CardId, note: &mut Note, others: &[Holder]) -> Result<Holder> {
        let (repo, name) = (self.repo(), format!("what is on {ORIGIN}/{}", branch(card)));
        let (tip, mut earlier) = (self.origin_tip(card), self.earlier_on_origin(card, note));
        note.origin_at = tip;
        let Some(tip) = tip else { return Ok(Holder { name, tip, has_dropped: Vec::new() }) };
        if others.iter().all(|other| other.tip.is_none()) && self.is_older(tip, &note.card)? {
            // It is the branch of an earlier card with this id.
            self.discard(card, note, tip)?;
            return Ok(Holder { name, tip: None, has_dropped: Vec::new() });
        }
        earlier.retain(|old| !repo.leads_to(*old, tip));
        for &old in &earlier {
            self.discard(card, note, old)?;
            for later in
                others.iter().filter_map(|other| other.tip).filter(|later| repo.leads_to(old, *later))
            {
                if !note.dropped.contains(&later) {
                    warn!(
                        "card #{card} goes on from {name}, which was rewritten; it had got as far as {later}"
                    );
                    self.discard(card, note, later)?;
                }
            }
        }
        let has_dropped = if earlier.is_empty() { Vec::new() } else { note.dropped.clone() };
        Ok(Holder { name, tip: Some(tip), has_dropped })
    }

    /// Where `origin`'s branch was when we last looked, and where git has seen it since, as after a person's push.
    pub(super) fn earlier_on_origin(&self, card: CardId, note: &Note) -> Vec<Commit> {
        let created = note.card.created.map_or(0, |created| created.timestamp());
        let log = self.repo().raw().reflog(&origin_ref(card));
        let entries = log.iter().flat_map(|log| log.iter());
        let seen = entries
            .filter(|entry| entry.committer().when().seconds() >= created)
            .map(|entry| Commit(entry.id_new()));
        seen.take_while(|tip| Some(*tip) != note.origin_at).chain(note.origin_at).collect()
    }
}
