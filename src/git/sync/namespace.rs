//! Where a synced namespace keeps its bookkeeping, and the tombstones that tell a deletion from a loss.

use anyhow::Result;

use crate::git::{RefUpdate, Repo};

/// Ref prefixes. They are the ones App::karr uses, so both programs can work in one clone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Namespace {
    pub(super) label: &'static str,
    pub prefix: &'static str,
    pub mirror: &'static str,
    pub(super) fetched: &'static str,
    pub tombstones: &'static str,
}

impl Namespace {
    pub const BOARD: Namespace = Namespace {
        label: "board",
        prefix: "refs/karr/",
        mirror: "refs/karr-remote/origin/",
        fetched: "refs/karr-local/fetched/origin/",
        tombstones: "refs/karr-local/deleted/",
    };

    pub const FLEET: Namespace = Namespace {
        label: "fleet",
        prefix: "refs/karr-foundation/",
        mirror: "refs/karr-local/foundation-remote/origin/",
        fetched: "refs/karr-local/foundation-fetched/origin/",
        tombstones: "refs/karr-local/foundation-deleted/",
    };

    /// The full name of the ref that is called `name` within this namespace.
    pub fn local(&self, name: &str) -> String {
        [self.prefix, name].concat()
    }

    pub(super) fn mirrored(&self, name: &str) -> String {
        [self.mirror, name].concat()
    }

    pub(super) fn tombstone(&self, name: &str) -> String {
        [self.tombstones, name].concat()
    }
}

/// The tombstone of a ref, given by its full name, if it is synced.
fn tombstone_of(name: &str) -> Option<String> {
    let within = |namespace: &Namespace| Some(namespace.tombstone(name.strip_prefix(namespace.prefix)?));
    [Namespace::BOARD, Namespace::FLEET].iter().find_map(within)
}

impl Repo {
    /// Comes before the deletion itself. A tombstone whose ref exists is ignored, so a kill in between is harmless.
    pub fn write_tombstone(&self, update: &RefUpdate) -> Result<()> {
        match tombstone_of(&update.name) {
            Some(tombstone) if update.new.is_none() && update.expected.is_some() => {
                self.set(&tombstone, update.expected)
            }
            _ => Ok(()),
        }
    }

    /// Undoes a local write, unless something has been written on top of it.
    pub fn take_back(&self, update: &RefUpdate) -> Result<bool> {
        // With a tombstone, in case the write has reached the remote unacknowledged.
        let undone =
            self.apply(&RefUpdate { name: update.name.clone(), expected: update.new, new: update.expected })?;
        if let Some(tombstone) = tombstone_of(&update.name).filter(|_| undone && update.new.is_none()) {
            self.set(&tombstone, None)?;
        }
        Ok(undone)
    }

    /// Without a remote there is nobody to tell of a deletion.
    pub fn discard_tombstones(&self, namespace: Namespace) -> Result<()> {
        self.discard(&self.list(namespace.tombstones)?).map(drop)
    }
}
