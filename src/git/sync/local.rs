//! Writes to synced refs in this clone. A deletion leaves a tombstone, by which the sync tells it from a loss.

use anyhow::Result;

use super::Namespace;
use super::replaced::Replacement;
use crate::git::{RefUpdate, Repo};

/// The namespace of a synced ref, given by its full name, and its name within that.
fn locate(name: &str) -> Option<(Namespace, &str)> {
    let within = |namespace: Namespace| Some((namespace, name.strip_prefix(namespace.prefix)?));
    [Namespace::BOARD, Namespace::FLEET].into_iter().find_map(within)
}

/// The update that makes the tombstone, if this one deletes a synced ref.
fn tombstone_of(update: &RefUpdate) -> Option<RefUpdate> {
    if update.new.is_some() {
        return None;
    }
    let (namespace, name) = locate(&update.name)?;
    Some(RefUpdate { name: namespace.tombstone(name), expected: None, new: Some(update.expected?) })
}

impl Repo {
    /// Notes what a local write to a synced ref replaces, and leaves the tombstone of a deletion. It comes before
    /// the write. A tombstone whose ref exists is ignored, so a kill in between is harmless.
    pub fn prepare(&self, update: &RefUpdate) -> Result<()> {
        let (Some((namespace, name)), Some(old)) = (locate(&update.name), update.expected) else {
            return Ok(());
        };
        if let Some(tombstone) = tombstone_of(update) {
            self.set(&tombstone.name, tombstone.new)?;
        }
        self.note_replaced(namespace, &[Replacement::by(name, old, update.new)]);
        Ok(())
    }

    /// Makes all of these changes, or takes back those that it has made. The deletions come first.
    pub fn apply_all(&self, updates: &[RefUpdate]) -> Result<bool> {
        let (deletions, writes): (Vec<_>, Vec<_>) = updates.iter().partition(|update| update.new.is_none());
        let mut made = Vec::new();
        let mut attempt = || {
            // Should a crash take these, the next pull brings the refs back. That is not worth a wait for each.
            self.set_lazily(&Vec::from_iter(deletions.iter().filter_map(|deletion| tombstone_of(deletion))))?;
            deletions.iter().try_for_each(|deletion| self.prepare(deletion))?;
            let deleted =
                deletions.iter().filter_map(|deletion| Some((deletion.name.clone(), deletion.expected?)));
            let moved = self.discard(&deleted.collect())?;
            made.extend(deletions.iter().filter(|deletion| !moved.contains(&deletion.name)));
            if !moved.is_empty() {
                return Ok(false);
            }
            for write in &writes {
                if !self.apply(write)? {
                    return Ok(false);
                }
                made.push(*write);
            }
            Ok(true)
        };
        let applied = attempt();
        if !matches!(applied, Ok(true)) {
            self.take_back_all(made)?;
        }
        applied
    }

    /// [`Repo::take_back`] of each, the last one first.
    pub fn take_back_all<'u>(
        &self,
        updates: impl IntoIterator<Item = &'u RefUpdate, IntoIter: DoubleEndedIterator>,
    ) -> Result<()> {
        updates.into_iter().rev().try_for_each(|update| self.take_back(update).map(drop))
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
