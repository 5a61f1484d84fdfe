//! Which work of other cards a card's commit contains. It may have been given that work to build on, or its agent may
//! have merged it unasked, and either may have been rewritten since.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::{Note, Whereabouts, Workspaces};
use crate::board::{Card, CardId, Field, Snapshot};
use crate::git::{Commit, Oid};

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
        // Once a card is rejected elsewhere, only the card itself still says which commit was its own. One that was
        // stacked on this card and delivered nothing names a commit of this card's.
        for other in board
            .cards
            .values()
            .filter(|other| other.field(Field::Commit).is_some_and(|id| unclaimed.contains(id)))
        {
            if !other.open_dependencies(board).contains(&card.id) {
                found.extend(self.named(other, Field::Commit).map(|named| (other.id, named)));
            }
        }
        for &(id, given) in &note.dependencies {
            if repo.leads_to(given, commit) || self.may_be_rewritten_into((id, given), commit)? {
                found.push((id, given));
            }
        }
        found.retain(|(id, _)| *id != card.id);
        found.sort_by_key(|(id, work)| (*id, work.0));
        found.dedup();
        let is_outdone = |&(id, work): &(CardId, Commit)| {
            found.iter().any(|&(other, later)| other == id && later != work && repo.leads_to(work, later))
        };
        Ok(found.iter().filter(|entry| !is_outdone(entry)).copied().collect())
    }

    /// An amend or a rebase gives work another id, and what it becomes cannot be told for sure. So it counts as
    /// there while `commit` changes any of the same files, unless that is built on the card's later work instead.
    fn may_be_rewritten_into(&self, (id, given): (CardId, Commit), commit: Commit) -> Result<bool> {
        let repo = self.repo();
        let latest = self.board.card(id)?.and_then(|card| self.named(&card, Field::Commit));
        let Some(fork) = repo.fork_point(given, commit) else { return Ok(false) };
        if latest.is_some_and(|latest| repo.leads_to(latest, commit)) {
            return Ok(false);
        }
        let changes = |tip| repo.changes(repo.tree_of(fork)?, repo.tree_of(tip)?);
        let theirs: HashSet<String> = changes(given)?.into_iter().map(|file| file.path).collect();
        Ok(changes(commit)?.iter().any(|file| theirs.contains(&file.path)))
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

    /// Whether the commit that the card offers has this part of its work.
    pub fn has_delivered(&self, card: &Card, work: Commit) -> bool {
        matches!(self.whereabouts(card), Ok(Whereabouts::Here(commit)) if self.repo().leads_to(work, commit))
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
        let is_delivered = self.has_delivered(&card, work);
        match self.named(&card, Field::Landed) {
            Some(landed) if is_delivered && repo.leads_to(landed, base) => Ok(true),
            // If the base has it, the next tick closes that card. Asking git here would make `review` slow.
            _ if is_delivered && !board.config.is_terminal(&card.status) => Ok(false),
            _ => repo.has_work(base, work),
        }
    }
}
