//! The directories that `dirs` and `scan` cover. Whether one holds a board is for a higher layer to say.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Config;

/// How the config reaches a directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The user named it.
    Listed,
    /// It merely lies in a scanned directory, so it may be a stranger's clone.
    Scanned,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub path: PathBuf,
    pub reach: Reach,
}

impl Config {
    /// Each covered directory once, under its first spelling: `dirs` in order, then the children of each
    /// `scan` entry by name. The second value complains about entries that are no directory.
    pub fn candidates(&self) -> (Vec<Candidate>, Vec<String>) {
        let (mut found, mut complaints, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let advice = format!("correct or remove it in {}", self.path.display());
        let mut add = |path: PathBuf, reach| {
            let Some(identity) = identity(&path) else { return false };
            if seen.insert(identity) {
                found.push(Candidate { path, reach });
            }
            true
        };
        for dir in &self.dirs {
            if !add(dir.clone(), Reach::Listed) {
                complaints.push(format!("dir not found: {}; {advice}", dir.display()));
            }
        }
        for dir in &self.scan {
            let Ok(entries) = dir.read_dir() else {
                complaints.push(format!("scan dir not found: {}; {advice}", dir.display()));
                continue;
            };
            // A link sorts after the directory that it may stand for, so a board keeps its own name.
            let mut children: Vec<_> = entries
                .flatten()
                .map(|entry| (entry.file_type().is_ok_and(|t| t.is_symlink()), entry.path()))
                .collect();
            children.sort();
            for (_, child) in children {
                add(child, Reach::Scanned);
            }
        }
        (found, complaints)
    }

    /// `path` with the way in which the config reaches it. The hub and triage's boards count as listed.
    pub fn candidate(&self, path: &Path) -> Candidate {
        let owners = self.triage.iter().flat_map(|triage| triage.owners.values());
        let wanted = identity(path);
        let is_listed =
            self.dirs.iter().chain(&self.hub).chain(owners).any(|dir| dir == path || identity(dir) == wanted);
        Candidate { path: path.to_owned(), reach: if is_listed { Reach::Listed } else { Reach::Scanned } }
    }

    /// The covered directory that `path` is another spelling of.
    pub fn covering(&self, path: &Path) -> Option<Candidate> {
        let wanted = identity(path)?;
        self.candidates().0.into_iter().find(|candidate| identity(&candidate.path) == Some(wanted))
    }
}

/// The name under which a board is shown and can be asked for.
pub fn board_name(path: &Path) -> String {
    let real = || path.canonicalize().ok()?.file_name().map(ToOwned::to_owned);
    let name = path.file_name().map(ToOwned::to_owned).or_else(real);
    name.map_or_else(|| path.display().to_string(), |name| name.to_string_lossy().into_owned())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|found| found.is_dir()).map(|dir| (dir.dev(), dir.ino()))
}
