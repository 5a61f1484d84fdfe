//! Which work of other cards a card's commit contains. It may have been given that work to build on, or its agent may
//! have merged it unasked, and either may have been rewritten since.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::{Note, Whereabouts, Workspaces};
use crate::board::{Card, CardId, Field, Snapshot};
use crate::git::{Commit, Oid, Tree};

impl Workspaces<'_> {
    /// By card, the latest of its commits that `commit` has. A card is listed twice if those are unrelated.
    pub(super) fn work_of_others(
        &self,
        (card, note): (&Card, &Note),
        (commit, base): (Commit, Commit),
        board: &Snapshot,
    ) -> Result<Vec<(CardId, Commit)>> {
        let repo = self.repo();
        let (makers, mut found) = (self.makers()?, Vec::new());
        let mut unclaimed = HashSet::new();
        for inside in
            repo.commits_between(base, commit)?.into_iter().filter(|inside| !note.made.contains(inside))
        {
            match makers.get(&inside.0) {
                Some(id) => found.push((*id, inside)),
                None => _ = unclaimed.insert(inside.to_string()),
            }
        }
        // The note of a card that was rejected elsewhere is gone, and one that was delivered by hand never had one.
        let dependencies = card.open_dependencies(board);
        for other in
            board.cards.values().filter(|other| other.is_rejected() || dependencies.contains(&other.id))
        {
            if other.field(Field::Commit).is_some_and(|id| unclaimed.contains(id)) {
                found.extend(self.named(other, Field::Commit).map(|named| (other.id, named)));
            }
        }
        found.extend(note.dependencies.iter().filter(|(_, given)| repo.leads_to(*given, commit)));
        found.retain(|(id, _)| *id != card.id);
        found.sort_by_key(|(id, work)| (*id, work.0));
        found.dedup();
        let is_outdone = |&(id, work): &(CardId, Commit)| {
            found.iter().any(|&(other, later)| other == id && later != work && repo.leads_to(work, later))
        };
        Ok(found.iter().filter(|entry| !is_outdone(entry)).copied().collect())
    }

    /// The work that it was given and that has become part of its own change, which is what differs from `start`.
    /// An amend or a rebase gives work another id, so it is known by its lines: half of those of one file are enough.
    pub(super) fn rewritten_work(
        &self,
        note: &Note,
        commit: Commit,
        start: Tree,
    ) -> Result<Vec<(CardId, Commit)>> {
        let (repo, mut found) = (self.repo(), Vec::new());
        for &(id, given) in note.dependencies.iter().filter(|(_, given)| !repo.leads_to(*given, commit)) {
            let Some(fork) = repo.fork_point(given, commit) else { continue };
            let theirs = repo.changed_lines(repo.tree_of(fork)?, repo.tree_of(given)?)?;
            let own = repo.changed_lines(start, repo.tree_of(commit)?)?;
            let is_taken_over = |(path, lines): (&Vec<u8>, &HashSet<Vec<u8>>)| {
                own.get(path).is_some_and(|own| 2 * lines.intersection(own).count() >= lines.len())
            };
            found.extend(theirs.iter().any(is_taken_over).then_some((id, given)));
        }
        Ok(found)
    }

    /// The card whose run made each commit, as far as the notes in this clone tell.
    fn makers(&self) -> Result<&BTreeMap<Oid, CardId>> {
        if let Some(known) = self.makers.get() {
            return Ok(known);
        }
        let mut makers = BTreeMap::new();
        for id in self.cards_with_notes()? {
            let notes = [self.note(id).unwrap_or_default(), self.shared_note(id)].into_iter().flatten();
            makers.extend(notes.flat_map(|note| note.made).map(|commit| (commit.0, id)));
        }
        Ok(self.makers.get_or_init(|| makers))
    }

    /// Whether this is still part of the card's work: of the commit that it offers, or of what a person has made of that.
    pub fn still_has(&self, card: &Card, work: Commit) -> bool {
        let Ok(Whereabouts::Here(commit)) = self.whereabouts(card) else { return false };
        let moved = self.moved_branches(card, commit).unwrap_or_default().into_iter().map(|moved| moved.tip);
        moved.chain([commit]).any(|tip| self.repo().leads_to(work, tip))
    }

    /// Whether the base has this work of card `id`, though not its commit.
    pub(super) fn is_squashed(
        &self,
        (id, work): (CardId, Commit),
        base: Commit,
        board: &Snapshot,
    ) -> Result<bool> {
        let (repo, Some(card)) = (self.repo(), self.board.card(id)?) else {
            return self.repo().has_work(base, work);
        };
        let is_delivered = match self.named(&card, Field::Commit) {
            Some(commit) => repo.leads_to(work, commit),
            // A squashed commit may never have come to this clone.
            None => {
                card.field(Field::Landed).is_some() && !self.is_older(work, &self.board.identity(&card))?
            }
        };
        match self.named(&card, Field::Landed) {
            Some(landed) if is_delivered && repo.leads_to(landed, base) => Ok(true),
            // If the base has it, the next tick closes that card. Asking git here would make `review` slow.
            _ if is_delivered && !board.config.is_terminal(&card.status) => Ok(false),
            _ => repo.has_work(base, work),
        }
    }
}
