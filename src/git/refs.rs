//! Reading and changing refs. Every change names the value it replaces and happens under git's own
//! `<ref>.lock`, so losing a race is an ordinary result and a killed writer leaves the old value or the new.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use git2::{ErrorCode, Oid};

use super::Repo;
use super::listing::{Refs, list_refs, packed_refs};
use super::program::{Call, FLUSHED, NO_HOOKS};
use crate::base::files;

/// How long to keep trying against other writers: long enough to see an abandoned lock removed.
const PATIENCE: Duration = Duration::from_secs(22);

/// A ref's commit and its text, less one trailing newline.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub oid: Oid,
    pub text: String,
}

/// A change to one ref. `None` is absence.
#[derive(Clone, Debug, PartialEq)]
pub struct RefUpdate {
    pub name: String,
    pub expected: Option<Oid>,
    pub new: Option<Oid>,
}

/// When a change reaches the disk.
#[derive(Clone, Copy, PartialEq)]
enum Flush {
    Now,
    Later,
}

/// Repeats `attempt`, with a growing, jittered pause, for as long as it loses a race and gives `None`.
pub fn contend<T>(what: &str, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    let mut pause_ms = 0;
    loop {
        if let Some(won) = attempt()? {
            return Ok(won);
        }
        if start.elapsed() > PATIENCE {
            bail!("other processes have kept {what} busy for {} s; try again", PATIENCE.as_secs());
        }
        pause_ms = (pause_ms + 1).min(20);
        sleep(Duration::from_micros(pause_ms * 1000 + fastrand::u64(..5000)));
    }
}

impl Repo {
    /// The commit that a ref points at.
    pub fn target(&self, name: &str) -> Result<Option<Oid>> {
        match self.raw().find_reference(name) {
            Ok(reference) => Ok(reference.target()),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => bail!("cannot read {name}: {}", error.message()),
        }
    }

    pub fn read(&self, name: &str) -> Result<Option<Stored>> {
        let Some(oid) = self.target(name)? else { return Ok(None) };
        let text = self.text(oid).with_context(|| format!("cannot read {name}"))?;
        Ok(Some(Stored { oid, text }))
    }

    /// Every ref whose full name starts with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Refs> {
        list_refs(self.common_dir(), prefix)
    }

    /// Like [`Repo::list`], with `prefix` taken off the names.
    pub fn list_below(&self, prefix: &str) -> Result<Refs> {
        Ok(self
            .list(prefix)?
            .into_iter()
            .map(|(mut name, oid)| (name.split_off(prefix.len()), oid))
            .collect())
    }

    /// Gives the ref this text, or deletes it, if it still points at `expected`. False if it does not.
    /// Deleting a synced ref leaves the tombstone that publishes the deletion.
    pub fn swap(&self, name: &str, expected: Option<Oid>, new: Option<&str>) -> Result<bool> {
        let new = new.map(|text| self.store(text)).transpose()?;
        self.apply(&RefUpdate { name: name.to_owned(), expected, new })
    }

    /// [`Repo::swap`] for a commit that is already stored.
    pub fn apply(&self, update: &RefUpdate) -> Result<bool> {
        self.prepare(update)?;
        self.point(&update.name, update.expected, update.new)
    }

    /// Reads the ref, asks `rewrite` for its new text and swaps that in, again if another writer was
    /// faster. `rewrite` gives `None` to leave the ref alone. Returns what was changed.
    pub fn update(
        &self,
        name: &str,
        mut rewrite: impl FnMut(Option<&str>) -> Result<Option<String>>,
    ) -> Result<Option<RefUpdate>> {
        contend(name, || {
            let old = self.read(name)?;
            let Some(text) = rewrite(old.as_ref().map(|old| old.text.as_str()))? else {
                return Ok(Some(None));
            };
            let new = Some(self.store(&text)?);
            let update = RefUpdate { name: name.to_owned(), expected: old.map(|old| old.oid), new };
            Ok(self.apply(&update)?.then_some(Some(update)))
        })
    }

    /// Deletes the ref whatever it holds, with a tombstone if it is synced. False if there was none.
    pub fn delete(&self, name: &str) -> Result<bool> {
        contend(name, || match self.target(name)? {
            None => Ok(Some(false)),
            found => Ok(self.swap(name, found, None)?.then_some(true)),
        })
    }

    /// Points a bookkeeping ref at `new`, whatever it holds.
    pub fn set(&self, name: &str, new: Option<Oid>) -> Result<()> {
        contend(name, || Ok(self.point(name, self.target(name)?, new)?.then_some(())))
    }

    /// [`Repo::set`] without waiting for the disk, for a ref that the next sync would put right.
    pub(super) fn set_lazily(&self, name: &str, new: Option<Oid>) -> Result<()> {
        contend(name, || Ok(self.point_with(Flush::Later, name, self.target(name)?, new)?.then_some(())))
    }

    /// The bare compare-and-swap, which leaves no tombstone.
    pub fn point(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        self.point_with(Flush::Now, name, expected, new)
    }

    fn point_with(&self, flush: Flush, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        if expected == new {
            return Ok(self.target(name)? == expected);
        }
        let mut vanished = 0..3;
        contend(name, || match self.try_point(flush, name, expected, new) {
            Ok(swapped) => Ok(Some(swapped)),
            Err(error) => match error.downcast_ref().map(git2::Error::code) {
                Some(ErrorCode::Locked) => self.remove_abandoned_lock_of(name).map(|_| None),
                // A deletion nearby may have removed the empty directory that the lock goes into.
                _ if vanished.next().is_some() => Ok(None),
                _ => Err(error),
            },
        })
        .with_context(|| format!("cannot write {name}"))
    }

    fn try_point(&self, flush: Flush, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        let handle = if flush == Flush::Now { self.durable()? } else { self.raw() };
        let mut transaction = handle.transaction()?;
        transaction.lock_ref(name)?;
        if self.target(name)? != expected {
            return Ok(false);
        }
        match (new, expected) {
            (Some(new), _) => {
                // libgit2 wants a signature for the reflog, even though these refs have none.
                let signature = git2::Signature::now("karr", "karr@localhost")?;
                transaction.set_target(name, new, Some(&signature), "karr")?;
            }
            // libgit2 rewrites `packed-refs` from what it read before locking it, which would undo the
            // work of anyone else who is changing that file.
            (None, Some(old)) if packed_refs(self.common_dir(), name)?.contains_key(name) => {
                drop(transaction);
                return self.delete_with_git(&Refs::from([(name.to_owned(), old)])).map(|()| true);
            }
            (None, _) => transaction.remove(name)?,
        }
        transaction.commit()?;
        if new.is_none()
            && let Some(directory) = self.common_dir().join(name).parent()
        {
            if name.matches('/').count() > 3 {
                // Fails unless empty, as it should. Empty directories would slow every listing down.
                let _ = fs::remove_dir(directory);
            }
            // libgit2 flushes what it writes, but not what it removes.
            if flush == Flush::Now {
                files::flush(directory)?;
            }
        }
        Ok(true)
    }

    /// Deletes each of these refs that still points where it did, without tombstones. Returns the others.
    pub fn discard(&self, refs: &Refs) -> Result<Vec<String>> {
        // One by one, every packed ref costs a rewrite of the packed file.
        if refs.len() > 16 && self.delete_with_git(refs).is_ok() {
            return Ok(Vec::new());
        }
        let mut moved = Vec::new();
        for (name, &oid) in refs {
            if !self.point(name, Some(oid), None)? {
                moved.push(name.clone());
            }
        }
        Ok(moved)
    }

    fn delete_with_git(&self, refs: &Refs) -> Result<()> {
        let orders: String = refs.iter().map(|(name, oid)| format!("delete {name} {oid}\n")).collect();
        let arguments = ["core.packedRefsTimeout=5000", NO_HOOKS, FLUSHED]
            .into_iter()
            .flat_map(|setting| ["-c", setting]);
        let arguments = arguments.chain(["update-ref", "--no-deref", "--stdin"]);
        let call = || Call::new(self.root(), arguments.clone()).input(orders.clone());
        let mut output = call().output()?;
        if output.met_a_lock() && self.remove_abandoned_locks()? {
            output = call().output()?;
        }
        ensure!(output.succeeded(), "git failed: {}", output.complaint());
        Ok(())
    }
}
