//! Where a synced namespace keeps its refs and its bookkeeping.

use crate::git::Remote;

/// Ref prefixes. They are the ones App::karr uses, so both programs can work in one clone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Namespace {
    pub(super) label: &'static str,
    pub prefix: &'static str,
    /// The ref without which the others count for nothing.
    pub(super) seal: &'static str,
    /// Below this, each remote has a directory of its own.
    mirrors: &'static str,
    pub tombstones: &'static str,
}

impl Namespace {
    pub const BOARD: Namespace = Namespace {
        label: "board",
        prefix: "refs/karr/",
        seal: "config",
        mirrors: "refs/karr-remote/",
        tombstones: "refs/karr-local/deleted/",
    };

    pub const FLEET: Namespace = Namespace {
        label: "fleet",
        prefix: "refs/karr-foundation/",
        seal: "chain/meta",
        mirrors: "refs/karr-local/foundation-remote/",
        tombstones: "refs/karr-local/foundation-deleted/",
    };

    /// The full name of the ref that is called `name` within this namespace.
    pub fn local(&self, name: &str) -> String {
        [self.prefix, name].concat()
    }

    /// The reverse of [`Namespace::local`].
    pub fn within<'n>(&self, name: &'n str) -> &'n str {
        name.strip_prefix(self.prefix).unwrap_or(name)
    }

    /// The prefix of the mirror. With its slashes escaped, no remote's directory lies inside another's.
    pub(super) fn mirror(&self, remote: &Remote) -> String {
        format!("{}{}/", self.mirrors, remote.name().replace('/', "%2F"))
    }

    pub(super) fn tombstone(&self, name: &str) -> String {
        [self.tombstones, name].concat()
    }
}
