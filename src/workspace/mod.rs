//! Where a card is worked or checked, and from which commit.
//!
//! Each card has a *worktree*: a clone under the state directory that borrows the objects of the owner's
//! repository. Its commits are saved to the branch `karr/ID` there after every run. Work is never lost here: a tip
//! that is overwritten is kept under `refs/karr-local/kept/`, and a directory with uncommitted work is not removed.

mod base;
mod beneath;
mod clone;
mod dependencies;
mod drafts;
mod extras;
mod fresh;
mod home;
mod landing;
mod note;
mod offer;
mod publish;
mod retire;
mod save;
mod share;
mod sources;
mod start;
mod upgrade;
mod worktree;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use base::Base;
pub use dependencies::Missing;
pub use drafts::Drafts;
pub use fresh::{FreshCheckout, Unavailable};
pub use home::owner_of;
pub use landing::{BaseMove, PushHook};
pub use note::Note;
pub use offer::{Offer, Whereabouts};
pub use save::Tip;
pub use share::{Parcel, Shared, unshare_all, unshare_command};
pub use start::CatchUp;
pub use worktree::Worktree;

use crate::base::files;
use crate::base::lock::Lock;
use crate::board::{Board, CardId};
use crate::git::{ORIGIN, Oid, Repo};
use crate::sandbox::{Resident, Sandbox, Site};

/// The worktrees and fresh checkouts of one repository.
pub struct Workspaces<'a> {
    board: &'a Board,
    /// The directory that holds them.
    home: PathBuf,
    site: Site<'a>,
    /// For git in a worktree, or why there is none. Most uses of this type never need it.
    sandbox: OnceCell<Arc<Result<Sandbox, String>>>,
    /// Read from every note, once.
    makers: OnceCell<BTreeMap<Oid, CardId>>,
}

/// The branch that holds a card's work in the owner's repository.
pub fn branch(card: CardId) -> String {
    format!("karr/{card}")
}

/// The card whose branch has this name.
pub fn card_of(branch: &str) -> Option<CardId> {
    branch.strip_prefix("karr/")?.parse().ok()
}

/// The `main` of `origin/main`. Such a base is fetched before it is used.
pub fn branch_on_origin(base: &str) -> Option<&str> {
    base.strip_prefix(ORIGIN)?.strip_prefix('/')
}

pub fn branch_ref(card: CardId) -> String {
    format!("refs/heads/{}", branch(card))
}

impl Workspaces<'_> {
    pub fn repo(&self) -> &Repo {
        self.board.repo()
    }

    /// What the sandbox seems to have refused a git command that failed with this message.
    pub fn hint(&self, message: &str) -> Option<String> {
        self.sandbox.get()?.as_ref().as_ref().ok()?.hint(message)
    }

    fn sandbox(&self) -> &Arc<Result<Sandbox, String>> {
        let make = || Sandbox::new(&self.site, Resident::Git).map_err(|error| format!("{error:#}"));
        self.sandbox.get_or_init(|| Arc::new(make()))
    }

    fn turn(&self) -> Result<Lock> {
        turn_in(self.repo())
    }
}

/// Passes on several cards fetch into the same refs, so they take turns.
fn turn_in(repo: &Repo) -> Result<Lock> {
    files::make_dir(&repo.private_dir())?;
    Lock::wait(&repo.private_dir().join("worktrees.lock"))
}
