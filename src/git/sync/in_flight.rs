//! Remembers the pushes whose answer never came.
//!
//! Such a push may have arrived. Without this record the next pull would take this clone's own write
//! for somebody else's, and let it win against a later local one.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use git2::Oid;

use super::Session;
use crate::base::files;
use crate::git::listing::parse_oid;

/// Names within the namespace, each with a commit that was sent for it.
pub(super) type InFlight = Vec<(String, Oid)>;

impl Session<'_> {
    fn in_flight_path(&self) -> PathBuf {
        self.repo.private_dir().join(format!("{}-in-flight", self.namespace.label))
    }

    pub(super) fn in_flight(&self) -> Result<InFlight> {
        let path = self.in_flight_path();
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let entry = |line: &str| {
            let (oid, name) = line.split_once(' ')?;
            Some((name.to_owned(), parse_oid(oid.as_bytes())?))
        };
        Ok(text.lines().filter_map(entry).collect())
    }

    pub(super) fn set_in_flight(&self, sent: &InFlight) -> Result<()> {
        let path = self.in_flight_path();
        if !sent.is_empty() {
            let text: String = sent.iter().map(|(name, oid)| format!("{oid} {name}\n")).collect();
            return files::write_atomic(&path, text.as_bytes());
        }
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}
