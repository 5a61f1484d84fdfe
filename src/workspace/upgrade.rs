//! Migrates a worktree of format 1, which was linked to the owner's repository, into a clone. It stays where it is,
//! with its files, its index and any open merge.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::clone::rename;
use super::{Tip, Workspaces, Worktree, branch_ref};
use crate::base::files;
use crate::git::{self, Refs};

impl Workspaces<'_> {
    /// Does nothing to a worktree that is a clone already.
    pub fn upgrade(&self, worktree: &Worktree) -> Result<()> {
        if worktree.clone.git_dir().is_file() && !worktree.is_set_aside() {
            self.save(worktree, Tip::InProgress)?;
        }
        Ok(())
    }

    /// Each step can be repeated, so a kill in between does no harm.
    pub(super) fn convert_linked_worktree(&self, worktree: &Worktree) -> Result<()> {
        let (clone, converted) = (&worktree.clone, worktree.clone.beside("converted"));
        let Some(record) = self.record_of(worktree) else { return files::remove_tree(&converted) };
        let convert = || {
            if clone.beside("checkout-unfinished").exists() {
                // Git was killed while it wrote this one, so no command has run in it.
                files::remove_tree(&record)?;
                clone.remove()?;
            } else if record.exists() || converted.exists() {
                if !converted.exists() {
                    self.build_git_dir(worktree, &record, &converted)?;
                }
                files::remove_tree(&record)?;
                if clone.git_dir().exists() {
                    renameat_with(CWD, converted.join(".git"), CWD, clone.git_dir(), RenameFlags::EXCHANGE)?;
                }
                files::remove_tree(&converted)?;
            }
            files::remove(&clone.beside("checkout-unfinished"))?;
            files::remove(&clone.beside("removal-unfinished"))
        };
        convert().with_context(|| format!("cannot turn {} into a clone", worktree.dir().display()))
    }

    /// Where the owner's repository keeps the `HEAD` and the index of a linked worktree.
    fn record_of(&self, worktree: &Worktree) -> Option<std::path::PathBuf> {
        let records = self.repo().common_dir().join("worktrees");
        let names_it = |record: &std::path::PathBuf| {
            let link = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
            let home = Path::new(self.home.file_name().unwrap_or_default());
            Path::new(link.trim_end()).ends_with(home.join(worktree.card.to_string()).join(".git"))
        };
        // Its record is gone already if a kill came just before the last step.
        let is_half_converted =
            worktree.clone.git_dir().is_file() && worktree.clone.beside("converted").exists();
        files::entries(&records).find(names_it).or(is_half_converted.then(|| records.join("none")))
    }

    fn build_git_dir(&self, worktree: &Worktree, record: &Path, converted: &Path) -> Result<()> {
        let head = fs::read_to_string(record.join("HEAD"))?;
        let names = [branch_ref(worktree.card), head.trim_start_matches("ref:").trim().to_owned()];
        let mut refs: Refs = self.repo().list("refs/tags/")?;
        for name in names.into_iter().filter(|name| name.starts_with("refs/")) {
            refs.extend(self.repo().target(&name)?.map(|target| (name, target)));
        }
        let draft = self.make_clone(worktree.clone.beside("new"), &refs)?;
        copy_tree(record, &draft.git_dir())?;
        for name in ["commondir", "gitdir", "locked"] {
            files::remove(&draft.git_dir().join(name))?;
        }
        relink_submodules(
            &record.join("modules"),
            &draft.git_dir().join("modules"),
            &worktree.clone.git_dir().join("modules"),
        )?;
        rename(&draft.dir, converted)
    }
}

/// The name of the directory below `root` that has them. It is not the usual one if the repository was renamed.
pub(super) fn home_of_linked_worktrees(git_dir: &Path, root: &Path) -> Option<String> {
    files::entries(&git_dir.join("worktrees")).find_map(|record| {
        let link = fs::read_to_string(record.join("gitdir")).ok()?;
        let name = Path::new(&link).strip_prefix(root.canonicalize().ok()?).ok()?.iter().next()?;
        // A copy of a repository has the same records as the original, to which the worktree still points.
        let back = fs::read_to_string(link.trim_end()).ok()?;
        let owner = Path::new(back.strip_prefix("gitdir:")?.trim());
        (!owner.exists()).then(|| name.to_string_lossy().into_owned())
    })
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    files::make_dir(to)?;
    for entry in files::entries(from) {
        let target = to.join(entry.file_name().unwrap_or_default());
        if entry.is_dir() {
            copy_tree(&entry, &target)?;
        } else {
            fs::copy(&entry, &target).with_context(|| format!("cannot copy {}", entry.display()))?;
        }
    }
    Ok(())
}

/// A submodule and its git directory name each other by relative paths. That directory was at `old`, has been
/// copied to `copy`, and will be at `new`.
fn relink_submodules(old: &Path, copy: &Path, new: &Path) -> Result<()> {
    if old.join("HEAD").is_file() {
        let config = |dir: &Path| dir.join("config").to_string_lossy().into_owned();
        let relative = git::run("/", ["config", "--file", &config(old), "--default", "", "core.worktree"])?;
        if let Ok(place) = old.join(relative.trim_end()).canonicalize()
            && place.join(".git").is_file()
        {
            git::run("/", ["config", "--file", &config(copy), "core.worktree", &place.to_string_lossy()])?;
            files::replace(&place.join(".git"), format!("gitdir: {}\n", new.display()))?;
        }
    }
    for dir in files::entries(old).filter(|dir| dir.is_dir()) {
        let name = dir.file_name().unwrap_or_default();
        if !old.join("HEAD").is_file() || name == "modules" {
            relink_submodules(&dir, &copy.join(name), &new.join(name))?;
        }
    }
    Ok(())
}
