//! The ticket lease: `refs/karr-lease/ID` on the board's remote, so that two machines never start an agent on
//! one card. It is won by a push that only one of them can make, is renewed while it is held, and expires in case
//! its holder dies. `refs/karr-lease/forge` does the same for writes to the board's forge.
//!
//! A local ref remembers each lease from before it is asked for until it is freed. That happens only once the
//! remote has the card as the pass left it, or another machine would work the card again.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Checkout, Halt, Reason, Veto, record};
use crate::base::clock::{HOUR, MINUTE, Time};
use crate::base::{host, lock, stored, waits};
use crate::board::{Board, CardId};
use crate::config::BoardSettings;
use crate::git::{Look, Oid, PushError, RefUpdate, Repo};

/// For the pushes and pulls around the commands, and for clocks that differ.
const SLACK: Duration = Duration::from_secs(10);

/// A machine that sleeps or is cut off for longer than this may lose its card.
const LONGEST: Duration = MINUTE.saturating_mul(30);

/// How long after it began a push may still arrive, though its git was killed or timed out.
const LATEST_ARRIVAL: Duration = Duration::from_secs(600);

const LEASES: &str = "refs/karr-lease/";

/// Below this are the leases that this clone may hold, as `CARD-RUN`.
const HELD: &str = "refs/karr-local/lease-held/";

/// Far longer than any one request to a forge, and short enough not to hold up another machine for long.
const FOR_THE_FORGE: Duration = MINUTE.saturating_mul(4);

/// What a lease is on. It is stored as the card's id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Subject {
    Card(CardId),
    Forge,
}

/// One run's right to one card, or one process's right to write to the forge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    #[serde(rename = "card")]
    subject: Subject,
    run: String,
    claim: String,
    /// How long it lasts without being renewed.
    pub length: Duration,
}

/// The text of the ref.
#[derive(Debug, Serialize, Deserialize)]
struct Terms {
    host: String,
    claim: String,
    /// The holder. Two machines may share a host name and a path, but not this.
    run: String,
    expires: Time,
}

/// What the remote's terms mean for the run that took the lease.
#[derive(Debug, PartialEq)]
enum Status {
    Held,
    DueForRenewal,
    Lost(Veto),
}

impl Lease {
    pub fn new(card: CardId, run: &str, claim: &str, settings: &BoardSettings) -> Lease {
        let length =
            settings.max_runtime.map_or(LONGEST, |runtime| (runtime.mul_f64(1.1) + SLACK).min(LONGEST));
        Lease { subject: Subject::Card(card), run: run.to_owned(), claim: claim.to_owned(), length }
    }

    /// The caller holds [`Checkout::forge_lock`].
    pub fn on_the_forge(run: &str) -> Lease {
        Lease { subject: Subject::Forge, run: run.to_owned(), claim: String::new(), length: FOR_THE_FORGE }
    }

    /// Takes it if it is free and the remote is as the `pins` say. If not, [`Lease::win`] has to follow.
    pub fn win_if_unchanged(&self, repo: &Repo, pins: &[RefUpdate], now: Time) -> Result<bool, Halt> {
        let taking = RefUpdate { name: name(self.subject), expected: None, new: Some(self.ask(repo, now)?) };
        match repo.require_remote()?.push_together(&[pins, &[taking]].concat()) {
            Err(error) if error.is_unanswered() => Err(self.cannot_take(&error)),
            pushed => Ok(pushed.is_ok()),
        }
    }

    /// Whether the run now holds it. The caller holds the card's local lock.
    pub fn win(&self, repo: &Repo, now: Time) -> Result<bool, Halt> {
        let (commit, local_ref) = (self.ask(repo, now)?, local_ref(self.subject, &self.run));
        let push = |expected| match replace(repo, self.subject, expected, Some(commit)) {
            Ok(()) => Ok(true),
            Err(error) if error.lost_race() => Ok(false),
            Err(error) => {
                if !error.is_unanswered() {
                    repo.set(&local_ref, None)?;
                }
                Err(self.cannot_take(&error))
            }
        };
        let is_won = push(None)?
            || match current(repo, self.subject)? {
                Some(held) if !self.may_take(repo, held, now)? => false,
                expected => push(expected)?,
            };
        if !is_won {
            repo.set(&local_ref, None)?;
        }
        Ok(is_won)
    }

    /// Whether this clone asked for it, and has not freed it.
    pub fn was_taken(&self, repo: &Repo) -> bool {
        matches!(repo.target(&local_ref(self.subject, &self.run)), Ok(Some(_)))
    }

    /// Asks the remote whether the run still holds it, unless a `look` has just shown that, and renews it if that is due.
    pub fn keep(&self, repo: &Repo, look: Option<&Look>, now: Time) -> Result<Option<Veto>> {
        let ours = repo.target(&local_ref(self.subject, &self.run))?;
        let is_as_we_left_it = look.is_some_and(|look| look.target(&name(self.subject)) == ours);
        let held = if is_as_we_left_it { ours } else { current(repo, self.subject)? };
        match self.status(held.and_then(|held| terms(repo, held)).as_ref(), now) {
            Status::Held => Ok(None),
            Status::Lost(veto) => Ok(Some(veto)),
            Status::DueForRenewal => {
                let renewed = self.store(repo, now)?;
                replace(repo, self.subject, held, Some(renewed)).context("cannot renew the lease")?;
                repo.set(&local_ref(self.subject, &self.run), Some(renewed)).map(|()| None)
            }
        }
    }

    pub fn free(&self, repo: &Repo) -> Result<()> {
        free(repo, self.subject, &self.run)
    }

    fn status(&self, terms: Option<&Terms>, now: Time) -> Status {
        match terms {
            // Whoever took it over may have finished and freed it since.
            None => Status::Lost(Veto::LeaseLost(None)),
            Some(terms) if terms.run != self.run => Status::Lost(Veto::LeaseLost(Some(terms.host.clone()))),
            Some(terms) if terms.expires < now + self.length.mul_f64(0.75) => Status::DueForRenewal,
            Some(_) => Status::Held,
        }
    }

    /// Whether another lease has expired, or is one that an earlier run of this very clone left behind.
    fn may_take(&self, repo: &Repo, held: Oid, now: Time) -> Result<bool> {
        Ok(match terms(repo, held) {
            Some(terms) => {
                !waits::is_pending(terms.expires, waits::FURTHEST_RESET, now)
                    || matches!(repo.target(&local_ref(self.subject, &terms.run)), Ok(Some(_)))
            }
            None => waits::has_run_out(repo.written_at(held)?.into(), HOUR, now),
        })
    }

    /// Stores the terms, and remembers that they are asked for.
    fn ask(&self, repo: &Repo, now: Time) -> Result<Oid> {
        let commit = self.store(repo, now)?;
        repo.set(&local_ref(self.subject, &self.run), Some(commit)).map(|()| commit)
    }

    fn cannot_take(&self, error: &PushError) -> Halt {
        let name = name(self.subject);
        Reason::Unprepared(format!(
            "cannot take the lease {name}: {error}; this clone must be able to push that ref"
        ))
        .into()
    }

    fn store(&self, repo: &Repo, now: Time) -> Result<Oid> {
        let (claim, run) = (self.claim.clone(), self.run.clone());
        repo.store(&stored::to_text(&Terms { host: host::name(), claim, run, expires: now + self.length })?)
    }
}

/// A lease of this clone's that is to be given up. It may go in the push that publishes its card.
pub(super) struct Release {
    subject: Subject,
    run: String,
    pub update: RefUpdate,
}

impl Release {
    /// Records that the remote has made the update.
    pub fn note_arrival(&self, repo: &Repo) -> Result<()> {
        repo.set(&local_ref(self.subject, &self.run), None)
    }
}

/// The leases of the passes that are over, unless their cards are still being delivered. That of the pass `ending`
/// counts too.
pub(super) fn finished(checkout: &Checkout, repo: &Repo, ending: Option<&str>) -> Result<Vec<Release>> {
    let release = |(local_ref, commit): (String, Oid)| {
        let (subject, run) = local_ref.split_once('-')?;
        let subject = subject.parse().map_or(Subject::Forge, Subject::Card);
        let is_needed = match subject {
            Subject::Card(card) => {
                (Some(run) != ending && record::exists(checkout, run)) || checkout.submitted().contains(&card)
            }
            Subject::Forge => lock::is_held(&checkout.forge_lock()),
        };
        let update = RefUpdate { name: name(subject), expected: Some(commit), new: None };
        (!is_needed).then(|| Release { subject, run: run.to_owned(), update })
    };
    Ok(repo.list_below(HELD)?.into_iter().filter_map(release).collect())
}

/// Frees each [`finished`] lease of which the remote lacks nothing.
pub(super) fn free_finished(checkout: &Checkout, board: &Board) -> Result<()> {
    for Release { subject, run, .. } in finished(checkout, board.repo(), None)? {
        let is_unpublished = match subject {
            Subject::Card(card) => board.unpublished()?.0.contains(&card),
            Subject::Forge => board.has_unpublished()?,
        };
        if !is_unpublished {
            free(board.repo(), subject, &run)?;
        }
    }
    Ok(())
}

/// The cards that some run had a lease on.
pub(super) fn cards_in(look: &Look) -> BTreeSet<CardId> {
    look.below(LEASES).keys().filter_map(|card| card.parse().ok()).collect()
}

pub(super) fn any_held(board: &Board) -> Result<bool> {
    Ok(!board.repo().list(HELD)?.is_empty())
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::Card(card) => card.fmt(f),
            Subject::Forge => f.write_str("forge"),
        }
    }
}

/// Deletes the lease that this run took, if it took one and nobody has taken it over.
fn free(repo: &Repo, subject: Subject, run: &str) -> Result<()> {
    let Some(commit) = repo.target(&local_ref(subject, run))? else { return Ok(()) };
    let mut freed = replace(repo, subject, Some(commit), None);
    // A renewal may have arrived although its push got no answer.
    if matches!(freed, Err(PushError::Stale(_)))
        && let Some(held) = current(repo, subject)?
        && terms(repo, held).is_some_and(|terms| terms.run == run)
    {
        freed = replace(repo, subject, Some(held), None);
    }
    let may_yet_arrive = repo.written_at(commit)?.elapsed().is_ok_and(|age| age < LATEST_ARRIVAL);
    match freed {
        // The local ref stays, so a later tick looks again.
        Err(PushError::Stale(_)) if may_yet_arrive => Ok(()),
        Ok(()) | Err(PushError::Stale(_) | PushError::Denied(_) | PushError::Rejected(_)) => {
            repo.set(&local_ref(subject, run), None)
        }
        Err(error) => Err(error).with_context(|| format!("cannot free the lease {}", name(subject))),
    }
}

fn name(subject: Subject) -> String {
    format!("{LEASES}{subject}")
}

/// The ref by which this clone remembers that the run may hold the lease.
fn local_ref(subject: Subject, run: &str) -> String {
    format!("{HELD}{subject}-{run}")
}

fn replace(repo: &Repo, subject: Subject, expected: Option<Oid>, new: Option<Oid>) -> Result<(), PushError> {
    repo.require_remote()?.push_leased(&[RefUpdate { name: name(subject), expected, new }])
}

/// The version is not checked. Another machine may run a newer release, and its lease must still keep us off the card.
fn terms(repo: &Repo, lease: Oid) -> Option<Terms> {
    serde_json::from_str(&repo.text(lease).ok()?).ok()
}

/// The remote's lease on the card. Each look is fetched to a place of its own, as passes run side by side.
fn current(repo: &Repo, subject: Subject) -> Result<Option<Oid>> {
    let copy = format!("refs/karr-local/lease-fetched/{subject}-{}/", std::process::id());
    repo.require_remote()?
        .fetch(&format!("+{}*:{copy}ref*", name(subject)))
        .context("cannot read the lease")?;
    let copies = repo.list(&copy)?;
    repo.discard(&copies)?;
    Ok(copies.get(&format!("{copy}ref")).copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_belongs_to_its_run_and_is_renewed_long_before_it_ends() {
        let (lease, start) = (Lease::new(1, "ours", "shop-abc", &BoardSettings::default()), Time::UNIX_EPOCH);
        let terms = |run: &str| Terms {
            host: "north".into(),
            claim: "shop-abc".into(),
            run: run.into(),
            expires: start + LONGEST,
        };
        let after = |minutes| lease.status(Some(&terms("ours")), start + minutes * MINUTE);
        assert_eq!([7, 8, 600].map(after), [Status::Held, Status::DueForRenewal, Status::DueForRenewal]);
        let lost = |host: Option<&str>| Status::Lost(Veto::LeaseLost(host.map(str::to_owned)));
        assert_eq!(lease.status(Some(&terms("under our name")), start), lost(Some("north")));
        assert_eq!(lease.status(None, start), lost(None));
    }
}
