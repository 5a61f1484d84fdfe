//! One push of many refs. Git compares each ref that a push names with every ref on both sides, which for thousands takes
//! minutes. So the new values are staged in a directory that a wildcard matches, and the expected ones in another,
//! which git takes for the remote's tracking refs and so for the leases.

use anyhow::Result;

use super::Session;
use crate::git::push::{Lease, Wildcard};
use crate::git::{Oid, PushError, RefUpdate, Refs};

/// From this many writes or deletions on, staging them is quicker than naming them.
const STAGED_FROM: usize = 50;

impl Session<'_> {
    /// Makes these changes on the remote in one push.
    pub(super) fn send(&self, updates: &[RefUpdate], lease: Lease) -> Result<(), PushError> {
        let (writes, deletions): (Vec<_>, Vec<_>) =
            updates.iter().cloned().partition(|update| update.new.is_some());
        // Only the leases keep pruning from taking a ref that this clone has never seen.
        let prunes = lease == Lease::Required && deletions.len() >= STAGED_FROM;
        if !prunes && writes.len() < STAGED_FROM {
            return self.remote.push_with(updates, None, lease);
        }
        // Whatever is not staged is pruned, so then the refs that stay as they are have to be staged too.
        let mut expected =
            if prunes { self.repo.list_below(&self.namespace.mirror(&self.remote))? } else { Refs::new() };
        let mut new = expected.clone();
        for update in if prunes { updates } else { &writes } {
            let name = self.namespace.within(&update.name);
            put(&mut expected, name, update.expected);
            put(&mut new, name, update.new);
        }
        let stage = self.stage();
        let wildcard = Wildcard {
            there: self.namespace.prefix,
            new: &format!("{stage}new/"),
            expected: &format!("{stage}expected/"),
            prunes,
        };
        self.clear_stage()?;
        let staged =
            [(wildcard.new, new), (wildcard.expected, expected)].into_iter().flat_map(|(place, refs)| {
                refs.into_iter().map(move |(name, oid)| RefUpdate {
                    name: [place, &name].concat(),
                    expected: None,
                    new: Some(oid),
                })
            });
        self.repo.set_lazily(&Vec::from_iter(staged))?;
        let outcome = self.remote.push_with(if prunes { &[] } else { &deletions }, Some(wildcard), lease);
        self.clear_stage()?;
        outcome
    }

    pub(super) fn clear_stage(&self) -> Result<()> {
        self.repo.discard(&self.repo.list(&self.stage())?).map(drop)
    }

    fn stage(&self) -> String {
        format!("refs/karr-local/outgoing/{}/", self.namespace.label)
    }
}

fn put(refs: &mut Refs, name: &str, value: Option<Oid>) {
    match value {
        Some(oid) => refs.insert(name.to_owned(), oid),
        None => refs.remove(name),
    };
}
