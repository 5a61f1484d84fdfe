//! Changes to many refs at once. One by one, each deletion of a packed ref would rewrite the packed file, and each
//! write to a reftable would wait for the disk.

use anyhow::{Result, ensure};

use super::program::{FLUSHED, NO_HOOKS};
use super::repo::RefFormat;
use super::swap::Flush;
use super::{Oid, RefUpdate, Refs, Repo, contend};

/// Up to this many refs, starting git costs more than it saves.
const FEW: usize = 16;

impl Repo {
    /// Deletes each of these refs that still points where it did, without tombstones. Returns the others.
    pub fn discard(&self, refs: &Refs) -> Result<Vec<String>> {
        let deletion =
            |(name, &old): (&String, &Oid)| RefUpdate { name: name.clone(), expected: Some(old), new: None };
        let deletions = Vec::from_iter(refs.iter().map(deletion));
        Ok(self.point_each(Flush::Now, &deletions)?.into_iter().map(|moved| moved.name.clone()).collect())
    }

    /// Moves bookkeeping refs, whatever they hold, without waiting for the disk. It is for refs that the next sync
    /// would put right.
    pub(super) fn set_lazily(&self, updates: &[RefUpdate]) -> Result<()> {
        // Git flushes either all that it writes or nothing, and a deletion has to be flushed.
        let (writes, deletions): (Vec<_>, Vec<_>) =
            updates.iter().cloned().partition(|update| update.new.is_some());
        let moved = [self.point_each(Flush::Later, &writes)?, self.point_each(Flush::Later, &deletions)?];
        for RefUpdate { name, new, .. } in moved.concat() {
            contend(name, || {
                Ok(self.point_with(Flush::Later, name, self.target(name)?, *new)?.then_some(()))
            })?;
        }
        Ok(())
    }

    /// Returns the updates whose refs did not hold what they expected.
    fn point_each<'u>(&self, flush: Flush, updates: &'u [RefUpdate]) -> Result<Vec<&'u RefUpdate>> {
        if updates.len() > FEW && self.update_with_git(flush, updates).is_ok() {
            return Ok(Vec::new());
        }
        // Git refuses them all for the sake of one, so the others get another chance together.
        let (mut moved, mut unmoved) = (Vec::new(), Vec::new());
        for update in updates {
            if self.target(&update.name)? == update.expected {
                unmoved.push(update)
            } else {
                moved.push(update)
            }
        }
        if unmoved.len() > FEW && self.update_with_git(flush, unmoved.iter().copied()).is_ok() {
            return Ok(moved);
        }
        for update in unmoved {
            if !self.point_with(flush, &update.name, update.expected, update.new)? {
                moved.push(update);
            }
        }
        Ok(moved)
    }

    /// Makes all of these changes or none.
    pub(super) fn update_with_git<'u>(
        &self,
        flush: Flush,
        updates: impl IntoIterator<Item = &'u RefUpdate>,
    ) -> Result<()> {
        let order = |RefUpdate { name, expected, new }: &RefUpdate| match (expected, new) {
            (Some(old), Some(new)) => format!("update {name} {new} {old}\n"),
            (Some(old), None) => format!("delete {name} {old}\n"),
            (None, Some(new)) => format!("create {name} {new}\n"),
            (None, None) => format!("verify {name}\n"),
        };
        let updates = Vec::from_iter(updates);
        let orders: String = updates.iter().copied().map(order).collect();
        let settings = ["core.packedRefsTimeout=5000", "reftable.lockTimeout=5000", NO_HOOKS].into_iter();
        // The packed file and a reftable hold the owner's branches too, and one that is torn takes them along.
        let is_flushed = flush == Flush::Now
            || self.ref_format == RefFormat::Reftable
            || updates.iter().any(|update| update.new.is_none());
        let settings = settings.chain(is_flushed.then_some(FLUSHED)).flat_map(|setting| ["-c", setting]);
        let arguments = settings.chain(["update-ref", "--no-deref", "--stdin"]);
        let call = || self.git(arguments.clone()).input(orders.clone());
        let mut output = call().output()?;
        if output.met_a_lock() && self.remove_abandoned_locks()? {
            output = call().output()?;
        }
        ensure!(output.succeeded(), "git failed: {}", output.complaint());
        Ok(())
    }
}
