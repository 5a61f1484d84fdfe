//! Brings a worktree's commits into the owner's repository, and removes a worktree that holds nothing else.

use anyhow::{Context, Result, ensure};
use tracing::{info, warn};

use super::clone::CloneDir;
use super::note::{kept_ref, own_ref};
use super::{Note, Workspaces, Worktree, branch, branch_ref};
use crate::base::{files, text};
use crate::board::CardId;
use crate::git::Commit;

/// Which commit of a worktree is its work.
#[derive(Clone, Copy, PartialEq)]
pub enum Tip {
    /// `HEAD`, on whatever branch.
    Submitted,
    /// The same, unless the run was only looking at an older commit or was halfway through a rebase.
    InProgress,
}

impl Workspaces<'_> {
    /// Saves the worktree's commits to the card's branch. Returns the card's note, which has the tip.
    pub fn save(&self, worktree: &Worktree, tip: Tip) -> Result<Note> {
        let _turn = self.turn()?;
        let mut note = self.note(worktree.card)?.unwrap_or_default();
        self.save_to(&mut note, worktree, tip).map(|()| note)
    }

    pub(super) fn save_to(&self, note: &mut Note, worktree: &Worktree, tip: Tip) -> Result<()> {
        let (repo, card) = (self.repo(), worktree.card);
        self.link_home()?;
        self.convert_linked_worktree(worktree)?;
        if worktree.clone.is_whole()
            && let Some(new) = work_in(worktree, tip)?
            && note.tip != Some(new)
        {
            // A commit that the owner's repository lacks was made by the run. After the fetch below that cannot be told.
            if repo.commit(&new.to_string()).is_none() && !note.made.contains(&new) {
                note.made.push(new);
                self.write_note(card, note)?;
            }
            self.take_commits(&worktree.clone, &[(new, own_ref(card, "incoming"))])?;
            if let Some(old) = note.tip.filter(|old| !repo.leads_to(*old, new)) {
                self.discard(card, note, old)?;
            }
            note.dropped.retain(|dropped| !repo.leads_to(*dropped, new));
            note.tip = Some(new);
            // The run may have merged a later base. A worktree of format 1 has no note of where it began.
            let base = self.known_base(Some(note.base_branch.as_str()).filter(|name| !name.is_empty()));
            let fork = base.and_then(|base| repo.fork_point(base.commit, new));
            note.base =
                fork.filter(|fork| note.base.is_none_or(|was| repo.leads_to(was, *fork))).or(note.base);
            self.write_note(card, note)?;
            repo.set(&own_ref(card, "incoming"), None)?;
        }
        self.move_branch(card, note)
    }

    /// Whether a person has committed to the card's branch, reset it or deleted it since we last put it.
    pub fn is_branch_changed(&self, card: CardId, note: &Note) -> bool {
        let (repo, Some(was), Some(tip)) = (self.repo(), note.branch_at, note.tip) else { return false };
        let is_on_the_way =
            |now| now == was || now == tip || (repo.leads_to(was, now) && repo.leads_to(now, tip));
        !self.local_tip(card).is_some_and(is_on_the_way)
    }

    /// Fails unless the card's branch has `commit`, or can be given it now.
    pub fn put_on_branch(&self, card: CardId, commit: Commit) -> Result<()> {
        let (_turn, branch) = (self.turn()?, branch(card));
        self.move_branch(card, &mut self.note(card)?.unwrap_or_default())?;
        let has_it = self.local_tip(card).is_some_and(|tip| self.repo().leads_to(commit, tip));
        ensure!(has_it, "{branch} cannot be moved while it is checked out; switch to another branch");
        Ok(())
    }

    /// Points the branch at the note's tip, unless that would undo a person's change or pull it from under the
    /// owner's checkout.
    pub(super) fn move_branch(&self, card: CardId, note: &mut Note) -> Result<()> {
        let Some(tip) = note.tip.filter(|tip| note.branch_at != Some(*tip)) else { return Ok(()) };
        if self.is_branch_changed(card, note) {
            return Ok(());
        }
        let (repo, branch) = (self.repo(), branch(card));
        let (name, found) = (branch_ref(card), self.local_tip(card));
        if found != Some(tip) {
            if let Some(place) = repo.place_of(&branch)? {
                warn!(
                    "{branch} is checked out in {place}, so its new commits wait in {}",
                    own_ref(card, "tip")
                );
                return Ok(());
            }
            if let Some(old) = found.filter(|old| !repo.leads_to(*old, tip)) {
                self.keep(card, old)?;
            }
            // If the owner commits just now, the next save sees that.
            let pointed = repo.point(&name, found.map(|old| old.0), Some(tip.0));
            if !pointed
                .with_context(|| format!("cannot set {branch}; if there is a branch `karr`, rename it"))?
            {
                return Ok(());
            }
        }
        note.branch_at = Some(tip);
        self.write_note(card, note)
    }

    pub(super) fn local_tip(&self, card: CardId) -> Option<Commit> {
        self.repo().commit(&branch_ref(card))
    }

    /// Removes the worktree, unless it holds something that the owner's repository cannot. Ignored files go with it.
    pub fn remove_if_saved(&self, worktree: &Worktree) -> Result<()> {
        if worktree.is_set_aside() {
            return Ok(());
        }
        let _turn = self.turn()?;
        let mut note = self.note(worktree.card)?.unwrap_or_default();
        self.save_to(&mut note, worktree, Tip::InProgress)?;
        let is_branch_settled = note.branch_at == note.tip || self.is_branch_changed(worktree.card, &note);
        if is_branch_settled && self.is_expendable(worktree, &note)? {
            self.remove(worktree, &note)?;
        }
        Ok(())
    }

    /// Removes what a kill left half made or half deleted. No command has run there.
    pub fn clear_debris(&self, card: CardId) -> Result<()> {
        let dirs = [self.worktree(card).clone, self.place_for_fresh(card)];
        let debris =
            [dirs[0].beside("new"), dirs[0].beside("gone"), dirs[1].dir.clone(), dirs[1].beside("gone")];
        debris.iter().try_for_each(|dir| files::remove_tree(dir))
    }

    pub(super) fn is_expendable(&self, worktree: &Worktree, note: &Note) -> Result<bool> {
        if !worktree.exists() {
            return Ok(true);
        }
        let holds_a_submodules_commit = match note.base.zip(note.tip) {
            Some((base, tip)) => self.changes_a_submodule(base, tip)?,
            None => false,
        };
        Ok(worktree.clone.is_whole()
            && !holds_a_submodules_commit
            && !worktree.has_own_work()?
            && !self.has_work_in_a_submodule(&worktree.clone)?)
    }

    pub(super) fn remove(&self, worktree: &Worktree, note: &Note) -> Result<()> {
        if worktree.exists() {
            self.keep_other_commits(worktree.card, &worktree.clone, note)?;
            self.keep_edited_leftovers(worktree)?;
        }
        worktree.remove()
    }

    /// Keeps what runs have written to the untracked files of `setup`. A log cannot be told from a lockfile, so such
    /// an edit neither stops a handoff nor keeps the worktree.
    pub(super) fn keep_edited_leftovers(&self, worktree: &Worktree) -> Result<()> {
        let (card, paths) = (worktree.card, worktree.edited_leftovers()?);
        if paths.is_empty() {
            return Ok(());
        }
        let subject = format!("Uncommitted edits to files that setup made: {}", text::some_of(&paths, 10));
        let commit = worktree.clone.commit_apart(&paths, &subject)?;
        let name = kept_ref(card, commit);
        self.take_commits(&worktree.clone, &[(commit, name.clone())])?;
        info!("the edits of card #{card} to files that `setup` made are kept as {name}");
        Ok(())
    }

    /// Keeps a clone's branches, its tags, its stash, a detached `HEAD` and the commits that were abandoned there, as
    /// far as the owner's repository lacks them.
    pub(super) fn keep_other_commits(&self, card: CardId, clone: &CloneDir, note: &Note) -> Result<()> {
        let repo = self.repo();
        let mut listing =
            clone.git(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads"])?.succeed()?;
        listing += &clone.git(["stash", "list", "--format=%H stash"])?.succeed()?;
        let tagged = clone.git(["rev-list", "--no-walk", "--tags"])?.succeed()?;
        listing.extend(
            tagged
                .lines()
                .filter(|commit| repo.commit(commit).is_none())
                .map(|commit| format!("{commit} tag\n")),
        );
        listing.extend(clone.commit("HEAD")?.map(|head| format!("{head} detached")));
        let mut commits = Vec::new();
        for (commit, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let commit = Commit::try_from(commit.to_owned())?;
            let namesake = repo.target(name).ok().flatten().map(Commit);
            let is_held =
                [note.tip, note.base, namesake].iter().flatten().any(|tip| repo.leads_to(commit, *tip));
            let wanted = (commit, kept_ref(card, commit));
            if !is_held && !commits.contains(&wanted) {
                commits.push(wanted);
            }
        }
        self.take_commits(clone, &commits)?;
        let abandoned = self.abandoned_tips(clone)?.into_iter().map(|tip| (tip, kept_ref(card, tip)));
        self.take_commits(clone, &Vec::from_iter(abandoned))
    }

    /// The newest of the commits in a clone's reflogs that the owner's repository lacks, as after a reset or an amend.
    fn abandoned_tips(&self, clone: &CloneDir) -> Result<Vec<Commit>> {
        let logged = clone.git(["rev-list", "--no-walk", "--reflog"])?.succeed()?;
        let lacking = Vec::from_iter(logged.lines().filter(|commit| self.repo().commit(commit).is_none()));
        if lacking.is_empty() {
            return Ok(Vec::new());
        }
        let tips = clone.git([&["merge-base", "--independent"], &lacking[..]].concat())?.succeed()?;
        tips.lines().map(|tip| Commit::try_from(tip.to_owned())).collect()
    }
}

fn work_in(worktree: &Worktree, tip: Tip) -> Result<Option<Commit>> {
    let head = worktree.clone.commit("HEAD")?;
    if tip == Tip::Submitted {
        return Ok(head);
    }
    let on_branch = worktree.clone.commit(&branch_ref(worktree.card))?;
    let (Some(head), Some(on_branch)) = (head, on_branch) else { return Ok(head.or(on_branch)) };
    let is_elsewhere = head != on_branch
        && (worktree.open_operation() == Some("rebase") || worktree.clone.leads_to(head, on_branch)?);
    Ok(Some(if is_elsewhere { on_branch } else { head }))
}
