//! Where a synced namespace keeps its bookkeeping, and the tombstones that tell a deletion from a loss.

use anyhow::Result;

use super::replaced::Replacement;
use crate::git::{RefUpdate, Remote, Repo};

/// Ref prefixes. They are the ones App::karr uses, so both programs can work in one clone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Namespace {
    pub(super) label: &'static str,
    pub prefix: &'static str,
    /// Below these two, each remote has a directory of its own.
    mirrors: &'static str,
    fetched: &'static str,
    pub tombstones: &'static str,
}

impl Namespace {
    pub const BOARD: Namespace = Namespace {
        label: "board",
        prefix: "refs/karr/",
        mirrors: "refs/karr-remote/",
        fetched: "refs/karr-local/fetched/",
        tombstones: "refs/karr-local/deleted/",
    };

    pub const FLEET: Namespace = Namespace {
        label: "fleet",
        prefix: "refs/karr-foundation/",
        mirrors: "refs/karr-local/foundation-remote/",
        fetched: "refs/karr-local/foundation-fetched/",
        tombstones: "refs/karr-local/foundation-deleted/",
    };

    /// The full name of the ref that is called `name` within this namespace.
    pub fn local(&self, name: &str) -> String {
        [self.prefix, name].concat()
    }

    /// The prefix of the mirror.
    pub(super) fn mirror(&self, remote: &Remote) -> String {
        directory_of(self.mirrors, remote)
    }

    /// The prefix of the remote's refs as last fetched.
    pub(super) fn fetched(&self, remote: &Remote) -> String {
        directory_of(self.fetched, remote)
    }

    pub(super) fn tombstone(&self, name: &str) -> String {
        [self.tombstones, name].concat()
    }
}

/// With its slashes escaped, no remote's directory lies inside another's.
fn directory_of(parent: &str, remote: &Remote) -> String {
    format!("{parent}{}/", remote.name().replace('/', "%2F"))
}

/// The namespace of a synced ref, given by its full name, and its name within that.
fn locate(name: &str) -> Option<(Namespace, &str)> {
    let within = |namespace: Namespace| Some((namespace, name.strip_prefix(namespace.prefix)?));
    [Namespace::BOARD, Namespace::FLEET].into_iter().find_map(within)
}

impl Repo {
    /// Notes what a local write to a synced ref replaces, and leaves the tombstone of a deletion. It comes before
    /// the write. A tombstone whose ref exists is ignored, so a kill in between is harmless.
    pub fn prepare(&self, update: &RefUpdate) -> Result<()> {
        let (Some((namespace, name)), Some(old)) = (locate(&update.name), update.expected) else {
            return Ok(());
        };
        if update.new.is_none() {
            self.set(&namespace.tombstone(name), Some(old))?;
        }
        self.note_replaced(namespace, &[Replacement::by(name, old, update.new)]);
        Ok(())
    }

    /// Undoes a local write, unless something has been written on top of it.
    pub fn take_back(&self, update: &RefUpdate) -> Result<bool> {
        // With a tombstone, in case the write has reached the remote unacknowledged.
        let undone =
            self.apply(&RefUpdate { name: update.name.clone(), expected: update.new, new: update.expected })?;
        if let Some((namespace, name)) = locate(&update.name)
            && undone
            && update.new.is_none()
        {
            self.set(&namespace.tombstone(name), None)?;
        }
        Ok(undone)
    }

    /// Without a remote there is nobody to tell of a deletion.
    pub fn discard_tombstones(&self, namespace: Namespace) -> Result<()> {
        self.discard(&self.list(namespace.tombstones)?).map(drop)
    }
}
