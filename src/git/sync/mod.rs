//! Keeps a namespace of refs in step with the remote. The board and the hub share this one sync.
//!
//! Each ref has three values: the local one, the remote one, and the *mirror*, which is the remote
//! value that the local one was last reconciled with. [`decide`] says what follows from them. A mirror
//! entry moves only after the local ref has, so a sync that is killed anywhere can simply run again.
//!
//! One process at a time syncs a namespace of a clone. Local writers need not wait for it, because every
//! ref moves by compare-and-swap.

mod decide;
mod in_flight;
mod local;
mod namespace;
mod pace;
mod reconcile;
mod replaced;
mod revert;
mod send;
mod staged;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

pub use decide::{Step, decide};
pub use namespace::Namespace;
pub use reconcile::{Fetched, Outcome, Versions, View};
pub use send::{Scope, publish};

use super::program::transport_timeout;
use super::{Oid, Remote, Repo};
use crate::base::clock::MINUTE;
use crate::base::files;
use crate::base::lock::{Access, Lock};

/// The exclusive right to sync one namespace of a clone that has a remote. It ends with the process.
pub struct Session<'a> {
    repo: &'a Repo,
    remote: Remote<'a>,
    namespace: Namespace,
    is_split: Cell<bool>,
    is_unanswered: Cell<bool>,
    _turn: Lock,
}

impl<'a> Session<'a> {
    /// Waits for the turn. `None` without a remote.
    pub fn open(repo: &'a Repo, namespace: Namespace) -> Result<Option<Session<'a>>> {
        let Some(remote) = repo.remote()? else { return Ok(None) };
        if repo.is_inside_own_transport() {
            bail!("a git hook cannot sync the clone whose own sync started it; pass --local-only there");
        }
        let path = repo.private_dir().join(format!("{}-sync.lock", namespace.label));
        files::make_dir(&repo.private_dir())?;
        let start = Instant::now();
        let patience = transport_timeout().map(|limit| limit.max(MINUTE));
        loop {
            if let Some(turn) = Lock::attempt(&path, Access::Exclusive)? {
                return Ok(Some(Session {
                    repo,
                    remote,
                    namespace,
                    is_split: Cell::new(false),
                    is_unanswered: Cell::new(false),
                    _turn: turn,
                }));
            }
            if patience.is_some_and(|patience| start.elapsed() > patience) {
                let (root, seconds) = (repo.root().display(), start.elapsed().as_secs());
                bail!("another process has been syncing {root} for {seconds} s; its remote may be hanging");
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(2..20)));
        }
    }

    pub fn remote(&self) -> &Remote<'a> {
        &self.remote
    }

    /// Whether a change has been sent in parts. Some of it may then be on the remote, so none of it can be taken back.
    pub fn has_split_a_change(&self) -> bool {
        self.is_split.get()
    }

    /// Whether a [`Session::push`] got no answer, and so may have arrived although it failed.
    pub fn has_missed_an_answer(&self) -> bool {
        self.is_unanswered.get()
    }

    /// What the remote had in this ref at the last sync.
    pub fn last_synced(&self, name: &str) -> Result<Option<Oid>> {
        self.repo.target(&self.mirrored(name))
    }

    /// The full name of a ref's entry in the mirror.
    fn mirrored(&self, name: &str) -> String {
        self.namespace.mirror(&self.remote) + name
    }
}
