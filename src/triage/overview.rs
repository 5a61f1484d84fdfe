//! What triage holds, for those who only look. Nothing here creates or changes anything.

use anyhow::Result;
use serde::Serialize;

use super::{Issue, IssueState, card};
use crate::base::clock::{self, Time};
use crate::config::{Config, TriageSettings};
use crate::ledger::Ledger;
use crate::ledger::triage::{Hour, Lease, Store};

/// An issue without its samples. The keys are a promise.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub fingerprint: String,
    pub owner: String,
    pub surface: String,
    pub family: String,
    pub state: IssueState,
    pub count: u64,
    pub skipped: u64,
    pub card: Option<u64>,
    pub note: Option<String>,
    pub first_seen: String,
    pub last_seen: String,
    pub escalated_from: Option<String>,
    pub escalated_to: Option<String>,
}

impl From<&Issue> for Summary {
    fn from(issue: &Issue) -> Summary {
        Summary {
            fingerprint: issue.fingerprint.clone(),
            owner: issue.owner.clone(),
            surface: issue.surface.clone(),
            family: issue.family.clone(),
            state: issue.state,
            count: issue.count,
            skipped: issue.skipped,
            card: issue.card,
            note: issue.note.clone(),
            first_seen: clock::utc_stamp(issue.first_seen),
            last_seen: clock::utc_stamp(issue.last_seen),
            escalated_from: issue.escalated_from.as_ref().map(|origin| origin.fingerprint.clone()),
            escalated_to: issue.escalated_to.clone(),
        }
    }
}

#[derive(Default)]
pub struct Overview {
    /// Why no agent starts for the rest of this hour.
    pub breaker: Option<String>,
    pub hour: Hour,
    pub lease: Option<Lease>,
    pub issues: Vec<Summary>,
}

impl Overview {
    pub fn read(config: &Config, now: Time) -> Result<Overview> {
        let Some(ledger) = Ledger::open_existing(&config.state_dir)? else { return Ok(Overview::default()) };
        let store = Store(ledger.connection());
        let hour = store.hour(now)?;
        Ok(Overview {
            breaker: config.triage.as_ref().and_then(|settings| breaker(settings, &hour)),
            hour,
            lease: store.lease()?,
            issues: store.all()?.iter().map(Summary::from).collect(),
        })
    }
}

/// The issues that wait for a person: recommendations, failures and fixes that did not hold. One leaves the
/// list when somebody records another outcome for it or, unless it has recurred, finishes its card.
pub fn needing_a_person(config: &Config) -> Result<Vec<Summary>> {
    let Some(ledger) = Ledger::open_existing(&config.state_dir)? else { return Ok(Vec::new()) };
    let store = Store(ledger.connection());
    let mut waiting = store.in_state(IssueState::Recurred)?;
    for state in [IssueState::Failed, IssueState::Recommendation] {
        let is_open = |issue: &Issue| !card::is_finished(config, issue).unwrap_or(false);
        waiting.extend(store.in_state(state)?.into_iter().filter(is_open));
    }
    Ok(waiting.iter().map(Summary::from).collect())
}

/// Why this hour looks like an outage rather than like bugs, if it does.
pub(super) fn breaker(settings: &TriageSettings, hour: &Hour) -> Option<String> {
    let over = |count: u64, limit: u32, what: &str, key: &str| {
        (count > u64::from(limit)).then(|| format!("{count} {what} this hour, and {key} is {limit}"))
    };
    over(hour.new, settings.max_new_per_hour, "new fingerprints", "max_new_per_hour")
        .or_else(|| over(hour.events, settings.max_events_per_hour, "events", "max_events_per_hour"))
}
