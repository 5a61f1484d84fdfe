//! The compare-and-swap of one ref, in either of git's formats for refs.

use anyhow::{Context, Result};
use git2::{ErrorCode, Oid};

use super::locks::TABLE_LOCK;
use super::repo::RefFormat;
use super::{Repo, contend};
use crate::base::files;
use crate::base::lock::Access;

/// A change to one ref. `None` is absence.
#[derive(Clone, Debug, PartialEq)]
pub struct RefUpdate {
    pub name: String,
    pub expected: Option<Oid>,
    pub new: Option<Oid>,
}

/// When a change reaches the disk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    Now,
    Later,
}

impl Repo {
    /// False if the ref does not point at `expected`.
    pub(super) fn point_with(
        &self,
        flush: Flush,
        name: &str,
        expected: Option<Oid>,
        new: Option<Oid>,
    ) -> Result<bool> {
        if expected == new {
            return Ok(self.target(name)? == expected);
        }
        let update = RefUpdate { name: name.to_owned(), expected, new };
        let attempt = || match self.ref_format {
            RefFormat::Files => self.swap_file(flush, &update),
            RefFormat::Reftable => self.swap_in_table(flush, &update),
        };
        let mut vanished = 0..3;
        contend(name, || match attempt() {
            Ok(swapped) => Ok(Some(swapped)),
            Err(error) => match error.downcast_ref().map(git2::Error::code) {
                Some(ErrorCode::Locked) => self.remove_abandoned_lock_of(name).map(|_| None),
                // The next attempt sees whether it was this ref that changed, or only its table.
                Some(ErrorCode::Modified) => Ok(None),
                // The write was made, and what follows it has failed: merging tables on a full disk, or flushing a
                // directory that has been packed away.
                _ if new.is_some() && self.target(name)? == new => Ok(Some(true)),
                // A deletion nearby may have removed the empty directory that the lock goes into.
                _ if vanished.next().is_some() => Ok(None),
                _ => Err(error),
            },
        })
        .with_context(|| match self.common_dir().join(TABLE_LOCK) {
            lock if lock.exists() => {
                format!("cannot write {name} (if no git is running there, remove {})", lock.display())
            }
            _ => format!("cannot write {name}"),
        })
    }

    /// A transaction, because libgit2's plain update goes through all the packed refs each time.
    fn swap_file(&self, flush: Flush, update: &RefUpdate) -> Result<bool> {
        let (name, handle) = (&update.name, if flush == Flush::Now { self.durable()? } else { self.raw() });
        let mut transaction = handle.transaction()?;
        transaction.lock_ref(name)?;
        if self.target(name)? != update.expected {
            return Ok(false);
        }
        if let Some(new) = update.new {
            // libgit2 wants a signature for the reflog, even though these refs have none.
            let signature = git2::Signature::now("karr", "karr@localhost")?;
            transaction.set_target(name, new, Some(&signature), "karr")?;
            return Ok(transaction.commit().map(|()| true)?);
        }
        // libgit2 deletes safely only a ref that is not packed, and is not being packed: it rewrites `packed-refs`
        // from what it read before locking it.
        let packing_waits = self.packing_lock(Access::Shared).unwrap_or_default();
        if packing_waits.is_some() && !self.packed_refs(name)?.iter().any(|(packed, _)| packed == name) {
            transaction.remove(name)?;
            transaction.commit()?;
        } else {
            drop(transaction);
            self.update_with_git(flush, std::slice::from_ref(update))?;
        }
        if let Some(directory) = self.common_dir().join(name).parent() {
            if name.matches('/').count() > 3 {
                // Fails unless empty, as it should. Empty directories would slow every listing down.
                let _ = std::fs::remove_dir(directory);
            }
            // What is written is flushed, but not what is removed.
            if flush == Flush::Now {
                files::flush(directory)?;
            }
        }
        Ok(true)
    }

    /// libgit2 has no transactions for a reftable, but compares the old value again under the table's lock.
    fn swap_in_table(&self, flush: Flush, RefUpdate { name, expected, new }: &RefUpdate) -> Result<bool> {
        let found = match self.raw().find_reference(name) {
            Err(error) if error.code() == ErrorCode::NotFound => None,
            found => Some(found?),
        };
        if found.as_ref().and_then(git2::Reference::target) != *expected {
            return Ok(false);
        }
        let absent = Oid::from_str_ext("0", self.raw().object_format())?;
        match (new, found) {
            (Some(new), _) => {
                self.raw().reference_matching(name, *new, true, expected.unwrap_or(absent), "karr")?;
            }
            (None, Some(mut found)) => found.delete()?,
            (None, None) => {}
        }
        // libgit2 flushes the table, but not its name.
        if flush == Flush::Now {
            files::flush(&self.common_dir().join("reftable"))?;
        }
        Ok(true)
    }
}
