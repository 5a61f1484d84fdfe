//! The temporary directory of one confined command. Its name is short, because the paths of sockets are.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracing::warn;

use crate::base::{files, text};

const PARENT: &str = "/tmp";

/// It is removed when it is dropped.
pub struct Scratch(PathBuf);

impl Scratch {
    /// `run` is the id of its pass.
    pub(super) fn make(run: &str) -> Result<Scratch> {
        let private = std::fs::Permissions::from_mode(0o700);
        let made = tempfile::Builder::new().prefix(&prefix(run)).permissions(private).tempdir_in(PARENT);
        Ok(Scratch(made.with_context(|| format!("cannot make a directory in {PARENT}"))?.keep()))
    }

    /// Removes those that a killed pass has left.
    pub(super) fn remove_all_of(run: &str) {
        let (prefix, me) = (prefix(run), nix::unistd::geteuid().as_raw());
        let is_its = |dir: &PathBuf| {
            dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
                && dir.symlink_metadata().is_ok_and(|found| found.is_dir() && found.uid() == me)
        };
        files::entries(Path::new(PARENT)).filter(is_its).map(Scratch).for_each(drop);
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = files::remove_tree(&self.0) {
            warn!("{error:#}");
        }
    }
}

fn prefix(run: &str) -> String {
    format!("karr-{}-", &text::digest(run)[..8])
}
