//! Remembers the pushes whose answer never came.
//!
//! Such a push may have arrived. Without this record the next pull would take this clone's own write
//! for somebody else's, and let it win against a later local one.

use std::path::PathBuf;

use anyhow::Result;
use git2::Oid;

use super::Session;
use crate::base::files;
use crate::git::parse_oid;

/// Names within the namespace, each with a commit that was sent for it.
pub(super) type InFlight = Vec<(String, Oid)>;

impl Session<'_> {
    fn in_flight_path(&self) -> PathBuf {
        self.repo.private_dir().join(format!("{}-in-flight", self.namespace.label))
    }

    pub(super) fn in_flight(&self) -> Result<InFlight> {
        let bytes = files::read_own(&self.in_flight_path())?.unwrap_or_default();
        let entry = |line: &str| {
            let (oid, name) = line.split_once(' ')?;
            Some((name.to_owned(), parse_oid(oid)?))
        };
        Ok(String::from_utf8_lossy(&bytes).lines().filter_map(entry).collect())
    }

    pub(super) fn set_in_flight(&self, sent: &InFlight) -> Result<()> {
        let text: String = sent.iter().map(|(name, oid)| format!("{oid} {name}\n")).collect();
        if text.is_empty() {
            files::remove(&self.in_flight_path())
        } else {
            files::replace(&self.in_flight_path(), text)
        }
    }
}
