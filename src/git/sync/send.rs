//! The push: only what this clone changed, each ref with a lease on the value it last saw. Never prunes.

use std::collections::BTreeSet;

use anyhow::Result;

use super::replaced::Replacement;
use super::{Namespace, Session};
use crate::git::{PushError, RefUpdate, Refs, Remote, Repo};

/// Refs named in one `git push`, which compares each with every ref on both sides. Only a larger change
/// is not atomic.
const BATCH: usize = 1000;

/// From this many on, new refs are sent by one wildcard, which spares git those comparisons.
const WILDCARD_FROM: usize = 50;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Everything that is unpublished.
    Changed,
    /// Of that, only these refs.
    Only(&'a [RefUpdate]),
    /// Every ref and every deletion, whatever the remote holds.
    Forced,
}

struct Outgoing {
    updates: Vec<RefUpdate>,
    /// By full name. Those whose ref still exists belong to a deletion in progress and are left out.
    tombstones: Refs,
}

impl Repo {
    /// What the remote has not been told yet, each with the mirror's value as the expected one.
    pub fn unpublished(&self, namespace: Namespace) -> Result<Vec<RefUpdate>> {
        let Some(remote) = self.remote()? else { return Ok(Vec::new()) };
        Ok(self.outgoing(namespace, &remote, Scope::Changed)?.updates)
    }

    fn outgoing(&self, namespace: Namespace, remote: &Remote, scope: Scope) -> Result<Outgoing> {
        let local = self.list_below(namespace.prefix)?;
        let mirror = self.list_below(&namespace.mirror(remote))?;
        let mut deleted = self.list_below(namespace.tombstones)?;
        let wanted = |name: &str| match scope {
            Scope::Only(updates) => {
                updates.iter().any(|update| update.name.strip_prefix(namespace.prefix) == Some(name))
            }
            Scope::Changed | Scope::Forced => true,
        };
        deleted.retain(|name, _| wanted(name) && !local.contains_key(name));
        let written = local.iter().filter(|(name, _)| wanted(name)).map(|(name, &oid)| (name, Some(oid)));
        let updates = written
            .chain(deleted.keys().map(|name| (name, None)))
            .filter(|(name, new)| matches!(scope, Scope::Forced) || mirror.get(*name) != new.as_ref())
            .map(|(name, new)| RefUpdate {
                name: namespace.local(name),
                expected: mirror.get(name).copied(),
                new,
            })
            .collect();
        let tombstones = deleted.iter().map(|(name, &oid)| (namespace.tombstone(name), oid)).collect();
        Ok(Outgoing { updates, tombstones })
    }
}

impl Session<'_> {
    /// Returns how many refs were sent. With none to send, the network is not used.
    pub fn push(&self, scope: Scope) -> Result<usize, PushError> {
        let Outgoing { updates, tombstones } = self.repo.outgoing(self.namespace, &self.remote, scope)?;
        let (count, forced) = (updates.len(), matches!(scope, Scope::Forced));
        let needs_no_lease =
            |update: &RefUpdate| update.new.is_some() && (forced || update.expected.is_none());
        let is_bulk = updates.iter().filter(|update| needs_no_lease(update)).count() >= WILDCARD_FROM;
        let (bulk, named): (Vec<_>, Vec<_>) =
            updates.into_iter().partition(|update| is_bulk && needs_no_lease(update));
        let (first, rest) = named.split_at(named.len().min(BATCH));
        if count > 0 {
            self.push_batch(first, &bulk, forced)?;
        }
        rest.chunks(BATCH).try_for_each(|batch| self.push_batch(batch, &[], forced))?;
        if forced {
            self.set_in_flight(&Vec::new())?;
        }
        self.repo.discard(&tombstones)?;
        Ok(count)
    }

    fn push_batch(&self, named: &[RefUpdate], bulk: &[RefUpdate], forced: bool) -> Result<(), PushError> {
        let batch = || named.iter().chain(bulk);
        let within = |update: &RefUpdate| update.name[self.namespace.prefix.len()..].to_owned();
        let mut earlier = self.in_flight()?;
        let sending = batch().filter_map(|update| Some((within(update), update.new?)));
        self.set_in_flight(&earlier.iter().cloned().chain(sending).collect())?;
        let outcome = self.send(named, bulk, forced);
        match &outcome {
            Err(error) if error.is_unanswered() => return outcome,
            Err(_) => {}
            Ok(()) => {
                // Not every local write is ours, so the push is the first that we hear of some.
                let replaced = batch().filter(|update| update.expected != update.new).filter_map(|update| {
                    Some(Replacement::by(&within(update), update.expected?, update.new))
                });
                self.repo.note_replaced(self.namespace, &replaced.collect::<Vec<_>>());
                let mut gone = Refs::new();
                for update in batch() {
                    let name = within(update);
                    match (update.new, update.expected) {
                        (None, Some(old)) => drop(gone.insert(self.mirrored(&name), old)),
                        (new, _) => self.repo.set_lazily(&self.mirrored(&name), new)?,
                    }
                }
                let published: BTreeSet<String> = batch().map(within).collect();
                earlier.retain(|(name, _)| !published.contains(name));
                self.repo.discard(&gone)?;
            }
        }
        self.set_in_flight(&earlier)?;
        outcome
    }

    /// The wildcard matches copies of the `bulk` refs, since local writers may move the originals meanwhile.
    fn send(&self, named: &[RefUpdate], bulk: &[RefUpdate], forced: bool) -> Result<(), PushError> {
        if bulk.is_empty() {
            return self.remote.push_with(named, None, forced);
        }
        let (prefix, copies) =
            (self.namespace.prefix, format!("refs/karr-local/outgoing/{}/", self.namespace.label));
        let clear = || self.repo.discard(&self.repo.list(&copies)?);
        clear()?;
        bulk.iter().try_for_each(|update| {
            self.repo.set_lazily(&update.name.replacen(prefix, &copies, 1), update.new)
        })?;
        let outcome = self.remote.push_with(named, Some(format!("{copies}*:{prefix}*")), forced);
        clear()?;
        outcome
    }
}
