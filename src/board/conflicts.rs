//! Versions that lost to another, kept in this clone until a person has looked at them.

use anyhow::Result;

use super::names::{BOARD, Kind};
use super::{Board, Card, CardId};
use crate::base::clock::Time;
use crate::git::{Oid, contend};

/// App::karr's place, with room for one version of each ref.
const LATEST: &str = "refs/karr-conflict/origin/";
/// Where a version goes, under its commit id, when a newer one needs that room.
const EARLIER: &str = "refs/karr-local/parked/";

pub struct Parked {
    /// The ref that keeps it.
    pub kept_at: String,
    /// The board ref that it is a version of.
    pub name: String,
    pub id: Option<CardId>,
    pub written: Time,
    pub text: String,
    /// If it is a readable card.
    pub card: Option<Card>,
    version: Oid,
}

impl Board {
    /// Keeps a version of the ref called `name` below `refs/karr/`.
    pub(super) fn park(&self, name: &str, version: Oid) -> Result<()> {
        let slot = format!("{LATEST}{name}");
        contend(&slot, || {
            let earlier = self.repo.target(&slot)?;
            if let Some(earlier) = earlier.filter(|earlier| *earlier != version) {
                self.repo.set(&format!("{EARLIER}{earlier}/{name}"), Some(earlier))?;
            }
            Ok(self.repo.point(&slot, earlier, Some(version))?.then_some(()))
        })
    }

    /// By card, and oldest first.
    pub fn parked(&self) -> Result<Vec<Parked>> {
        let encoding = self.encoding()?;
        let mut parked = Vec::new();
        for (kept_at, version) in self.repo.list(EARLIER)?.into_iter().chain(self.repo.list(LATEST)?) {
            let earlier = || Some(kept_at.strip_prefix(EARLIER)?.split_once('/')?.1);
            let Some(name) = kept_at.strip_prefix(LATEST).or_else(earlier) else { continue };
            let id = Kind::of(name).card();
            parked.push(Parked {
                name: BOARD.local(name),
                id,
                written: self.repo.written_at(version).unwrap_or(std::time::UNIX_EPOCH).into(),
                text: self.repo.text(version).unwrap_or_else(|error| format!("(unreadable: {error:#})")),
                card: id.and_then(|id| self.card_at(id, version, encoding).ok()?),
                kept_at,
                version,
            });
        }
        parked.sort_by_key(|parked| (parked.id, parked.name.clone(), parked.written));
        Ok(parked)
    }

    pub fn discard_parked(&self, parked: &Parked) -> Result<()> {
        self.repo.point(&parked.kept_at, Some(parked.version), None).map(drop)
    }
}
