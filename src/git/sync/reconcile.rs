//! The pull: look at the remote and fetch the commits that are new, then bring each local ref and its mirror up to date.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use git2::Oid;

use super::replaced::{Fate, Replacement};
use super::{Session, Step, decide};
use crate::git::{Look, RefUpdate, Refs, Repo, contend};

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

impl Outcome {
    fn value(&self) -> Option<Oid> {
        if let Outcome::Become(value) = self { *value } else { None }
    }
}

impl Versions<'_> {
    pub fn step(&self) -> Step {
        decide(self.base, self.local, self.remote)
    }

    /// Whether the remote's version is dated before the one that it had at the last sync.
    pub fn goes_back_in_time(&self, repo: &Repo) -> bool {
        self.remote.zip(self.base).is_some_and(|(now, then)| now != then && repo.is_dated_before(now, then))
    }

    /// The versions that this outcome leaves behind.
    fn replaced_by(&self, outcome: &Outcome, repo: &Repo) -> Vec<Replacement> {
        let fate = match outcome {
            Outcome::Delete => Fate::Deleted,
            _ if self.goes_back_in_time(repo) => Fate::Predated,
            _ => Fate::Superseded,
        };
        let earlier = BTreeSet::from([self.base, self.local]).into_iter();
        let replaced = earlier.filter(|version| ![outcome.value(), self.remote].contains(version)).flatten();
        replaced.map(|version| Replacement { name: self.name.to_owned(), version, fate }).collect()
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
    /// Asks the remote for its refs, and for those of their commits that are new here. No local ref moves. The look
    /// has the refs outside the namespace too.
    pub fn fetch(&self) -> Result<(Fetched, Look)> {
        match self.fetch_once() {
            // A remote need not hand out a commit that it has replaced since the look.
            Err(error)
                if ["not our ref", "unadvertised"].iter().any(|word| error.to_string().contains(word)) =>
            {
                self.fetch_once()
            }
            fetched => fetched,
        }
    }

    fn fetch_once(&self) -> Result<(Fetched, Look)> {
        let look = self.remote.look()?;
        let mut remote = look.below(self.namespace.prefix);
        let mut unanswered = BTreeSet::new();
        for (name, sent) in self.in_flight()? {
            if remote.get(&name) == Some(&sent) {
                self.acknowledge(&name, sent)?;
            }
            unanswered.insert(name);
        }
        let mirror = self.repo.list_below(&self.namespace.mirror(&self.remote))?;
        if remote != mirror {
            // The remote may send any name at all, and these become the names of local refs.
            remote.retain(|name, _| git2::Reference::is_valid_name(&self.namespace.local(name)));
            let changed = remote.iter().filter(|(name, oid)| mirror.get(*name) != Some(oid));
            self.remote.fetch_commits(changed.map(|(_, oid)| *oid))?;
        }
        Ok((Fetched { remote, mirror, unanswered }, look))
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
        let (mut unsettled, mut failures, mut moves) = (BTreeSet::new(), Vec::new(), Vec::new());
        for mut versions in view.all() {
            if !wanted(versions.name) {
                unsettled.insert(versions.name);
                continue;
            }
            match self.move_local(&mut versions, &mut resolve) {
                Ok(Outcome::Postpone) => {}
                Ok(outcome) => moves.push((versions, outcome)),
                Err(error) => {
                    unsettled.insert(versions.name);
                    failures.push(error);
                }
            }
        }
        // A ref that a local writer has saved from its deletion is asked about again by the next pull.
        let deletions = moves.iter().filter(|(_, outcome)| outcome.value().is_none());
        let deletions = deletions
            .filter_map(|(versions, _)| Some((self.namespace.local(versions.name), versions.local?)));
        for saved in self.repo.discard(&deletions.collect())? {
            moves.retain(|(versions, _)| versions.name != self.namespace.within(&saved));
        }
        let changed = moves.iter().filter(|(versions, _)| versions.base != versions.remote);
        self.repo.set_lazily(&Vec::from_iter(changed.map(|(versions, _)| RefUpdate {
            name: self.mirrored(versions.name),
            expected: versions.base,
            new: versions.remote,
        })))?;
        let replaced = moves.iter().flat_map(|(versions, outcome)| versions.replaced_by(outcome, self.repo));
        self.repo.note_replaced(self.namespace, &Vec::from_iter(replaced));
        if !view.fetched.unanswered.is_empty() {
            let mut in_flight = self.in_flight()?;
            in_flight.retain(|(name, _)| unsettled.contains(name.as_str()));
            // The unanswered push may have been killed, and have left its staged refs behind.
            self.clear_stage()?;
            self.set_in_flight(&in_flight)?;
        }
        if let Some(first) = failures.first() {
            bail!("{} fetched ref(s) could not be applied, so nothing is pushed: {first:#}", failures.len());
        }
        Ok(())
    }

    /// Decides what becomes of the local ref, and moves it. A deletion is left to the caller, which makes them together.
    fn move_local(
        &self,
        versions: &mut Versions,
        resolve: &mut impl FnMut(&Versions, Step) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (repo, name) = (self.repo, self.namespace.local(versions.name));
        let tombstone = self.namespace.tombstone(versions.name);
        contend(&name, || {
            let outcome = match versions.step() {
                Step::Nothing => return Ok(Some(Outcome::Become(versions.local))),
                // Gone without a tombstone is lost rather than deleted, and the remote still has it.
                Step::Push if versions.local.is_none() && repo.target(&tombstone)?.is_none() => {
                    Outcome::Become(versions.remote)
                }
                Step::Push => Outcome::Postpone,
                step => resolve(versions, step)?,
            };
            let Some(new) = outcome.value() else { return Ok(Some(outcome)) };
            if versions.local.is_none() {
                repo.set(&tombstone, None)?;
            }
            if repo.point(&name, versions.local, Some(new))? {
                return Ok(Some(outcome));
            }
            versions.local = repo.target(&name)?;
            Ok(None)
        })
    }
}
