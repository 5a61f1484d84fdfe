//! Remembers the versions of each synced ref that this clone has left behind.
//!
//! Our commits have no parents, and the clocks of two machines differ, so nothing else can tell an old version
//! that has come back from a new one. The record is a file with a line `COMMIT NAME` for each version.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Oid;

use super::Namespace;
use crate::base::files::{self, MEGABYTE};
use crate::git::Repo;
use crate::git::objects::Certainty;
use crate::git::parse_oid;

/// Past this size the older half is forgotten. What remains covers more than ten thousand edits.
const LIMIT: usize = 8 * MEGABYTE;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Superseded,
    /// A pull has replaced it by a version that is dated earlier.
    Predated,
    Deleted,
}

impl Fate {
    /// What ends a line of the record.
    fn ending(self) -> &'static str {
        match self {
            Fate::Superseded => "",
            Fate::Predated => " predated",
            Fate::Deleted => " deleted",
        }
    }
}

/// One version that is no longer the current one. The name is within the namespace.
pub(super) struct Replacement {
    pub name: String,
    pub version: Oid,
    pub fate: Fate,
}

impl Replacement {
    /// What a write of `new` over `version` does, where `None` deletes.
    pub fn by(name: &str, version: Oid, new: Option<Oid>) -> Replacement {
        let fate = if new.is_some() { Fate::Superseded } else { Fate::Deleted };
        Replacement { name: name.to_owned(), version, fate }
    }
}

/// The record, as read.
#[derive(Default)]
pub(super) struct Replaced {
    /// By ref. A doubt about one step is a doubt about every version before it.
    versions: HashMap<String, HashMap<Oid, Certainty>>,
    /// The refs whose last version was deleted on purpose.
    deleted: HashSet<String>,
}

impl Replaced {
    /// Skips what it cannot read, such as a line that a crash has torn.
    pub fn parse(text: &str) -> Replaced {
        let mut replaced = Replaced::default();
        for (version, rest) in text.lines().filter_map(|line| line.split_once(' ')) {
            let Some(version) = parse_oid(version) else { continue };
            let (name, fate) = [Fate::Predated, Fate::Deleted]
                .into_iter()
                .find_map(|fate| Some((rest.strip_suffix(fate.ending())?, fate)))
                .unwrap_or((rest, Fate::Superseded));
            if fate == Fate::Deleted {
                replaced.deleted.insert(name.to_owned());
            } else {
                replaced.deleted.remove(name);
            }
            let versions = replaced.versions.entry(name.to_owned()).or_default();
            versions.insert(version, Certainty::Sure);
            if fate == Fate::Predated {
                versions.values_mut().for_each(|certainty| *certainty = Certainty::Doubtful);
            }
        }
        replaced
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty()
    }

    /// `None` unless this version has been replaced.
    pub fn certainty(&self, name: &str, version: Oid) -> Option<Certainty> {
        self.versions.get(name)?.get(&version).copied()
    }

    pub fn was_deleted(&self, name: &str) -> bool {
        self.deleted.contains(name)
    }
}

impl Repo {
    /// The write itself matters more than this note of it, so a failure only warns.
    pub(super) fn note_replaced(&self, namespace: Namespace, replacements: &[Replacement]) {
        if !replacements.is_empty()
            && let Err(error) = self.append_replaced(namespace, replacements)
        {
            tracing::warn!("{error:#}; a peer that reverts this change will not be noticed");
        }
    }

    pub(super) fn replaced(&self, namespace: Namespace) -> Result<Replaced> {
        let bytes = files::read_own(&self.replaced_path(namespace))?.unwrap_or_default();
        Ok(Replaced::parse(&String::from_utf8_lossy(&bytes)))
    }

    /// From now on no earlier version counts as a revert.
    pub fn forget_replaced(&self, namespace: Namespace) -> Result<()> {
        files::remove(&self.replaced_path(namespace))
    }

    fn append_replaced(&self, namespace: Namespace, replacements: &[Replacement]) -> Result<()> {
        let line = |Replacement { name, version, fate }: &Replacement| {
            format!("{} {name}{}\n", self.lineage(*version).original, fate.ending())
        };
        let (path, lines) =
            (self.replaced_path(namespace), replacements.iter().map(line).collect::<String>());
        files::make_dir(&self.private_dir())?;
        // One write to a file that is open for appending cannot mix with another process's.
        let size = files::open_own(&path, File::options().append(true).create(true))
            .and_then(|mut file| file.write_all(lines.as_bytes()).and_then(|()| file.metadata()))
            .with_context(|| format!("cannot write {}", path.display()))?
            .len();
        if size > LIMIT as u64 {
            let bytes = files::read_own(&path)?.unwrap_or_default();
            files::replace(&path, &bytes[bytes.len().saturating_sub(LIMIT / 2)..])?;
        }
        Ok(())
    }

    fn replaced_path(&self, namespace: Namespace) -> PathBuf {
        self.private_dir().join(format!("{}-replaced", namespace.label))
    }
}
