//! Removes the branches of a card that has landed, or whose work a person has thrown away. A commit that loses its
//! last name by that is kept, and what somebody else has added stays where it is.

use anyhow::{Result, bail};

use super::note::own_ref;
use super::{Note, Tip, Workspaces, branch, branch_ref};
use crate::board::{Card, CardId, Field};
use crate::git::Commit;

impl Workspaces<'_> {
    /// Removes this clone's branch of a landed card, unless it has more or is checked out.
    pub fn retire(&self, card: &Card) -> Result<()> {
        let (repo, id, _turn) = (self.repo(), card.id, self.turn()?);
        let Some(commit) = self.named(card, Field::Commit) else { return Ok(()) };
        // The base may have it only by a squash, or the owner may yet reset the base.
        self.keep(id, commit)?;
        if let Some(tip) = self.local_tip(id).filter(|tip| repo.leads_to(*tip, commit))
            && repo.place_of(&branch(id))?.is_none()
        {
            repo.point(&branch_ref(id), Some(tip.0), None)?;
        }
        repo.set(&own_ref(id, "merge"), None)?;
        match self.note(id)? {
            Some(note)
                if !self.worktree(id).exists() && note.tip.is_none_or(|tip| repo.leads_to(tip, commit)) =>
            {
                // What it once dropped may still turn up, in a stale copy or inside another card.
                let mut left =
                    Note { card: note.card, dropped: note.dropped, made: note.made, ..Note::default() };
                left.made.retain(|made| !repo.leads_to(*made, commit));
                self.write_note(id, &left)?;
                if left.dropped.is_empty() && left.made.is_empty() {
                    repo.set(&own_ref(id, "note"), None)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    /// Fails if [`Workspaces::throw_away`] would pull the branch from under a checkout.
    pub fn check_branch_is_free(&self, card: CardId) -> Result<()> {
        match self.repo().place_of(&branch(card))? {
            Some(place) if !self.worktree(card).is_at(&place) => {
                bail!("{} is checked out in {place}; switch to another branch there first", branch(card))
            }
            _ => Ok(()),
        }
    }

    /// Whether this clone still has the branch of work that the card has been restarted without.
    pub fn has_discarded_work(&self, card: &Card) -> Result<bool> {
        let is_earlier = |note: Note| !note.card.matches(&self.board.identity(card));
        Ok(card.field(Field::Restarted).is_some() && self.note(card.id)?.is_some_and(is_earlier))
    }

    /// Removes this clone's branch and worktree of a card that has been restarted. `delivered` is the commit that it
    /// named before. Returns the tips that are kept, that of its branch first.
    pub fn throw_away(&self, card: &Card, delivered: Option<Commit>) -> Result<Vec<Commit>> {
        self.check_branch_is_free(card.id)?;
        let (worktree, identity, _turn) = (self.worktree(card.id), self.board.identity(card), self.turn()?);
        let mut old = self.note(card.id)?.unwrap_or_default();
        // A run that was quicker than this has thrown the old work away already, and has made new.
        if old.card == identity {
            return Ok(Vec::from_iter(delivered));
        }
        self.save_to(&mut old, &worktree, Tip::InProgress)?;
        let is_shared_work_old = self.shared_note(card.id).is_none_or(|theirs| theirs.card != identity);
        let shared = if is_shared_work_old { self.shared_tip(card.id) } else { None };
        let tips = Vec::from_iter([self.local_tip(card.id), delivered, shared].into_iter().flatten());
        let mut note = Note { card: identity, ..self.disown(&worktree, old.clone())? };
        // For an owner who brings the branch back, and for the cards that contain it.
        [Some(old), self.shared_note(card.id)].iter().flatten().for_each(|earlier| note.learn_from(earlier));
        tips.iter().try_for_each(|tip| self.discard(card.id, &mut note, *tip))?;
        self.repo().set(&own_ref(card.id, "merge"), None)?;
        self.write_note(card.id, &note).map(|()| tips)
    }
}
