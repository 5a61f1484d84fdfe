//! Reading and changing refs. Every change names the value it replaces and happens under git's own
//! lock, so losing a race is an ordinary result and a killed writer leaves the old value or the new.

use anyhow::{Context, Result, bail};
use git2::{ErrorCode, Oid};

use super::swap::Flush;
use super::{RefUpdate, Repo, contend};

/// A ref's commit and its text, less one trailing newline.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub oid: Oid,
    pub text: String,
}

impl Repo {
    /// The commit that a ref points at.
    pub fn target(&self, name: &str) -> Result<Option<Oid>> {
        match self.raw().find_reference(name) {
            Ok(reference) => Ok(reference.target()),
            // A table that is missing has the same code.
            Err(error) if error.code() == ErrorCode::NotFound && !error.message().contains("stack") => {
                Ok(None)
            }
            Err(error) => bail!("cannot read {name}: {}", error.message()),
        }
    }

    pub fn read(&self, name: &str) -> Result<Option<Stored>> {
        let Some(oid) = self.target(name)? else { return Ok(None) };
        let text = self.text(oid).with_context(|| format!("cannot read {name}"))?;
        Ok(Some(Stored { oid, text }))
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

    /// The bare compare-and-swap, which leaves no tombstone.
    pub fn point(&self, name: &str, expected: Option<Oid>, new: Option<Oid>) -> Result<bool> {
        self.point_with(Flush::Now, name, expected, new)
    }
}
