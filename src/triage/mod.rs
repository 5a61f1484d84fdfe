//! Errors in, at most one agent out. Each distinct failure becomes one issue, and an issue gets one card,
//! one agent run, one chat message and one outcome. Recording never starts anything; only [`sweep`] does,
//! and every limit sits in its path.

mod announce;
mod card;
mod event;
mod family;
mod lease;
mod outcome;
mod overview;
mod peers;
mod prompt;
mod record;
mod sweep;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::span::EnteredSpan;

pub use crate::ledger::triage::{Issue, IssueState};
pub use event::{Event, LONGEST_MESSAGE, READ_OF_A_MESSAGE, Report, parse_time};
pub use outcome::{Caller, Outcome, escalate, record_outcome};
pub use overview::{Overview, Summary, needing_a_person};
pub use peers::Peers;
pub use prompt::describe;
pub use record::{Skip, record};
pub use sweep::{Step, sweep, sweep_in_tick};

use crate::base::clock::DAY;
use crate::base::text;
use crate::config::{Config, TriageSettings};
use crate::ledger::Ledger;
use crate::ledger::triage::Store;
use crate::run::enter_board;
use crate::run::pause::{self, Switch};

pub const PAUSE: Switch = Switch("paused-triage");

/// Holds the issue's fingerprint in everything that triage starts. What reports with it set is skipped.
pub const FINGERPRINT_VARIABLE: &str = "KARR_FINGERPRINT";

/// How long a closed issue is remembered after its last event.
const KEPT: Duration = DAY.saturating_mul(90);

/// The issue whose fingerprint starts with `prefix`, and the ledger that holds it.
pub fn find(config: &Config, prefix: &str) -> Result<(Ledger, Issue)> {
    let shown = text::one_line(prefix);
    let unknown =
        || format!("no issue has the fingerprint '{shown}'; `karr-foundation triage status` lists them");
    let prefix = prefix.trim().to_ascii_lowercase();
    let ledger = if prefix.is_empty() { None } else { Ledger::open_existing(&config.state_dir)? };
    let ledger = ledger.with_context(unknown)?;
    let mut found = Store(ledger.connection()).starting_with(&prefix)?;
    if let [one, other, ..] = &found[..] {
        let (count, one, other) = (found.len(), &one.fingerprint, &other.fingerprint);
        bail!(
            "'{shown}' is ambiguous: {count} fingerprints start so, such as {one} and {other}; give more of it"
        );
    }
    Ok((ledger, found.pop().with_context(unknown)?))
}

/// Why no triage agent starts, if triage or the whole machine is paused.
pub fn paused(config: &Config) -> Option<String> {
    pause::EVERYTHING.reason(config).or_else(|| PAUSE.reason(config))
}

fn settings(config: &Config) -> Result<&TriageSettings> {
    let missing =
        || format!("{} has no `triage:` section; add one that lists the `owners`", config.path.display());
    config.triage.as_ref().with_context(missing)
}

fn board_dir<'a>(config: &'a Config, owner: &str) -> Result<&'a Path> {
    let dir = settings(config)?.owners.get(owner);
    Ok(dir.with_context(|| format!("the owner '{owner}' is not under `triage.owners`; add it there"))?)
}

/// Until the result is dropped, this thread's warnings are about the board of the issue's owner.
fn enter_board_of(config: &Config, issue: &Issue) -> Option<EnteredSpan> {
    board_dir(config, &issue.owner).ok().map(enter_board)
}

/// Reads the issue afresh, lets `change` edit it and stores it. For use within a transaction.
fn update(store: &Store, fingerprint: &str, change: impl FnOnce(&mut Issue) -> Result<()>) -> Result<Issue> {
    let mut issue =
        store.get(fingerprint)?.with_context(|| format!("the issue {fingerprint} has aged out"))?;
    change(&mut issue)?;
    store.put(&issue)?;
    Ok(issue)
}
