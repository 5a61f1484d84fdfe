//! The user's home, directory and variables as values, and the paths that settings name by them.

use std::path::{Path, PathBuf};

/// What settings need from the user's environment, which only `cli` reads.
#[derive(Clone, Debug)]
pub struct Surroundings {
    pub home: PathBuf,
    /// What relative paths start from: the directory in which the tick was called.
    pub base: PathBuf,
    pub variable: fn(&str) -> Option<String>,
}

impl Surroundings {
    pub fn default_config(&self) -> PathBuf {
        self.home.join(".config/karr-foundation/config.yml")
    }

    /// An absolute path, with a leading `~` expanded and redundant slashes gone.
    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        self.expand_from(&self.base, path.as_ref())
    }

    pub fn expand_from(&self, base: &Path, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| base.join(path), |rest| self.home.join(rest))
            .components()
            .collect()
    }
}
