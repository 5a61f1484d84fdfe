//! What a commit changes, and what comes of merging it. Neither needs a checkout, or starts a program.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use git2::{
    Diff, DiffFindOptions, DiffFormat, DiffOptions, FileFavor, FileMode, MergeOptions, Oid, Patch, Signature,
};
use serde::{Deserialize, Serialize};

use super::{Commit, Repo};

/// The lines of a larger file are not counted or shown.
const LARGEST_TEXT: i64 = 8 << 20;

/// The files of a commit, without its history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tree(pub Oid);

/// A renamed file is one that is removed and one that is added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileKind {
    Text,
    NewBinary,
    /// It was changed or removed, and has no lines to count.
    OldBinary,
    Submodule,
}

#[derive(Debug, PartialEq)]
pub enum Merge {
    Clean(Tree),
    /// In these files.
    Conflicts(Vec<String>),
}

impl Repo {
    pub fn tree_of(&self, commit: Commit) -> Result<Tree> {
        Ok(Tree(self.raw().find_commit(commit.0)?.tree_id()))
    }

    /// The content of one file, if the tree has it.
    pub fn file_in(&self, tree: Tree, path: &str) -> Option<Vec<u8>> {
        let entry = self.raw().find_tree(tree.0).ok()?.get_path(Path::new(path)).ok()?;
        Some(self.raw().find_blob(entry.id()).ok()?.content().to_owned())
    }

    pub fn changes(&self, from: Tree, to: Tree) -> Result<Vec<FileChange>> {
        let diff = self.diff(from, to)?;
        let change = |index| {
            let patch = Patch::from_diff(&diff, index)?;
            let (_, added, removed) = patch.as_ref().map(Patch::line_stats).transpose()?.unwrap_or_default();
            let Some(delta) = diff.get_delta(index) else { return Ok(None) };
            let (old, new) = (delta.old_file(), delta.new_file());
            let kind = match delta.flags().is_binary() {
                _ if [old.mode(), new.mode()].contains(&FileMode::Commit) => FileKind::Submodule,
                true if old.exists() => FileKind::OldBinary,
                true => FileKind::NewBinary,
                false => FileKind::Text,
            };
            let path = String::from_utf8_lossy(new.path_bytes().unwrap_or_default()).into_owned();
            Ok(Some(FileChange { path, added, removed, kind }))
        };
        (0..diff.deltas().len()).filter_map(|index| change(index).transpose()).collect()
    }

    /// The changes as a unified diff, in which a renamed file shows only what has changed in it.
    pub fn patch(&self, from: Tree, to: Tree) -> Result<String> {
        let mut patch = Vec::new();
        let mut diff = self.diff(from, to)?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
        diff.print(DiffFormat::Patch, |_, _, line| {
            if let sign @ ('+' | '-' | ' ') = line.origin() {
                patch.push(sign as u8);
            }
            patch.extend(line.content());
            true
        })?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    /// For each changed file, the lines that are added and removed, with their signs.
    pub fn changed_lines(&self, from: Tree, to: Tree) -> Result<HashMap<Vec<u8>, HashSet<Vec<u8>>>> {
        let mut files = HashMap::<_, HashSet<_>>::new();
        self.diff(from, to)?.print(DiffFormat::Patch, |delta, _, line| {
            let lines =
                files.entry(delta.new_file().path_bytes().unwrap_or_default().to_owned()).or_default();
            if let sign @ ('+' | '-') = line.origin() {
                lines.insert([&[sign as u8], line.content()].concat());
            }
            true
        })?;
        Ok(files)
    }

    fn diff(&self, from: Tree, to: Tree) -> Result<Diff<'_>> {
        let (from, to) = (self.raw().find_tree(from.0)?, self.raw().find_tree(to.0)?);
        let mut options = DiffOptions::new();
        options.max_size(LARGEST_TEXT).include_typechange(true).ignore_submodules(false);
        Ok(self.raw().diff_tree_to_tree(Some(&from), Some(&to), Some(&mut options))?)
    }

    /// What these commits hold between them. Where they clash, the earlier one wins. There must be at least one.
    pub fn combine(&self, commits: &[Commit]) -> Result<Tree> {
        let raw = self.raw();
        let mut heads: Vec<Commit> = Vec::new();
        for &commit in commits {
            if !heads.iter().any(|head| self.leads_to(commit, *head)) {
                heads.retain(|head| !self.leads_to(*head, commit));
                heads.push(commit);
            }
        }
        let mut tree = raw.find_commit(heads[0].0)?.tree()?;
        for (index, head) in heads.iter().enumerate().skip(1) {
            let ids = Vec::from_iter([head].into_iter().chain(&heads[..index]).map(|commit| commit.0));
            let Ok(fork) = raw.merge_base_many(&ids) else { continue };
            let (fork, theirs) = (raw.find_commit(fork)?.tree()?, raw.find_commit(head.0)?.tree()?);
            let mut options = MergeOptions::new();
            let mut merged =
                raw.merge_trees(&fork, &tree, &theirs, Some(options.file_favor(FileFavor::Ours)))?;
            if !merged.has_conflicts() {
                tree = raw.find_tree(merged.write_tree_to(raw)?)?;
            }
        }
        Ok(Tree(tree.id()))
    }

    /// Whether there is a file or a directory at this path.
    pub fn has_path(&self, tree: Tree, path: &str) -> bool {
        self.raw().find_tree(tree.0).is_ok_and(|tree| tree.get_path(path.as_ref()).is_ok())
    }

    /// Merges `commit` into `base`. `common` is what they share, for when their history does not show that.
    pub fn merge(&self, base: Commit, commit: Commit, common: Option<Tree>) -> Result<Merge> {
        if self.leads_to(base, commit) {
            return self.tree_of(commit).map(Merge::Clean);
        }
        let raw = self.raw();
        let (ours, theirs) = (raw.find_commit(base.0)?, raw.find_commit(commit.0)?);
        let mut merged = match common {
            Some(common) => {
                raw.merge_trees(&raw.find_tree(common.0)?, &ours.tree()?, &theirs.tree()?, None)?
            }
            None => raw.merge_commits(&ours, &theirs, None)?,
        };
        if !merged.has_conflicts() {
            return Ok(Merge::Clean(Tree(merged.write_tree_to(raw)?)));
        }
        let sides =
            merged.conflicts()?.flatten().filter_map(|sides| sides.their.or(sides.our).or(sides.ancestor));
        Ok(Merge::Conflicts(sides.map(|side| String::from_utf8_lossy(&side.path).into_owned()).collect()))
    }

    /// Stores a merge commit in the owner's name. No ref points at it yet.
    pub fn commit_merge(&self, tree: Tree, parents: [Commit; 2], message: &str) -> Result<Commit> {
        let (raw, identity) = (self.durable()?, self.identity());
        let author = Signature::now(
            identity.name.as_deref().unwrap_or("karr-foundation"),
            identity.email.as_deref().unwrap_or("karr-foundation@localhost"),
        )?;
        let [first, second] = parents.map(|parent| raw.find_commit(parent.0));
        let parents = [&first?, &second?];
        Ok(Commit(raw.commit(None, &author, &author, message, &raw.find_tree(tree.0)?, &parents)?))
    }
}
