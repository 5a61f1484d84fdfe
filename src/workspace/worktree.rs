//! One card's worktree: what is in it that no commit holds, and whether `setup` has run there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::clone::{CloneDir, Hands, rename};
use super::{Drafts, Note, Workspaces, branch};
use crate::base::files::{self, MEGABYTE};
use crate::base::{clock, text};
use crate::board::CardId;
use crate::board::kanban_md::ignore;
use crate::config::Extent;
use crate::git::Commit;

/// The file by which git knows of each operation that is half done, and its name in git's commands.
const OPERATIONS: [(&str, &str); 5] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

const SETUP_UNFINISHED: &str = "setup-unfinished";
const LEFT_BY_SETUP: &str = "left-by-setup";
const CONFINED: &str = "confined";
const SET_ASIDE: &str = ".set-aside-";
const MOST_NAMED: usize = 10;
/// A larger file is a database or a cache, and a copy for every card would swell the owner's repository.
const LARGEST_KEPT_LEFTOVER: u64 = 10 * MEGABYTE as u64;

#[derive(Clone, Debug)]
pub struct Worktree {
    pub card: CardId,
    pub(super) clone: CloneDir,
}

impl Workspaces<'_> {
    /// The card's worktree, which need not exist.
    pub fn worktree(&self, card: CardId) -> Worktree {
        self.worktree_at(card, self.home.join(card.to_string()))
    }

    /// A worktree whose place was stored.
    pub fn worktree_at(&self, card: CardId, dir: PathBuf) -> Worktree {
        let mut worktree = Worktree { card, clone: CloneDir::untouched(dir) };
        if !self.site.is_off() || worktree.was_confined() {
            worktree.clone.hands = Hands::Confined(self.sandbox().clone());
        }
        worktree
    }

    /// The worktrees that exist, by card, with those that were set aside.
    pub fn list(&self) -> Vec<Worktree> {
        let mut worktrees: Vec<Worktree> = files::entries(&self.home)
            .filter_map(|dir| Some(self.worktree_at(Worktree::card_at(&dir)?, dir)))
            .collect();
        worktrees.sort_by(|a, b| (a.card, a.dir()).cmp(&(b.card, b.dir())));
        worktrees
    }
}

impl Worktree {
    /// The card whose worktree this directory is, if it is one.
    fn card_at(dir: &Path) -> Option<CardId> {
        dir.file_name()?.to_str()?.split(SET_ASIDE).next()?.parse().ok()
    }

    pub fn dir(&self) -> &Path {
        &self.clone.dir
    }

    pub fn branch(&self) -> String {
        branch(self.card)
    }

    /// Whether git means this worktree by `place`, which only a linked one of format 1 can be.
    pub fn is_at(&self, place: &str) -> bool {
        // Git gives the real path, which cannot be told once the directory is gone.
        let ends: Vec<_> = self.dir().iter().rev().take(2).collect();
        Path::new(place).iter().rev().take(2).eq(ends)
    }

    pub fn exists(&self) -> bool {
        self.dir().read_dir().is_ok_and(|mut entries| entries.next().is_some())
    }

    /// Whether it holds work that its card no longer goes on from.
    pub fn is_set_aside(&self) -> bool {
        !self.dir().ends_with(self.card.to_string())
    }

    /// Why its `HEAD` is not all of the work, with what to do about it.
    pub fn why_unfinished(&self, note: &Note) -> Result<Option<String>> {
        if !self.clone.is_whole() || self.clone.commit("HEAD")?.is_none() {
            return Ok(Some(format!(
                "it has no commit checked out. Go back with `git switch {}`",
                self.branch()
            )));
        }
        if let Some(base) = note.base
            && self.clone.git(["merge-base", &base.to_string(), "HEAD"])?.succeed().is_err()
        {
            return Ok(Some(format!(
                "its commits share no history with the base. Put them on top of {base}"
            )));
        }
        if let Some(operation) = self.open_operation() {
            return Ok(Some(format!(
                "a {operation} is open. Finish it with `git {operation} --continue`, or give it up with \
                 `git {operation} --abort`"
            )));
        }
        let changes = self.changes()?;
        if !changes.is_empty() {
            return Ok(Some(format!(
                "it has uncommitted changes or untracked files: {}. Commit what belongs to the work, and remove \
                 or ignore the rest",
                text::some_of(&changes, MOST_NAMED)
            )));
        }
        for (source, commit) in &note.unmerged {
            if !self.contains(*commit)? {
                return Ok(Some(format!("it lacks {source}. Bring that in with `git merge {commit}`")));
            }
        }
        Ok(None)
    }

    /// Whether it has changes or files that no commit holds.
    pub fn has_own_work(&self) -> Result<bool> {
        Ok(self.is_set_aside()
            || self.open_operation().is_some()
            || !self.changes()?.is_empty()
            || self.has_hidden_work()?)
    }

    pub fn drafts(&self) -> Result<Drafts> {
        Ok(Drafts::among(self.dir(), self.changes()?))
    }

    /// Whether its last run was confined. Switching the sandbox off does not make safe what that run has left.
    pub(super) fn was_confined(&self) -> bool {
        self.clone.beside(CONFINED).exists()
    }

    /// Records whether the coming run is confined, for [`Worktree::was_confined`].
    pub(super) fn expect_run(&self, extent: Extent) -> Result<()> {
        let mark = self.clone.beside(CONFINED);
        if extent == Extent::Off { files::remove(&mark) } else { files::replace(&mark, "") }
    }

    pub fn needs_setup(&self) -> bool {
        self.clone.beside(SETUP_UNFINISHED).exists()
    }

    /// Remembers what `setup` has left in the tree, which is no part of anybody's work.
    pub fn note_leftovers(&self) -> Result<()> {
        let (drafts, mut entries) = (self.drafts_before_setup(), self.status()?);
        entries.retain(|entry| !drafts.contains(path_of(entry)));
        let left: String = entries.iter().map(|entry| self.fingerprint(entry) + "\n").collect();
        files::replace(&self.clone.beside(LEFT_BY_SETUP), left)
    }

    /// The untracked files that `setup` made, and that have been written to since it ended.
    pub(super) fn edited_leftovers(&self) -> Result<Vec<String>> {
        let (list, left) = (self.clone.beside(LEFT_BY_SETUP), self.leftovers());
        if left.is_empty() {
            return Ok(Vec::new());
        }
        let setup_ended = list.metadata().and_then(|list| list.modified());
        let setup_ended = setup_ended.with_context(|| format!("cannot read {}", list.display()))?;
        let is_edited = |path: &&str| {
            self.dir().join(path).symlink_metadata().is_ok_and(|file| {
                file.is_file()
                    && file.len() <= LARGEST_KEPT_LEFTOVER
                    && file.modified().is_ok_and(|written| written > setup_ended)
            })
        };
        let mut entries = self.status()?;
        entries.retain(|entry| entry.starts_with("?? ") && left.contains(&self.fingerprint(entry)));
        Ok(entries.iter().map(|entry| path_of(entry)).filter(is_edited).map(str::to_owned).collect())
    }

    pub fn finish_setup(&self) -> Result<()> {
        files::remove(&self.clone.beside(SETUP_UNFINISHED))
    }

    /// The mark is a file beside the worktree, so that a kill at any moment is noticed.
    pub(super) fn ask_for_setup(&self) -> Result<()> {
        let mark = self.clone.beside(SETUP_UNFINISHED);
        File::create(&mark).map(drop).with_context(|| format!("cannot write {}", mark.display()))
    }

    /// The same for one that may have drafts. The mark lists them, so that they are not taken for what `setup` left.
    pub(super) fn ask_for_setup_again(&self) -> Result<()> {
        // `setup` could not read a file with conflict markers in it.
        if self.needs_setup() || self.open_operation().is_some() {
            return Ok(());
        }
        files::replace(&self.clone.beside(SETUP_UNFINISHED), self.changes()?.join("\0"))
    }

    pub(super) fn drafts_before_setup(&self) -> BTreeSet<String> {
        let listed = fs::read_to_string(self.clone.beside(SETUP_UNFINISHED)).unwrap_or_default();
        listed.split_terminator('\0').map(str::to_owned).collect()
    }

    /// Begins the first merge that has a conflict, for the agent to finish. This comes after `setup`, which could
    /// not read a file with conflict markers in it.
    pub fn begin_open_merge(&self, note: &Note) -> Result<()> {
        if let Some((_, commit)) = note.unmerged.first()
            && !self.has_own_work()?
        {
            // It fails with the conflict, and otherwise the agent is told of the merge all the same.
            let _ = self.clone.git(["merge", "--no-commit", "--no-ff", &commit.to_string()])?.succeed();
        }
        Ok(())
    }

    pub(super) fn contains(&self, commit: Commit) -> Result<bool> {
        self.clone.leads_to(commit, "HEAD")
    }

    pub(super) fn open_operation(&self) -> Option<&'static str> {
        OPERATIONS.iter().find(|(file, _)| self.clone.git_dir().join(file).exists()).map(|(_, name)| *name)
    }

    /// Frees its place without touching what is in it. Returns where it is now.
    pub(super) fn set_aside(&self) -> Result<PathBuf> {
        let name = format!("{}{SET_ASIDE}{}", self.card, clock::now().format("%Y%m%d-%H%M%S%.3f"));
        let aside = self.dir().with_file_name(name);
        rename(self.dir(), &aside)?;
        self.remove().map(|()| aside)
    }

    pub(super) fn remove(&self) -> Result<()> {
        self.clone.remove()?;
        [LEFT_BY_SETUP, CONFINED].iter().try_for_each(|name| files::remove(&self.clone.beside(name)))?;
        self.finish_setup()
    }

    /// The paths that differ from `HEAD`, other than by the hand of `setup`.
    fn changes(&self) -> Result<Vec<String>> {
        let (left, mut entries) = (self.leftovers(), self.status()?);
        entries.retain(|entry| left.is_empty() || !left.contains(self.fingerprint(entry).as_str()));
        Ok(entries.iter().map(|entry| path_of(entry).to_owned()).collect())
    }

    /// The fingerprints that [`Worktree::note_leftovers`] has stored.
    fn leftovers(&self) -> BTreeSet<String> {
        let list = fs::read_to_string(self.clone.beside(LEFT_BY_SETUP)).unwrap_or_default();
        list.lines().map(str::to_owned).collect()
    }

    fn status(&self) -> Result<Vec<String>> {
        self.list_status(&["--untracked-files=all", "--ignore-submodules=none", "--no-renames"])
    }

    fn list_status(&self, options: &[&str]) -> Result<Vec<String>> {
        let status = ["--no-optional-locks", "status", "--porcelain", "-z"].iter().chain(options);
        Ok(self.clone.git(status)?.succeed()?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// A new file of `setup`'s stays its own whatever is written to it. A tracked one does only while it is unchanged.
    fn fingerprint(&self, entry: &str) -> String {
        let content = match entry.strip_prefix("?? ") {
            Some(_) => None,
            None => files::read_own(&self.dir().join(path_of(entry))).ok().flatten(),
        };
        text::digest([entry.as_bytes(), &content.unwrap_or_default()].concat())
    }

    /// The lines that App::karr puts into `.gitignore` also hide an agent's files of the same names.
    fn has_hidden_work(&self) -> Result<bool> {
        let gitignore =
            files::read_own(&self.dir().join(ignore::GITIGNORE)).ok().flatten().unwrap_or_default();
        let gitignore = String::from_utf8_lossy(&gitignore[..gitignore.len().min(MEGABYTE)]);
        if !ignore::may_hide_work(&gitignore) {
            return Ok(false);
        }
        let entries = self.list_status(&["--untracked-files=normal", "--ignored=matching"])?;
        let mut ignored = entries.iter().filter_map(|entry| entry.strip_prefix("!! "));
        Ok(ignored.any(|path| ignore::hides(&gitignore, Path::new(path))))
    }
}

/// The path in a line of `git status --porcelain`.
fn path_of(entry: &str) -> &str {
    entry.get(3..).unwrap_or_default()
}
