//! The ticket lease: `refs/karr-lease/ID` on the board's remote, so that two machines never start an agent on
//! one card. It is won by a push that only one of them can make, and expires in case its holder dies.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::Shift;
use crate::base::clock::{self, DAY, HOUR, Time};
use crate::board::CardId;
use crate::config::BoardSettings;
use crate::git::{Oid, PushError, RefUpdate, Repo};
use crate::run::{Hold, Reason};

/// For the pushes and pulls around the commands, and for clocks that differ.
const SLACK: Duration = Duration::from_secs(10);

/// A lease that this pass holds, or is about to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    card: CardId,
    commit: String,
}

/// The text of the ref.
#[derive(Serialize, Deserialize)]
struct Terms {
    host: String,
    /// The claim name and the run, which together make every lease a different commit.
    claim: String,
    run: String,
    expires: Time,
}

fn name(card: CardId) -> String {
    format!("refs/karr-lease/{card}")
}

/// As long as all the commands of one ticket may take. Without a limit on them, a day.
fn duration(settings: &BoardSettings) -> Duration {
    let commands =
        1 + [&settings.setup, &settings.verify, &settings.on_done].into_iter().flatten().count() as u32;
    settings.max_runtime.map_or(DAY, |runtime| (runtime * commands).mul_f64(1.1) + SLACK)
}

impl Shift<'_> {
    /// Whether this pass now holds the card's lease. The caller holds the card's local lock.
    pub(super) fn win_lease(&mut self, repo: &Repo, card: CardId) -> Result<bool> {
        let terms = Terms {
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            claim: self.look.claimant.name_for(Some(card)),
            run: self.record.id.clone(),
            expires: clock::now() + duration(&self.look.settings),
        };
        let commit = repo.store(&serde_json::to_string(&terms)?)?;
        self.record.notes.lease = Some(Lease { card, commit: commit.to_string() });
        self.record.save()?;
        let push =
            |expected| match repo.push_leased(&[RefUpdate { name: name(card), expected, new: Some(commit) }])
            {
                Ok(()) => Ok(true),
                Err(error) if error.lost_race() => Ok(false),
                Err(error) => Err(Hold::from(Reason::Unprepared(format!(
                    "cannot take the lease {}: {error}; this clone must be able to push that ref",
                    name(card)
                )))),
            };
        let is_won = push(None)?
            || match current(repo, card)? {
                Some(held) if !is_free(repo, held, &terms.claim)? => false,
                expected => push(expected)?,
            };
        if !is_won {
            info!("card #{card} in {} is leased to another machine", self.site.path.display());
            self.record.notes.lease = None;
        }
        Ok(is_won)
    }

    /// Deletes the lease if it is still ours. One that cannot be deleted expires.
    pub(super) fn release_lease(&mut self) {
        let Some((lease, repo)) = self.record.notes.lease.take().zip(self.site.repo()) else { return };
        let deletion = RefUpdate { name: name(lease.card), expected: lease.commit.parse().ok(), new: None };
        match repo.push_leased(&[deletion]) {
            Ok(()) | Err(PushError::Stale(_) | PushError::Denied(_) | PushError::Rejected(_)) => {}
            Err(error) => warn!(
                "the lease on card #{} of {} stays until it expires: {error}",
                lease.card,
                self.site.path.display()
            ),
        }
    }
}

/// The remote's lease on the card. Each card is fetched to a place of its own, as passes run side by side.
fn current(repo: &Repo, card: CardId) -> Result<Option<Oid>> {
    let copy = format!("refs/karr-local/lease-fetched/{card}/");
    repo.fetch(&format!("+{}*:{copy}ref*", name(card))).context("cannot read the lease")?;
    let copies = repo.list(&copy)?;
    repo.discard(&copies)?;
    Ok(copies.get(&format!("{copy}ref")).copied())
}

/// Whether a lease has expired, or is one that this very board left behind.
fn is_free(repo: &Repo, lease: Oid, our_claim: &str) -> Result<bool> {
    Ok(match serde_json::from_str::<Terms>(&repo.text(lease)?) {
        Ok(terms) => terms.expires <= clock::now() || terms.claim == our_claim,
        Err(_) => repo.written_at(lease)?.elapsed().is_ok_and(|age| age > HOUR),
    })
}
