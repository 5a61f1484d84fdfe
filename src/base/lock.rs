//! Locks between processes. They are `flock`s, so the kernel frees them when their holder dies and no
//! lock can go stale. Started commands do not inherit them.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Exclusive,
    Shared,
}

/// Held until dropped.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
    transient: bool,
}

impl Lock {
    /// Waits for the exclusive lock on `path`, which is created if need be.
    pub fn wait(path: &Path) -> Result<Lock> {
        loop {
            if let Some(lock) = Self::take(path, |file| file.lock().map_err(TryLockError::Error))? {
                return Ok(lock);
            }
        }
    }

    /// Takes the lock if it is free.
    pub fn attempt(path: &Path, access: Access) -> Result<Option<Lock>> {
        Self::take(path, |file| match access {
            Access::Exclusive => file.try_lock(),
            Access::Shared => file.try_lock_shared(),
        })
    }

    /// Takes one of `count` equal places, the files `NAME-0`, `NAME-1` and so on in `dir`.
    pub fn one_of(dir: &Path, name: &str, count: u32) -> Result<Option<Lock>> {
        files::make_dir(dir)?;
        (0..count)
            .find_map(|n| Self::attempt(&dir.join(format!("{name}-{n}")), Access::Exclusive).transpose())
            .transpose()
    }

    /// Makes the last holder remove the file on release.
    pub fn transient(mut self) -> Lock {
        self.transient = true;
        self
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    fn take(path: &Path, lock: impl Fn(&File) -> Result<(), TryLockError>) -> Result<Option<Lock>> {
        let context = || format!("cannot lock {}", path.display());
        loop {
            let file =
                files::open_own(path, File::options().append(true).create(true)).with_context(context)?;
            match lock(&file) {
                Ok(()) if still_names(path, &file) => {
                    return Ok(Some(Lock { file, path: path.to_owned(), transient: false }));
                }
                // The last holder removed the file after we opened it, so this lock excludes nobody.
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.transient && self.file.try_lock().is_ok() && still_names(&self.path, &self.file) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough: a child between fork and exec still shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Whether someone holds `path` exclusively. Creates nothing. The look is itself a moment's shared lock, so
/// probe only files whose takers wait or try again.
pub fn is_held(path: &Path) -> bool {
    files::open_own(path, File::options().read(true))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn still_names(path: &Path, file: &File) -> bool {
    match (fs::symlink_metadata(path), file.metadata()) {
        (Ok(named), Ok(open)) => (named.dev(), named.ino()) == (open.dev(), open.ino()),
        _ => false,
    }
}
