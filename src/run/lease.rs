//! The ticket lease: `refs/karr-lease/ID` on the board's remote, so that two machines never start an agent on
//! one card. It is won by a push that only one of them can make, and expires in case its holder dies.
//!
//! A local ref remembers each lease from before it is asked for until it is freed. That happens only once the
//! remote has the card as the pass left it, or another machine would work the card again.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::{Checkout, Hold, Reason, record};
use crate::base::clock::{self, DAY, HOUR, Time};
use crate::base::waits;
use crate::board::{Board, CardId};
use crate::config::BoardSettings;
use crate::git::{Oid, PushError, RefUpdate, Repo};

/// For the pushes and pulls around the commands, and for clocks that differ.
const SLACK: Duration = Duration::from_secs(10);

/// How long after it began a push may still arrive, though its git was killed or timed out.
const LATEST_ARRIVAL: Duration = Duration::from_secs(600);

/// Below this are the leases that this clone may hold, as `CARD-RUN`.
const HELD: &str = "refs/karr-local/lease-held/";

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
pub fn duration(settings: &BoardSettings) -> Duration {
    let commands =
        1 + [&settings.setup, &settings.verify, &settings.on_done].into_iter().flatten().count() as u32;
    settings.max_runtime.map_or(DAY, |runtime| (runtime * commands).mul_f64(1.1) + SLACK)
}

/// Whether the pass `run` now holds the card's lease. The caller holds the card's local lock.
pub fn win(repo: &Repo, card: CardId, claim: String, run: &str, settings: &BoardSettings) -> Result<bool> {
    let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    let terms = Terms { host, claim, run: run.to_owned(), expires: clock::now() + duration(settings) };
    let (commit, memo) = (repo.store(&serde_json::to_string(&terms)?)?, memo(card, run));
    let remote = repo.require_remote()?;
    repo.set(&memo, Some(commit))?;
    let push =
        |expected| match remote.push_leased(&[RefUpdate { name: name(card), expected, new: Some(commit) }]) {
            Ok(()) => Ok(true),
            Err(error) if error.lost_race() => Ok(false),
            Err(error) => {
                if !error.is_unanswered() {
                    repo.set(&memo, None)?;
                }
                bail!(Hold::from(Reason::Unprepared(format!(
                    "cannot take the lease {}: {error}; this clone must be able to push that ref",
                    name(card)
                ))))
            }
        };
    let is_won = push(None)?
        || match current(repo, card)? {
            Some(held) if !is_free(repo, held, &terms.claim, settings)? => false,
            expected => push(expected)?,
        };
    if !is_won {
        repo.set(&memo, None)?;
    }
    Ok(is_won)
}

/// Deletes the lease that this pass took, if it took one and nobody has taken it over.
pub fn free(repo: &Repo, card: CardId, run: &str) -> Result<()> {
    let Some(commit) = repo.target(&memo(card, run))? else { return Ok(()) };
    let may_yet_arrive = repo.written_at(commit)?.elapsed().is_ok_and(|age| age < LATEST_ARRIVAL);
    match repo.require_remote()?.push_leased(&[RefUpdate {
        name: name(card),
        expected: Some(commit),
        new: None,
    }]) {
        // The memo stays, so a later tick looks again.
        Err(PushError::Stale(_)) if may_yet_arrive => Ok(()),
        Ok(()) | Err(PushError::Stale(_) | PushError::Denied(_) | PushError::Rejected(_)) => {
            repo.set(&memo(card, run), None)
        }
        Err(error) => Err(error).with_context(|| format!("cannot free the lease on card #{card}")),
    }
}

/// Frees the lease of each pass that is over, and whose card is published.
pub fn free_finished(checkout: &Checkout, board: &Board) -> Result<()> {
    for memo in board.repo().list_below(HELD)?.keys() {
        if let Some((card, run)) = memo.split_once('-')
            && let Ok(card) = card.parse()
            && !record::exists(checkout, run)
            && !board.unpublished()?.0.contains(&card)
        {
            free(board.repo(), card, run)?;
        }
    }
    Ok(())
}

pub fn any_held(board: &Board) -> Result<bool> {
    Ok(!board.repo().list(HELD)?.is_empty())
}

fn memo(card: CardId, run: &str) -> String {
    format!("{HELD}{card}-{run}")
}

/// The remote's lease on the card. Each card is fetched to a place of its own, as passes run side by side.
fn current(repo: &Repo, card: CardId) -> Result<Option<Oid>> {
    let copy = format!("refs/karr-local/lease-fetched/{card}/");
    repo.require_remote()?.fetch(&format!("+{}*:{copy}ref*", name(card))).context("cannot read the lease")?;
    let copies = repo.list(&copy)?;
    repo.discard(&copies)?;
    Ok(copies.get(&format!("{copy}ref")).copied())
}

/// Whether a lease has expired, or is one that this very board left behind.
fn is_free(repo: &Repo, lease: Oid, our_claim: &str, settings: &BoardSettings) -> Result<bool> {
    // Its holder may allow its commands more time than we do, so our own duration alone is no bound.
    let (longest, now) = (duration(settings).max(waits::FURTHEST_RESET), clock::now());
    Ok(match serde_json::from_str::<Terms>(&repo.text(lease)?) {
        Ok(terms) => !waits::is_pending(terms.expires, longest, now) || terms.claim == our_claim,
        Err(_) => waits::has_run_out(repo.written_at(lease)?.into(), HOUR, now),
    })
}
