//! The pull: fetch into a namespace of its own, then bring each local ref and its mirror up to date.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use git2::Oid;

use super::{Session, Step, decide};
use crate::git::{Refs, contend};

/// The remote just after a fetch, beside what it was at the last sync. Names are within the namespace.
pub struct Fetched {
    pub remote: Refs,
    pub mirror: Refs,
    /// Refs that were sent without an answer, so that the remote's value may descend from ours.
    unanswered: BTreeSet<String>,
}

impl Fetched {
    pub fn brings_nothing(&self) -> bool {
        self.remote == self.mirror && self.unanswered.is_empty()
    }
}

/// All that a pull decides on.
pub struct View {
    pub local: Refs,
    fetched: Fetched,
}

/// The three values of one ref.
#[derive(Clone, Copy, Debug)]
pub struct Versions<'a> {
    pub name: &'a str,
    pub base: Option<Oid>,
    pub local: Option<Oid>,
    pub remote: Option<Oid>,
}

/// What becomes of a ref that the remote has changed.
pub enum Outcome {
    /// The local ref takes this value. If that is not the remote's, the next push publishes it.
    Become(Option<Oid>),
    /// Nothing moves, and the next pull asks again.
    Postpone,
}

impl Versions<'_> {
    pub fn step(&self) -> Step {
        decide(self.base, self.local, self.remote)
    }
}

impl View {
    pub fn remote(&self) -> &Refs {
        &self.fetched.remote
    }

    pub fn into_remote(self) -> Refs {
        self.fetched.remote
    }

    pub fn was_sent_unanswered(&self, name: &str) -> bool {
        self.fetched.unanswered.contains(name)
    }

    pub fn versions<'a>(&self, name: &'a str) -> Versions<'a> {
        let [base, local, remote] =
            [&self.fetched.mirror, &self.local, &self.fetched.remote].map(|refs| refs.get(name).copied());
        Versions { name, base, local, remote }
    }

    /// Every ref that any side knows.
    pub fn all(&self) -> impl Iterator<Item = Versions<'_>> {
        let sides = [&self.fetched.mirror, &self.local, &self.fetched.remote];
        let names: BTreeSet<&String> = sides.into_iter().flat_map(Refs::keys).collect();
        names.into_iter().map(|name| self.versions(name))
    }
}

impl Session<'_> {
    /// Asks the remote for its refs. No local ref moves.
    pub fn fetch(&self) -> Result<Fetched> {
        let namespace = self.namespace;
        self.repo.fetch(&format!("+{}*:{}*", namespace.prefix, namespace.fetched))?;
        let remote = self.repo.list_below(namespace.fetched)?;
        let mut unanswered = BTreeSet::new();
        for (name, sent) in self.in_flight()? {
            if remote.get(&name) == Some(&sent) {
                self.repo.set(&namespace.mirrored(&name), Some(sent))?;
            }
            unanswered.insert(name);
        }
        Ok(Fetched { remote, mirror: self.repo.list_below(namespace.mirror)?, unanswered })
    }

    pub fn view(&self, fetched: Fetched) -> Result<View> {
        Ok(View { local: self.repo.list_below(self.namespace.prefix)?, fetched })
    }

    /// Reconciles the refs that are `wanted`. `resolve` is asked about each that the remote has changed,
    /// and again if a local writer gets in between. One ref's failure does not stop the others.
    pub fn reconcile(
        &self,
        view: &View,
        wanted: impl Fn(&str) -> bool,
        mut resolve: impl FnMut(&Versions, Step) -> Result<Outcome>,
    ) -> Result<()> {
        let mut unsettled = BTreeSet::new();
        let mut failures = Vec::new();
        for versions in view.all() {
            if !wanted(versions.name) {
                unsettled.insert(versions.name);
            } else if let Err(error) = self.reconcile_one(versions, &mut resolve) {
                unsettled.insert(versions.name);
                failures.push(error);
            }
        }
        if !view.fetched.unanswered.is_empty() {
            let mut in_flight = self.in_flight()?;
            in_flight.retain(|(name, _)| unsettled.contains(name.as_str()));
            self.set_in_flight(&in_flight)?;
        }
        if let Some(first) = failures.first() {
            bail!("{} fetched ref(s) could not be applied, so nothing is pushed: {first:#}", failures.len());
        }
        Ok(())
    }

    fn reconcile_one(
        &self,
        mut versions: Versions,
        resolve: &mut impl FnMut(&Versions, Step) -> Result<Outcome>,
    ) -> Result<()> {
        let (repo, name) = (self.repo, self.namespace.local(versions.name));
        let tombstone = self.namespace.tombstone(versions.name);
        let reconciled = contend(&name, || {
            let outcome = match versions.step() {
                Step::Nothing => return Ok(Some(true)),
                // Gone without a tombstone is lost rather than deleted, and the remote still has it.
                Step::Push if versions.local.is_none() && repo.target(&tombstone)?.is_none() => {
                    Outcome::Become(versions.remote)
                }
                Step::Push => return Ok(Some(false)),
                step => resolve(&versions, step)?,
            };
            let Outcome::Become(new) = outcome else { return Ok(Some(false)) };
            if versions.local.is_none() && new.is_some() {
                repo.set(&tombstone, None)?;
            }
            if repo.point(&name, versions.local, new)? {
                return Ok(Some(true));
            }
            versions.local = repo.target(&name)?;
            Ok(None)
        })?;
        if reconciled && versions.base != versions.remote {
            repo.set(&self.namespace.mirrored(versions.name), versions.remote)?;
        }
        Ok(())
    }
}
