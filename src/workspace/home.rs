//! The directory that holds a repository's worktrees, and how the two find each other after a rename.
//!
//! The repository remembers the directory's name. The directory has a link to the repository, through which its
//! clones borrow their objects. So when the repository moves, only that link has to change.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Workspaces;
use super::clone::LINK;
use crate::base::{files, text};
use crate::board::Board;
use crate::git::Repo;
use crate::sandbox::Site;

/// In the repository's git directory.
const NAME_FILE: &str = "karr-foundation/worktrees-name";

impl<'a> Workspaces<'a> {
    /// Changes nothing. The site's key names the directory of a repository that has none yet.
    pub fn of(board: &'a Board, site: Site<'a>) -> Workspaces<'a> {
        let (root, ours, key) =
            (site.config.state_dir.join("worktrees"), board.repo().common_dir(), &site.key);
        // A copy of a repository remembers the same name as the original, which keeps the directory.
        let is_anothers = |name: &str| {
            let linked = root.join(name).join(LINK).canonicalize();
            linked.is_ok_and(|other| {
                ours.canonicalize().is_ok_and(|ours| ours != other)
                    && remembered(&other).as_deref() == Some(name)
            })
        };
        let name = match remembered(ours).or_else(|| super::upgrade::home_of_linked_worktrees(ours, &root)) {
            Some(name) if !is_anothers(&name) => name,
            _ if !is_anothers(key) => key.to_owned(),
            _ => format!("{key}-{}", &text::digest(board.id().unwrap_or_default())[..6]),
        };
        Workspaces {
            board,
            home: root.join(name),
            site,
            sandbox: Default::default(),
            makers: Default::default(),
        }
    }

    /// Makes the directory and the repository name each other.
    pub(super) fn link_home(&self) -> Result<()> {
        let (link, git_dir) = (self.home.join(LINK), self.repo().common_dir());
        let name = self.home.file_name().unwrap_or_default().to_string_lossy();
        if remembered(git_dir).as_deref() != Some(&name) {
            files::replace(&git_dir.join(NAME_FILE), name.as_bytes())?;
        }
        if fs::read_link(&link).ok().as_deref() != Some(git_dir) {
            let draft = link.with_extension("new");
            files::make_dir(&self.home)?;
            files::remove(&draft)?;
            std::os::unix::fs::symlink(git_dir, &draft)
                .and_then(|()| fs::rename(&draft, &link))
                .with_context(|| format!("cannot create the link {}", link.display()))?;
        }
        Ok(())
    }
}

fn remembered(git_dir: &Path) -> Option<String> {
    let name = String::from_utf8(files::read_own(&git_dir.join(NAME_FILE)).ok()??).ok()?;
    (Path::new(&name).file_name() == Some(name.as_ref())).then_some(name)
}

/// The repository whose worktree or fresh checkout `clone` is. That is where its board is.
pub fn owner_of(clone: &Repo) -> Result<Option<Repo>> {
    let Some(home) = clone.root().parent() else { return Ok(None) };
    let git_dir: Option<PathBuf> = fs::read_link(home.join(LINK)).ok();
    match git_dir {
        Some(git_dir) if remembered(&git_dir).is_some_and(|name| home.ends_with(name)) => Repo::open(git_dir),
        _ => Ok(None),
    }
}
