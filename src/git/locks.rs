//! Lock files that killed writers left behind. Git itself gives up on a lock, however old it is.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Repo;

/// A writer holds a ref's lock for an instant.
const REF_ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// The packed file also holds the user's branches, and packing very many refs takes a while.
const PACKED_ABANDONED_AFTER: Duration = Duration::from_secs(300);

impl Repo {
    /// True if the ref had an abandoned lock.
    pub fn remove_abandoned_lock_of(&self, name: &str) -> Result<bool> {
        self.remove_if_older(&self.common_dir().join(format!("{name}.lock")), REF_ABANDONED_AFTER)
    }

    /// Those of every karr ref and of the packed file. True if there was one.
    pub(super) fn remove_abandoned_locks(&self) -> Result<bool> {
        let mut removed = false;
        for file in ["packed-refs.new", "packed-refs.lock"] {
            removed |= self.remove_if_older(&self.common_dir().join(file), PACKED_ABANDONED_AFTER)?;
        }
        for area in fs::read_dir(self.common_dir().join("refs"))?.flatten() {
            if area.file_name().to_str().is_some_and(|name| name == "karr" || name.starts_with("karr-")) {
                removed |= self.remove_abandoned_locks_below(&area.path())?;
            }
        }
        Ok(removed)
    }

    fn remove_abandoned_locks_below(&self, directory: &Path) -> Result<bool> {
        let mut removed = false;
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type()?.is_dir() {
                removed |= self.remove_abandoned_locks_below(&path)?;
            } else if path.extension().is_some_and(|extension| extension == "lock") {
                removed |= self.remove_if_older(&path, REF_ABANDONED_AFTER)?;
            }
        }
        Ok(removed)
    }

    fn remove_if_older(&self, lock: &Path, age: Duration) -> Result<bool> {
        let is_abandoned = || {
            let modified = fs::symlink_metadata(lock).and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()) >= age)
        };
        if !is_abandoned() {
            return Ok(false);
        }
        // One remover at a time, or the second would remove the fresh lock that the first then took.
        let turn = File::open(self.common_dir().join("refs"))?;
        turn.lock()?;
        if is_abandoned() {
            fs::remove_file(lock)
                .with_context(|| format!("cannot remove the stale lock {}", lock.display()))?;
            tracing::warn!("removed {}, which a killed process left behind", lock.display());
        }
        Ok(true)
    }
}
