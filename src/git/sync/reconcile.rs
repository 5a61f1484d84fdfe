//! The pull: fetch into a namespace of its own, then bring each local ref and its mirror up to date.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use git2::Oid;

use super::replaced::{Fate, Replacement};
use super::{Session, Step, decide};
use crate::git::{Refs, Repo, contend};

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
    pub(super) fetched: Fetched,
    had_mirror: bool,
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
    /// The local ref goes, and it is known that somebody meant that. Should it return, that is a revert.
    Delete,
    /// Nothing moves, and the next pull asks again.
    Postpone,
}

impl Versions<'_> {
    pub fn step(&self) -> Step {
        decide(self.base, self.local, self.remote)
    }

    /// Whether the remote's version is dated before the one that it had at the last sync.
    pub fn goes_back_in_time(&self, repo: &Repo) -> bool {
        self.remote.zip(self.base).is_some_and(|(now, then)| now != then && repo.is_dated_before(now, then))
    }
}

impl View {
    pub fn remote(&self) -> &Refs {
        &self.fetched.remote
    }

    pub fn into_remote(self) -> Refs {
        self.fetched.remote
    }

    /// Whether this clone had synced with the remote before this pull. If not, it may have got its refs by
    /// other means.
    pub fn had_mirror(&self) -> bool {
        self.had_mirror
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
        let (fetched, mirror) = (namespace.fetched(&self.remote), namespace.mirror(&self.remote));
        self.remote.fetch(&format!("+{}*:{fetched}*", namespace.prefix))?;
        let remote = self.repo.list_below(&fetched)?;
        let mut unanswered = BTreeSet::new();
        for (name, sent) in self.in_flight()? {
            if remote.get(&name) == Some(&sent) {
                self.acknowledge(&name, sent)?;
            }
            unanswered.insert(name);
        }
        Ok(Fetched { remote, mirror: self.repo.list_below(&mirror)?, unanswered })
    }

    /// Records that a push without an answer did arrive.
    fn acknowledge(&self, name: &str, sent: Oid) -> Result<()> {
        let (local, mirrored) = (self.namespace.local(name), self.mirrored(name));
        // If the write has been taken back since, the old commit would look like a revert to the other clones.
        if let Some(old) = self.repo.target(&mirrored)?
            && old != sent
            && self.repo.target(&local)? == Some(old)
        {
            self.repo.point(&local, Some(old), Some(self.repo.store_anew(old)?))?;
        }
        self.repo.set(&mirrored, Some(sent))
    }

    pub fn view(&self, fetched: Fetched) -> Result<View> {
        let had_mirror = !fetched.mirror.is_empty();
        Ok(View { local: self.repo.list_below(self.namespace.prefix)?, fetched, had_mirror })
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
        let (mut failures, mut replaced) = (Vec::new(), Vec::new());
        for versions in view.all() {
            if !wanted(versions.name) {
                unsettled.insert(versions.name);
                continue;
            }
            match self.reconcile_one(versions, &mut resolve) {
                Ok(replacements) => replaced.extend(replacements),
                Err(error) => {
                    unsettled.insert(versions.name);
                    failures.push(error);
                }
            }
        }
        self.repo.note_replaced(self.namespace, &replaced);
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

    /// Returns the versions that this has replaced.
    fn reconcile_one(
        &self,
        mut versions: Versions,
        resolve: &mut impl FnMut(&Versions, Step) -> Result<Outcome>,
    ) -> Result<Vec<Replacement>> {
        let (repo, name) = (self.repo, self.namespace.local(versions.name));
        let tombstone = self.namespace.tombstone(versions.name);
        let outcome = contend(&name, || {
            let outcome = match versions.step() {
                Step::Nothing => return Ok(Some(Outcome::Become(versions.local))),
                // Gone without a tombstone is lost rather than deleted, and the remote still has it.
                Step::Push if versions.local.is_none() && repo.target(&tombstone)?.is_none() => {
                    Outcome::Become(versions.remote)
                }
                Step::Push => Outcome::Postpone,
                step => resolve(&versions, step)?,
            };
            let new = match outcome {
                Outcome::Become(new) => new,
                Outcome::Delete => None,
                Outcome::Postpone => return Ok(Some(outcome)),
            };
            if versions.local.is_none() && new.is_some() {
                repo.set(&tombstone, None)?;
            }
            if repo.point(&name, versions.local, new)? {
                return Ok(Some(outcome));
            }
            versions.local = repo.target(&name)?;
            Ok(None)
        })?;
        let (new, fate) = match outcome {
            Outcome::Become(new) if versions.goes_back_in_time(repo) => (new, Fate::Predated),
            Outcome::Become(new) => (new, Fate::Superseded),
            Outcome::Delete => (None, Fate::Deleted),
            Outcome::Postpone => return Ok(Vec::new()),
        };
        if versions.base != versions.remote {
            repo.set_lazily(&self.mirrored(versions.name), versions.remote)?;
        }
        let earlier = BTreeSet::from([versions.base, versions.local]).into_iter();
        let replaced = earlier.filter(|version| ![new, versions.remote].contains(version)).flatten();
        Ok(replaced.map(|version| Replacement { name: versions.name.to_owned(), version, fate }).collect())
    }
}
