//! Lock files that killed writers left behind. Git itself gives up on a lock, however old it is.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Repo;
use super::repo::RefFormat;
use crate::base::files;

/// A writer holds a ref's lock for an instant.
const REF_ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// The packed file also holds the user's branches, and packing very many refs takes a while.
const PACKED_ABANDONED_AFTER: Duration = Duration::from_secs(300);

/// A reftable has this one lock for all its refs.
pub(super) const TABLE_LOCK: &str = "reftable/tables.list.lock";

impl Repo {
    /// True if the ref had an abandoned lock.
    pub fn remove_abandoned_lock_of(&self, name: &str) -> Result<bool> {
        let lock = match self.ref_format {
            RefFormat::Files => format!("{name}.lock"),
            RefFormat::Reftable => TABLE_LOCK.to_owned(),
        };
        self.remove_if_older(&self.common_dir().join(lock), REF_ABANDONED_AFTER)
    }

    /// Those of every karr ref, and those that packing takes. True if there was one.
    pub(super) fn remove_abandoned_locks(&self) -> Result<bool> {
        let mut removed = self.remove_if_older(&self.common_dir().join(TABLE_LOCK), REF_ABANDONED_AFTER)?;
        // A table is locked while it is merged with others, and a lock that stays keeps it from that for ever.
        for file in files::entries(&self.common_dir().join("reftable")).filter(|file| is_lock(file)) {
            removed |= self.remove_if_older(&file, PACKED_ABANDONED_AFTER)?;
        }
        for file in
            ["packed-refs.new", "packed-refs.lock", "objects/info/commit-graphs/commit-graph-chain.lock"]
        {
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
            } else if is_lock(&path) {
                removed |= self.remove_if_older(&path, REF_ABANDONED_AFTER)?;
            }
        }
        Ok(removed)
    }

    fn remove_if_older(&self, lock: &Path, age: Duration) -> Result<bool> {
        let is_abandoned = || {
            let modified = fs::symlink_metadata(lock).and_then(|metadata| metadata.modified());
            let is_old =
                modified.is_ok_and(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()) >= age);
            // This lock becomes the list of tables. A holder that was only slow would put the next one's unfinished
            // list in place, and lose every ref. So age is not enough here.
            is_old && (!lock.ends_with(TABLE_LOCK) || is_closed(lock))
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

fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock")
}

/// Whether it is certain that no process has the file open for writing, as git has that lock while it holds it.
#[cfg(target_os = "linux")]
fn is_closed(path: &Path) -> bool {
    use std::os::fd::AsRawFd;

    use nix::libc::{F_RDLCK, F_SETLEASE, fcntl};

    // SAFETY: the descriptor is open, and the call takes no pointer. The kernel grants a read lease only on a file that
    // has no writer, in whichever container, and takes it back when the descriptor is closed.
    File::open(path).is_ok_and(|file| unsafe { fcntl(file.as_raw_fd(), F_SETLEASE, F_RDLCK) } == 0)
}

#[cfg(not(target_os = "linux"))]
fn is_closed(_: &Path) -> bool {
    false
}
