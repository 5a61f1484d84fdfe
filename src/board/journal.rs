//! What the agent of one supervised run did to the board.
//!
//! The activity log cannot say: other runs and other machines may share its ref.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::Actor;
pub use super::activity::Entry;
use super::legacy::Encoding;
use crate::base::files;
use crate::git::Repo;

/// The supervisor creates this file. Without it nothing is recorded.
pub fn path(private_dir: &Path, run: &str) -> PathBuf {
    private_dir.join("runs").join(format!("{}.journal", run.replace('/', "_")))
}

/// The entries so far, in the order they were made.
pub fn read(path: &Path) -> Vec<Entry> {
    let bytes = files::read_own(path).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    text.lines().filter_map(|line| Entry::parse(line, Encoding::Single)).collect()
}

pub(super) fn append(repo: &Repo, actor: &Actor, entry: &Entry) {
    let Some(run) = actor.run.as_ref().filter(|_| actor.role == "agent") else { return };
    let path = path(&repo.private_dir(), run);
    // One write, so that the lines of concurrent commands do not mix.
    let appended = files::open_own(&path, File::options().append(true))
        .and_then(|mut file| file.write_all((serde_json::to_string(entry)? + "\n").as_bytes()));
    if let Some(error) = appended.err().filter(|error| error.kind() != ErrorKind::NotFound) {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}
