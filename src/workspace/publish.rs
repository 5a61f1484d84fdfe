//! A card's branch on `origin`, which a pull request is made of. Unlike the shared work ref, a push of it starts CI.

use anyhow::{Context, Result};

use super::sources::origin_ref;
use super::{Note, Workspaces, branch_ref};
use crate::board::CardId;
use crate::git::{Commit, ORIGIN, RefUpdate};

impl Workspaces<'_> {
    /// Replaces the branch as it was last fetched by this commit. If that would drop commits which none of the card's
    /// runs has had, they get a branch of their own, whose name is returned.
    pub fn publish(&self, card: CardId, commit: Commit) -> Result<Option<String>> {
        let (repo, replaced) = (self.repo(), self.origin_tip(card));
        let origin =
            repo.remote_named(ORIGIN)?.with_context(|| format!("this clone has no remote named {ORIGIN}"))?;
        let dropped = replaced.filter(|old| !repo.leads_to(*old, commit));
        dropped.map(|old| self.keep(card, old)).transpose()?;
        let made = Vec::from_iter(
            [self.note(card)?, self.shared_note(card)].into_iter().flatten().flat_map(|it| it.made),
        );
        let foreign = dropped.filter(|old| !made.iter().any(|own| repo.leads_to(*old, *own)));
        let aside = foreign.map(|old| (format!("karr-kept/{card}-{}", old.short()), old));
        let mut updates = vec![RefUpdate {
            name: branch_ref(card),
            expected: replaced.map(|old| old.0),
            new: Some(commit.0),
        }];
        updates.extend(aside.iter().map(|(name, old)| RefUpdate {
            name: format!("refs/heads/{name}"),
            expected: None,
            new: Some(old.0),
        }));
        origin.for_code().push_leased(&updates)?;
        let _turn = self.turn()?;
        repo.set(&origin_ref(card), Some(commit.0))?;
        // A note of an earlier version of the card would take the new tip for a rewrite of its own work.
        if let Some(note) = self.note(card)?.filter(|note| note.tip == Some(commit)) {
            self.write_note(card, &Note { origin_at: Some(commit), ..note })?;
        }
        Ok(aside.map(|(name, _)| name))
    }

    /// Whether `theirs` came to the branch while this clone was making `commit`, so that it has never had that.
    pub fn was_overtaken(&self, card: CardId, commit: Commit, theirs: Commit) -> Result<bool> {
        let Some(note) = self.note(card)?.filter(|note| note.tip == Some(commit) && note.origin_at.is_some())
        else {
            return Ok(false);
        };
        let mut tips = self.earlier_on_origin(card, &note).into_iter().chain([theirs]);
        Ok(self.origin_tip(card) == Some(theirs) && !tips.any(|tip| self.repo().leads_to(commit, tip)))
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
