//! A card's branch on `origin`, which a pull request is made of. Unlike the shared work ref, a push of it starts CI.

use anyhow::{Context, Result};

use super::sources::origin_ref;
use super::{Note, Workspaces, branch_ref};
use crate::board::CardId;
use crate::git::{Commit, ORIGIN, RefUpdate};

impl Workspaces<'_> {
    /// Replaces the branch as it was last fetched by this commit. The caller has seen that nobody has added to it.
    pub fn publish(&self, card: CardId, commit: Commit) -> Result<()> {
        let (repo, replaced) = (self.repo(), self.origin_tip(card));
        let origin =
            repo.remote_named(ORIGIN)?.with_context(|| format!("this clone has no remote named {ORIGIN}"))?;
        replaced.filter(|old| !repo.leads_to(*old, commit)).map(|old| self.keep(card, old)).transpose()?;
        let update =
            RefUpdate { name: branch_ref(card), expected: replaced.map(|old| old.0), new: Some(commit.0) };
        origin.for_code().push_leased(&[update])?;
        let _turn = self.turn()?;
        repo.set(&origin_ref(card), Some(commit.0))?;
        // A note of an earlier version of the card would take the new tip for a rewrite of its own work.
        match self.note(card)?.filter(|note| note.tip == Some(commit)) {
            Some(note) => self.write_note(card, &Note { origin_at: Some(commit), ..note }),
            None => Ok(()),
        }
    }

    /// Removes the branch, if it has nothing that `tips` lack.
    pub fn unpublish(&self, card: CardId, tips: &[Commit]) -> Result<()> {
        let repo = self.repo();
        let covered =
            self.origin_tip(card).filter(|theirs| tips.iter().any(|tip| repo.leads_to(*theirs, *tip)));
        let (Some(tip), Some(origin)) = (covered, repo.remote_named(ORIGIN)?) else { return Ok(()) };
        self.keep(card, tip)?;
        match origin.push_leased(&[RefUpdate { name: branch_ref(card), expected: Some(tip.0), new: None }]) {
            Err(error) if !error.lost_race() => Err(error.into()),
            _ => repo.set(&origin_ref(card), None),
        }
    }
}
