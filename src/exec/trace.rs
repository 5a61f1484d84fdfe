//! A file that lists a pass's processes, so that another process can end them if their supervisor is killed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::RUN_VARIABLE;
use super::scratch::Scratch;
use crate::base::clock::Time;
use crate::base::files;
use crate::process::Family;

#[derive(Clone)]
pub struct Trace {
    /// The value of [`RUN_VARIABLE`].
    pub(super) id: String,
    path: PathBuf,
}

impl Trace {
    pub fn new(dir: &Path, id: &str) -> Trace {
        Trace { id: id.to_owned(), path: dir.join(format!("{id}.family")) }
    }

    pub(super) fn new_family(&self) -> Family {
        Family::marked(RUN_VARIABLE, &self.id)
    }

    pub(super) fn save(&self, family: &Family) {
        // Without this file the mark in their environment still finds nearly all of them.
        let _ = serde_json::to_vec(family).map(|json| files::replace(&self.path, json));
    }

    /// Shows that the command is still running, so that it can be told later how long it lasted.
    pub(super) fn beat(&self) {
        let _ = File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
    }

    pub fn last_beat(&self) -> Option<Time> {
        Some(self.path.metadata().ok()?.modified().ok()?.into())
    }

    /// Ends what a dead pass left running, and removes its temporary files. Returns the processes that could not be ended.
    pub fn end_processes(&self) -> Vec<i32> {
        let saved =
            files::read_own(&self.path).ok().flatten().and_then(|json| serde_json::from_slice(&json).ok());
        let survivors = saved.unwrap_or_else(|| self.new_family()).end();
        Scratch::remove_all_of(&self.id);
        survivors
    }
}
