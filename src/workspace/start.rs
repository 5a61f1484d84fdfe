//! What a run starts from: all that is known of its card's work, and the code of the cards that it depends on.

use anyhow::Result;
use tracing::warn;

use super::clone::{OUR_NAME, rename};
use super::dependencies::Needed;
use super::sources::Source;
use super::{Base, Note, Tip, Workspaces, Worktree, branch_ref};
use crate::base::files;
use crate::board::{Card, CardId, Identity};
use crate::config::Extent;
use crate::git::Commit;
use crate::sandbox::Resident;

/// When a card that has commits gets what the base has gained since.
#[derive(Clone, Copy, PartialEq)]
pub enum CatchUp {
    /// Only for the code of its dependencies, or after a `setup` that failed.
    IfNeeded,
    /// Whenever that merges without a conflict. The base may have the repair for a check that failed.
    IfPossible,
    /// Even with a conflict, which its agent then has to resolve. It could not land without that.
    Always,
}

impl Workspaces<'_> {
    /// Makes the card's worktree, or brings it up to date. Call [`Workspaces::fetch`] first.
    pub fn prepare(&self, card: &Card, base: &Base, catch_up: CatchUp) -> Result<(Worktree, Note)> {
        let (repo, extent, _turn) = (self.repo(), self.site.settings.extent, self.turn()?);
        // What `setup` has installed into a home is gone if the run gets another.
        let has_same_home = match (extent, self.worktree(card.id).was_confined()) {
            (Extent::Off, was_confined) => !was_confined,
            (_, was_confined) => was_confined && self.site.home_dir(Resident::Agents).exists(),
        };
        if extent == Extent::Off {
            // Its agent is about to run git there with the owner's rights, so confining our git would protect nothing.
            self.worktree(card.id).expect_run(extent)?;
        }
        let worktree = self.worktree(card.id);
        let mut note = self.own_note(card, &worktree, base)?;
        let needed = self.needed_by(card, base.commit)?;
        let mut sources = self.sources(card.id, &mut note, base)?;
        if self.is_outdated(&note, &needed, base)? {
            sources.retain(|(_, tip)| Some(*tip) != note.given);
        }
        let has_own_commits = sources.iter().any(|(_, tip)| Some(*tip) != note.given);
        let start = if sources.is_empty() { base.commit } else { sources.remove(0).1 };
        let the_base = format!("the base, {}", base.name);
        if start != base.commit && self.lacks_any(start, &needed.in_the_base)? {
            sources.push((the_base.clone(), base.commit));
        }
        // It lands on the branch that it was cut from, whatever the board's base is today.
        let own_base = self.known_base(Some(&note.base_branch)).unwrap_or_else(|| base.clone());
        if catch_up == CatchUp::Always && start != base.commit {
            sources.retain(|(_, commit)| *commit != own_base.commit);
            sources.insert(0, (format!("the base, {}", own_base.name), own_base.commit));
        }
        sources.extend(needed.apart.iter().map(|(id, commit)| (format!("the work of card #{id}"), *commit)));

        // What its commits have of other cards stays known, also once it no longer depends on them.
        note.dependencies
            .retain(|old| (has_own_commits || repo.leads_to(old.1, start)) && !needed.apart.contains(old));
        note.dependencies.extend(needed.apart);
        note.dropped_base = self.dropped_base(&note, start, own_base.commit)?;
        note.base = repo.fork_point(base.commit, start).or(Some(base.commit));
        if start == base.commit || note.base_branch.is_empty() {
            note.base_branch.clone_from(&base.name);
        }
        let wants_the_base =
            catch_up == CatchUp::IfPossible || worktree.needs_setup() || !card.depends_on.is_empty();
        self.go_to(&worktree, &mut note, start, &mut sources)?;
        self.show_base(&worktree.clone, base)?;
        let mut has_merged = self.merge(&worktree, &mut note, sources)?;
        let is_behind = note.base != Some(base.commit) && note.base_branch == base.name;
        if wants_the_base && is_behind && note.unmerged.is_empty() && note.dropped_base.is_none() {
            has_merged |= self.merge(&worktree, &mut Note::default(), vec![(the_base, base.commit)])?;
        }
        // Whatever the owner did to the branch is taken in now, unless the agent has yet to merge it.
        let local = self.local_tip(card.id);
        if !note.unmerged.iter().any(|(_, tip)| local.is_some_and(|local| repo.leads_to(local, *tip))) {
            note.branch_at = local;
        }
        self.save_to(&mut note, &worktree, Tip::InProgress)?;
        let tip = note.tip.unwrap_or(start);
        note.base = repo.fork_point(base.commit, tip).or(note.base);
        note.given = if has_own_commits { None } else { Some(tip) };
        self.write_note(card.id, &note)?;
        if has_merged && !worktree.has_own_work()? {
            worktree.ask_for_setup()?;
        }
        if worktree.needs_setup() && worktree.drafts_before_setup().is_empty() {
            self.refill(&worktree.clone, tip, note.base.unwrap_or(base.commit))?;
        }
        if !has_same_home {
            worktree.ask_for_setup_again()?;
            worktree.expect_run(extent)?;
        }
        if worktree.needs_setup() {
            // It may write them anew, and afterwards they count as its own again.
            self.keep_edited_leftovers(&worktree)?;
        }
        Ok((worktree, note))
    }

    /// The card's note, with its worktree's commits saved, and with nothing of an earlier card that had its id.
    fn own_note(&self, card: &Card, worktree: &Worktree, base: &Base) -> Result<Note> {
        let (identity, known) = (self.board.identity(card), self.note(card.id)?);
        self.clear_debris(card.id)?;
        let is_new_here = known.is_none();
        let mut note = known.unwrap_or_default();
        self.save_to(&mut note, worktree, Tip::InProgress)?;
        if !note.card.matches(&identity)
            || (is_new_here && self.has_older_branch(card.id, &identity, base)?)
        {
            note = self.disown(worktree, note)?;
        }
        Ok(Note { card: identity, ..note })
    }

    /// Whether the card was given something that it is no longer to have: a base that has been rewritten since,
    /// or the work of a card that it does not depend on any more.
    fn is_outdated(&self, note: &Note, needed: &Needed, base: &Base) -> Result<bool> {
        let repo = self.repo();
        let is_base_rewritten =
            note.base_branch == base.name && note.base.is_some_and(|was| !repo.leads_to(was, base.commit));
        let given = note.dependencies.iter().map(|(_, commit)| *commit);
        let unneeded =
            given.filter(|given| !needed.apart.iter().any(|(_, commit)| repo.leads_to(*given, *commit)));
        Ok(note.given.is_some()
            && (is_base_rewritten || self.lacks_any(base.commit, &Vec::from_iter(unneeded))?))
    }

    fn lacks_any(&self, tip: Commit, commits: &[Commit]) -> Result<bool> {
        for commit in commits {
            if !self.repo().has_work(tip, *commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A branch that came without a note is an earlier card's if its work is older than this one.
    fn has_older_branch(&self, card: CardId, identity: &Identity, base: &Base) -> Result<bool> {
        match self.local_tip(card) {
            Some(tip) => Ok(!self.repo().leads_to(tip, base.commit) && self.is_older(tip, identity)?),
            None => Ok(false),
        }
    }

    /// Puts away the work of an earlier card with this id, and returns the note for the new one.
    pub(super) fn disown(&self, worktree: &Worktree, old: Note) -> Result<Note> {
        let (repo, card) = (self.repo(), worktree.card);
        let mut note = Note { dropped: old.dropped.clone(), made: old.made.clone(), ..Note::default() };
        for tip in [old.tip, self.local_tip(card), old.origin_at].into_iter().flatten() {
            self.discard(card, &mut note, tip)?;
        }
        self.clear_away(worktree, &old)?;
        repo.set(&branch_ref(card), None)?;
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
        self.fill(&draft, start, note.base.unwrap_or(start))?;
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
        let identity = self.repo().identity();
        let author: &[&str] =
            if identity.name.is_some() && identity.email.is_some() { &[] } else { &OUR_NAME };
        let has_merged = worktree.clone.git([author, &["merge"], &options].concat())?.succeed().is_ok();
        if worktree.open_operation().is_some() {
            worktree.clone.git(["merge", "--abort"])?.succeed()?;
        }
        Ok(has_merged)
    }
}
