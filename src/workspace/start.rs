//! What a run starts from: all that is known of its card's work, and the code of the cards that it depends on.
//!
//! A card's work may be on its branch here, in its shared ref and on `origin`'s branch. Where they have diverged
//! they are merged, but a tip that somebody discarded or rewrote is left out, whichever of them still has it.

use anyhow::Result;
use tracing::warn;

use super::clone::rename;
use super::{Base, Note, Tip, Workspaces, Worktree, branch};
use crate::base::files;
use crate::board::{Card, CardId, Identity};
use crate::git::{Commit, ORIGIN};

/// A commit to start from, with where it comes from.
type Source = (String, Commit);

impl Workspaces<'_> {
    /// Makes the card's worktree, or brings it up to date. Call [`Workspaces::fetch`] first.
    pub fn prepare(&self, card: &Card, base: &Base) -> Result<(Worktree, Note)> {
        let (worktree, identity, _turn) = (self.worktree(card.id), self.board.identity(card), self.turn()?);
        self.clear_debris(card.id)?;
        let known = self.note(card.id)?;
        let is_new_here = known.is_none();
        let mut note = known.unwrap_or_default();
        self.save_to(&mut note, &worktree, Tip::InProgress)?;
        if !note.card.matches(&identity)
            || (is_new_here && self.has_older_branch(card.id, &identity, base)?)
        {
            note = self.disown(&worktree, note)?;
        }
        note.card = identity;
        let mut sources = self.sources(card.id, &mut note, base)?;
        note.dependencies = self.needed_by(card, base.commit)?;
        let start = if sources.is_empty() { base.commit } else { sources.remove(0).1 };
        sources.extend(
            note.dependencies.iter().map(|(id, commit)| (format!("the work of card #{id}"), *commit)),
        );

        note.base = self.repo().fork_point(base.commit, start).or(Some(base.commit));
        if start == base.commit || note.base_branch.is_empty() {
            note.base_branch.clone_from(&base.name);
        }
        self.go_to(&worktree, &mut note, start, &mut sources)?;
        let has_merged = self.merge(&worktree, &mut note, sources)?;
        self.save_to(&mut note, &worktree, Tip::InProgress)?;
        let tip = note.tip.unwrap_or(start);
        note.base = self.repo().fork_point(base.commit, tip).or(note.base);
        self.write_note(card.id, &note)?;
        if has_merged && !worktree.has_own_work()? {
            worktree.ask_for_setup()?;
        }
        if worktree.needs_setup() {
            self.fill(&worktree.clone, tip, note.base.unwrap_or(base.commit))?;
        }
        Ok((worktree, note))
    }

    pub(super) fn origin_tip(&self, card: CardId) -> Option<Commit> {
        self.repo().commit(&format!("refs/remotes/{ORIGIN}/{}", branch(card)))
    }

    /// A branch that came without a note is an earlier card's if its work is older than this one.
    fn has_older_branch(&self, card: CardId, identity: &Identity, base: &Base) -> Result<bool> {
        match self.local_tip(card) {
            Some(tip) => Ok(!self.repo().leads_to(tip, base.commit) && self.is_older(tip, identity)?),
            None => Ok(false),
        }
    }

    fn is_older(&self, tip: Commit, card: &Identity) -> Result<bool> {
        let made = self.repo().commit_time(tip)?;
        Ok(card.created.is_some_and(|created| made < created.timestamp()))
    }

    /// Puts away the work of an earlier card with this id, and returns the note for the new one.
    fn disown(&self, worktree: &Worktree, old: Note) -> Result<Note> {
        let (repo, card) = (self.repo(), worktree.card);
        let mut note = Note { dropped: old.dropped.clone(), ..Note::default() };
        for tip in [old.tip, self.local_tip(card), old.origin_at].into_iter().flatten() {
            self.discard(card, &mut note, tip)?;
        }
        self.clear_away(worktree, &old)?;
        repo.set(&format!("refs/heads/{}", branch(card)), None)?;
        Ok(note)
    }

    /// Frees the worktree's place. One with work that no commit holds is moved, not removed.
    fn clear_away(&self, worktree: &Worktree, note: &Note) -> Result<()> {
        if self.is_expendable(worktree, note)? {
            return self.remove(worktree, note);
        }
        let aside = worktree.set_aside()?;
        warn!(
            "card #{} does not go on from its old worktree, which is now {}",
            worktree.card,
            aside.display()
        );
        Ok(())
    }

    /// The tips that the card goes on from, its own first. None of them is in the base, or in another of them.
    fn sources(&self, card: CardId, note: &mut Note, base: &Base) -> Result<Vec<Source>> {
        let (repo, name) = (self.repo(), branch(card));
        let (local, origin, shared) = (self.local_tip(card), self.origin_tip(card), self.shared_tip(card));
        let (dropped_before, theirs) = (note.dropped.clone(), self.shared_note(card).unwrap_or_default());
        let is_lost = |was: &Commit, now: Option<Commit>| now.is_none_or(|now| !repo.leads_to(*was, now));

        let mut saved = note.tip;
        if local != note.tip && note.branch_at.is_some_and(|was| is_lost(&was, local)) {
            // The owner has reset or deleted the branch.
            saved.take().map(|tip| self.discard(card, note, tip)).transpose()?;
        }
        let dropped_here = note.dropped.clone();
        if let Some(was) = note.origin_at.filter(|was| origin.is_some() && is_lost(was, origin)) {
            self.discard(card, note, was)?;
        }
        note.origin_at = origin;
        if theirs.card.matches(&note.card) {
            note.dropped.extend(theirs.dropped.iter().filter(|tip| !dropped_before.contains(tip)));
        } else if let Some(tip) = shared {
            self.discard(card, note, tip)?;
        }
        if let Some(tip) = origin
            && saved.is_none()
            && shared.is_none()
            && self.is_older(tip, &note.card)?
        {
            self.discard(card, note, tip)?;
        }

        // Whoever dropped a tip and then went back to it, or to a commit before it, meant to.
        let dropped_by_them: &[Commit] = if theirs.card.matches(&note.card) { &theirs.dropped } else { &[] };
        let dropped_on_origin: Vec<Commit> = note
            .dropped
            .iter()
            .copied()
            .filter(|tip| !dropped_here.contains(tip) && !dropped_by_them.contains(tip))
            .collect();
        let is_rewound_on_origin = origin.is_some_and(|tip| !note.dropped.contains(&tip));
        let candidates = [
            (saved, "its earlier work".to_owned(), &dropped_here[..]),
            (local, format!("what is on {name}"), &dropped_here[..]),
            (shared, "another machine's work on it".to_owned(), dropped_by_them),
            (
                origin,
                format!("what is on {ORIGIN}/{name}"),
                if is_rewound_on_origin { &dropped_on_origin } else { &[] },
            ),
        ];
        let mut sources: Vec<Source> = Vec::new();
        for (tip, source, known) in candidates {
            let Some(tip) = tip else { continue };
            let is_dropped =
                note.dropped.iter().any(|dropped| !known.contains(dropped) && repo.leads_to(tip, *dropped));
            if !is_dropped
                && !sources.iter().any(|(_, other)| repo.leads_to(tip, *other))
                && !repo.has_work(base.commit, tip)?
            {
                match sources.iter().position(|(_, other)| repo.leads_to(*other, tip)) {
                    Some(behind) => sources[behind] = (source, tip),
                    None => sources.push((source, tip)),
                }
            }
        }
        Ok(sources)
    }

    /// Makes the worktree stand at `start`, or adds that to what is to be merged.
    fn go_to(
        &self,
        worktree: &Worktree,
        note: &mut Note,
        start: Commit,
        merges: &mut Vec<Source>,
    ) -> Result<()> {
        let (repo, card) = (self.repo(), worktree.card);
        if worktree.clone.is_whole() {
            // A killed run may have left this, and nothing is running here now.
            files::remove(&worktree.clone.git_dir().join("index.lock"))?;
            match note.tip {
                Some(tip) if tip == start => return Ok(()),
                // A draft on top of the base of its day is not worth a merge.
                Some(tip)
                    if Some(start) == note.base
                        && repo.leads_to(tip, start)
                        && worktree.has_own_work()? =>
                {
                    return Ok(());
                }
                Some(tip) if repo.leads_to(tip, start) => {
                    merges.insert(0, ("what was added to its branch".to_owned(), start));
                    return Ok(());
                }
                _ => {}
            }
        }
        self.clear_away(worktree, note)?;
        if let Some(old) = note.tip.filter(|old| !repo.leads_to(*old, start)) {
            self.discard(card, note, old)?;
        }
        // The note comes first, as it keeps git from pruning what the clone borrows.
        (note.tip, note.branch_at) = (Some(start), None);
        self.write_note(card, note)?;
        let refs = self.refs_for_work(&note.base_branch, note.base.unwrap_or(start))?;
        let draft = self.make_clone(worktree.clone.beside("new"), &refs)?;
        self.check_out(&draft, &worktree.branch(), start)?;
        worktree.ask_for_setup()?;
        rename(&draft.dir, worktree.dir())?;
        Ok(())
    }

    /// Merges what can be merged without a conflict, and notes the rest. Returns whether anything was merged.
    fn merge(&self, worktree: &Worktree, note: &mut Note, sources: Vec<Source>) -> Result<bool> {
        let mut has_merged = false;
        note.unmerged.clear();
        for (source, commit) in sources {
            if worktree.contains(commit)? {
                continue;
            }
            self.complete_partial_clone(commit)?;
            if worktree.open_operation().is_none() && self.try_merge(worktree, &source, commit)? {
                has_merged = true;
            } else {
                note.unmerged.push((source, commit));
            }
        }
        Ok(has_merged)
    }

    fn try_merge(&self, worktree: &Worktree, source: &str, commit: Commit) -> Result<bool> {
        let (message, commit) = (format!("Merge {source}"), commit.to_string());
        // Giving up a merge could take uncommitted changes with it, so beside those only a fast-forward is tried.
        let how = if worktree.has_own_work()? { "--ff-only" } else { "--ff" };
        let options =
            ["--quiet", "--no-edit", "--no-gpg-sign", "--no-autostash", how, "-m", &message, &commit];
        let author = ["-c", "user.name=karr-foundation", "-c", "user.email=karr-foundation@localhost"];
        let identity = self.repo().identity();
        let author: &[&str] = if identity.name.is_some() && identity.email.is_some() { &[] } else { &author };
        let has_merged = worktree.clone.git([author, &["merge"], &options].concat()).succeed().is_ok();
        if worktree.open_operation().is_some() {
            worktree.clone.git(["merge", "--abort"]).succeed()?;
        }
        Ok(has_merged)
    }
}
