//! Questions about the code's commits: which there are, and which contains which.

use std::fmt;

use anyhow::{Context, Result};
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::{Repo, parse_oid};

/// How many of the base's commits are tried as the squash of a branch.
const MOST_SQUASHES: &str = "--max-count=200";
/// A command line has room for this many paths.
const MOST_PATHS: usize = 100;

/// A commit of the code, as records store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Commit(pub Oid);

impl TryFrom<String> for Commit {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Commit> {
        parse_oid(text.trim()).map(Commit).with_context(|| format!("{text:?} is not the id of a commit"))
    }
}

impl From<Commit> for String {
    fn from(commit: Commit) -> String {
        commit.to_string()
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Commit {
    pub fn short(self) -> String {
        self.to_string().chars().take(10).collect()
    }
}

impl Repo {
    /// The commit that a ref, an id or any other revision names.
    pub fn commit(&self, revision: &str) -> Option<Commit> {
        Some(Commit(self.raw().revparse_single(revision).ok()?.peel_to_commit().ok()?.id()))
    }

    /// Whether `commit` is `tip` or one of its ancestors. False if either is missing here.
    pub fn leads_to(&self, commit: Commit, tip: Commit) -> bool {
        commit == tip || self.raw().graph_descendant_of(tip.0, commit.0).unwrap_or(false)
    }

    pub fn fork_point(&self, one: Commit, other: Commit) -> Option<Commit> {
        self.raw().merge_base(one.0, other.0).ok().map(Commit)
    }

    /// There are several if each has merged the same branches.
    pub fn fork_points(&self, one: Commit, other: Commit) -> Vec<Commit> {
        let found = self.raw().merge_bases(one.0, other.0);
        found.iter().flat_map(|ids| ids.iter().copied().map(Commit)).collect()
    }

    /// The commits that lead to `tip` and not to `base`.
    pub fn commits_between(&self, base: Commit, tip: Commit) -> Result<Vec<Commit>> {
        let mut walk = self.raw().revwalk()?;
        walk.push(tip.0)?;
        walk.hide(base.0)?;
        walk.map(|id| Ok(Commit(id?))).collect()
    }

    /// The latest `most` commits that lead to `tip` and to none of `known`, each as its short id and subject. Merges are
    /// left out.
    pub fn subjects(
        &self,
        tip: Commit,
        known: impl IntoIterator<Item = Commit>,
        most: usize,
    ) -> Result<Vec<String>> {
        let mut walk = self.raw().revwalk()?;
        walk.push(tip.0)?;
        known.into_iter().try_for_each(|commit| walk.hide(commit.0))?;
        let commits = walk.flatten().filter_map(|id| self.raw().find_commit(id).ok());
        let line = |commit: git2::Commit| {
            let subject = String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default());
            format!("{} {subject}", Commit(commit.id()).short())
        };
        Ok(commits.filter(|commit| commit.parent_count() < 2).take(most).map(line).collect())
    }

    pub fn message_of(&self, commit: Commit) -> Result<String> {
        Ok(String::from_utf8_lossy(self.raw().find_commit(commit.0)?.message_bytes()).into_owned())
    }

    /// When the commit was made, in epoch seconds.
    pub fn commit_time(&self, commit: Commit) -> Result<i64> {
        Ok(self.raw().find_commit(commit.0)?.time().seconds())
    }

    /// Whether `base` has the work of `commit`: merged, squashed or rebased.
    pub fn has_work(&self, base: Commit, commit: Commit) -> Result<bool> {
        if self.leads_to(commit, base) {
            return Ok(true);
        }
        let Some(fork) = self.fork_point(base, commit).filter(|fork| *fork != base) else { return Ok(false) };
        let (fork, tip) = (fork.to_string(), commit.to_string());
        let changed = self.git(["diff-tree", "-r", "--name-only", "-z", &fork, &tip]).succeed()?;
        // Commits that change nothing would seem to be in any base.
        if changed.is_empty() {
            return Ok(false);
        }
        // The base may have changed the same lines since, so the commits that touch these files are asked too.
        let range = format!("{fork}..{base}");
        let listing = ["--literal-pathspecs", "rev-list", MOST_SQUASHES, &range, "--"].into_iter();
        let squashes = self.git(listing.chain(changed.split_terminator('\0').take(MOST_PATHS))).succeed()?;
        for squash in squashes.lines() {
            if self.merge_adds_nothing(Commit::try_from(squash.to_owned())?.0, commit.0)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn merge_adds_nothing(&self, onto: Oid, commit: Oid) -> Result<bool> {
        let raw = self.raw();
        let onto = raw.find_commit(onto)?;
        let merged = raw.merge_commits(&onto, &raw.find_commit(commit)?, None)?;
        Ok(!merged.has_conflicts()
            && raw.diff_tree_to_index(Some(&onto.tree()?), Some(&merged), None)?.deltas().len() == 0)
    }

    /// The work tree in which this branch is checked out.
    pub fn place_of(&self, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let place = self.git(["for-each-ref", "--format=%(worktreepath)", &name]).succeed()?;
        Ok(place.lines().find(|line| !line.is_empty()).map(str::to_owned))
    }
}
