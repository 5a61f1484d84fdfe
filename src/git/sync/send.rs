//! The push: only what this clone changed, each ref with a lease on the value it last saw.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use tracing::{debug, info};

use super::pace::{INDIVISIBLE, Pace};
use super::replaced::Replacement;
use super::{Namespace, Session};
use crate::git::program::{DEFAULT_TIMEOUT, transport_timeout};
use crate::git::push::Lease;
use crate::git::{PushError, RefUpdate, Refs, Remote, Repo};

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

    /// For each of these refs an update that changes nothing, and so makes a push fail unless the remote still has the
    /// value of the last sync. `None` if one of them had no value then.
    pub fn pins(&self, namespace: Namespace, names: &[&str]) -> Result<Option<Vec<RefUpdate>>> {
        let mirror = namespace.mirror(&self.require_remote()?);
        let pin = |name: &&str| {
            let value = self.target(&[&mirror, namespace.within(name)].concat())?;
            Ok(value.map(|_| RefUpdate { name: (*name).to_owned(), expected: value, new: value }))
        };
        names.iter().map(pin).collect()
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
    ///
    /// They go in one push, unless the remote has yet to get its first ones or cannot take so many in time.
    pub fn push(&self, scope: Scope) -> Result<usize, PushError> {
        let Outgoing { mut updates, tombstones } = self.repo.outgoing(self.namespace, &self.remote, scope)?;
        let lease = if matches!(scope, Scope::Forced) { Lease::Ignored } else { Lease::Required };
        updates.sort_by_key(|update| self.place_in_line(update));
        let (count, limit) = (updates.len(), transport_timeout().unwrap_or(DEFAULT_TIMEOUT));
        let mut pace = match self.last_synced(self.namespace.seal)? {
            Some(_) => Pace::all_at_once(count, limit),
            None => Pace::in_batches(count, limit),
        };
        let mut sent = 0;
        while sent < updates.len() {
            let total = updates.len();
            let (batch, began) = (&updates[sent..total.min(sent + pace.size)], Instant::now());
            if batch.len() < total {
                debug!(
                    "Sending refs {} to {} of {total} to {}.",
                    sent + 1,
                    sent + batch.len(),
                    self.remote.name()
                );
            }
            match self.record(batch, || self.send(batch, lease)) {
                Ok(()) => {
                    sent += batch.len();
                    self.is_split.set(self.is_split.get() || sent < total);
                    pace.after_success(began.elapsed());
                }
                Err(error) if error.is_silence() && pace.after_silence(batch.len(), began.elapsed()) => {
                    info!(
                        "{} refs at once are too many for {}, so fewer are sent.",
                        batch.len(),
                        self.remote.name()
                    );
                    self.is_split.set(true);
                    if sent == 0 {
                        end_the_old_chain_first(&mut updates);
                    }
                }
                Err(error) => {
                    self.is_unanswered.set(self.is_unanswered.get() || error.is_unanswered());
                    return Err(error);
                }
            }
        }
        if lease == Lease::Ignored {
            self.set_in_flight(&Vec::new())?;
        }
        self.repo.discard(&tombstones)?;
        Ok(count)
    }

    /// Sends what is unpublished and the `riders`, which are any other refs, all in one push or not at all. False if
    /// there is too much for that, and nothing was sent.
    pub fn push_along(&self, riders: &[RefUpdate]) -> Result<bool, PushError> {
        let Outgoing { updates, tombstones } =
            self.repo.outgoing(self.namespace, &self.remote, Scope::Changed)?;
        if updates.len() > INDIVISIBLE {
            return Ok(false);
        }
        // An update has the same lease as a pin on its ref, and git refuses to be told of a ref twice.
        let riders = riders.iter().filter(|rider| updates.iter().all(|update| update.name != rider.name));
        let all = Vec::from_iter(updates.iter().chain(riders).cloned());
        self.record(&updates, || self.remote.push_together(&all))?;
        Ok(self.repo.discard(&tombstones).map(|_| true)?)
    }

    /// Orders the refs, in case they go in several pushes. The board's id and its counter go first, which settles whose
    /// board it is. The seal is written last and deleted first, so that no other clone works on half a board or chain.
    fn place_in_line(&self, update: &RefUpdate) -> u8 {
        match (self.namespace.within(&update.name), update.new) {
            (name, None) if name == self.namespace.seal => 0,
            (name, Some(_)) if name == self.namespace.seal => 2,
            (name, _) if name.starts_with("meta/") => 0,
            _ => 1,
        }
    }

    /// Notes the updates as in flight, calls `push`, and moves the mirror if they have arrived.
    fn record(
        &self,
        updates: &[RefUpdate],
        push: impl FnOnce() -> Result<(), PushError>,
    ) -> Result<(), PushError> {
        let within = |update: &RefUpdate| self.namespace.within(&update.name).to_owned();
        let mut earlier = self.in_flight()?;
        let sending = updates.iter().filter_map(|update| Some((within(update), update.new?)));
        self.set_in_flight(&earlier.iter().cloned().chain(sending).collect())?;
        let outcome = push();
        match &outcome {
            Err(error) if error.is_unanswered() => return outcome,
            Err(_) => {}
            Ok(()) => {
                // Not every local write is ours, so the push is the first that we hear of some.
                let replaced =
                    updates.iter().filter(|update| update.expected != update.new).filter_map(|update| {
                        Some(Replacement::by(&within(update), update.expected?, update.new))
                    });
                self.repo.note_replaced(self.namespace, &replaced.collect::<Vec<_>>());
                let mirrored =
                    |update: &RefUpdate| RefUpdate { name: self.mirrored(&within(update)), ..*update };
                self.repo.set_lazily(&Vec::from_iter(updates.iter().map(mirrored)))?;
                let published: BTreeSet<String> = updates.iter().map(within).collect();
                earlier.retain(|(name, _)| !published.contains(name));
            }
        }
        self.set_in_flight(&earlier)?;
        outcome
    }
}

/// Makes exactly these changes, here and on the remote, or takes them back. Of several processes or
/// clones that try to replace the same value one succeeds, and the others get an error that
/// [`PushError::lost_race`].
pub fn publish(repo: &Repo, namespace: Namespace, updates: &[RefUpdate]) -> Result<(), PushError> {
    // The turn comes first: a pull between the write and the push could replace the write unnoticed.
    let session = Session::open(repo, namespace)?;
    if !repo.apply_all(updates)? {
        return Err(PushError::lost_in_this_clone());
    }
    let outcome = match &session {
        Some(session) => session.push(Scope::Only(updates)).map(drop),
        None => repo.discard_tombstones(namespace).map_err(PushError::from),
    };
    if outcome.is_err() {
        repo.take_back_all(updates)?;
    }
    outcome
}

/// Deletes the hub's header in the first push, and writes the new one in the last. Otherwise other machines would go on
/// with what is left of the old chain while its steps are being replaced.
fn end_the_old_chain_first(updates: &mut Vec<RefUpdate>) {
    let header = Namespace::FLEET.local(Namespace::FLEET.seal);
    if let Some(last) = updates.last_mut().filter(|last| last.name == header && last.expected.is_some()) {
        let deletion = RefUpdate { name: header, expected: last.expected.take(), new: None };
        updates.insert(0, deletion);
    }
}
