//! Where a card is worked or checked, and from which commit.
//!
//! Each card has a *worktree*: a clone under the state directory that borrows the objects of the owner's
//! repository. Its commits are saved to the branch `karr/ID` there after every run. Work is never lost here: a tip
//! that is overwritten is kept under `refs/karr-local/kept/`, and a directory with uncommitted work is not removed.

mod base;
mod clone;
mod dependencies;
mod extras;
mod fresh;
mod home;
mod note;
mod save;
mod settings;
mod share;
mod sources;
mod start;
mod upgrade;
mod worktree;

use std::path::PathBuf;

use anyhow::Result;

pub use base::{Base, branch_on_origin};
pub use dependencies::Missing;
pub use fresh::Unavailable;
pub use home::owner_of;
pub use note::Note;
pub use save::Tip;
pub use share::Shared;
pub use start::CatchUp;
pub use worktree::Worktree;

use crate::base::files;
use crate::base::lock::Lock;
use crate::board::{Board, CardId};
use crate::git::Repo;

/// The worktrees and fresh checkouts of one repository.
pub struct Workspaces<'a> {
    board: &'a Board,
    /// The directory that holds them.
    home: PathBuf,
}

/// The branch that holds a card's work in the owner's repository.
pub fn branch(card: CardId) -> String {
    format!("karr/{card}")
}

pub fn branch_ref(card: CardId) -> String {
    format!("refs/heads/{}", branch(card))
}

impl Workspaces<'_> {
    fn repo(&self) -> &Repo {
        self.board.repo()
    }

    /// It need not exist.
    pub fn worktree(&self, card: CardId) -> Worktree {
        Worktree::at(card, self.home.join(card.to_string()))
    }

    /// The worktrees that exist, by card, with those that were set aside.
    pub fn list(&self) -> Vec<Worktree> {
        let mut worktrees: Vec<Worktree> =
            files::entries(&self.home).filter_map(Worktree::found_at).collect();
        worktrees.sort_by(|a, b| (a.card, a.dir()).cmp(&(b.card, b.dir())));
        worktrees
    }

    /// The home of the checks, in which they keep their caches. Of the owner's it has only git's name and address.
    pub fn checks_home(&self) -> Result<PathBuf> {
        let (home, identity) = (self.home.join("checks-home"), self.repo().identity());
        let path = home.join(".gitconfig");
        if path.symlink_metadata().is_err() {
            files::make_dir(&home)?;
            let known = [("user.name", identity.name), ("user.email", identity.email)];
            let known = known.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
            settings::append(&path, &Vec::from_iter(known))?;
        }
        Ok(home)
    }

    /// Passes on several cards fetch into the same refs, so they take turns.
    fn turn(&self) -> Result<Lock> {
        files::make_dir(&self.repo().private_dir())?;
        Lock::wait(&self.repo().private_dir().join("worktrees.lock"))
    }
}
