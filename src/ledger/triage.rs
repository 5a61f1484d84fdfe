//! Triage's issues, its hourly counters and its lease. An issue is one row of bounded size, however many
//! events it has had. A large row is deleted before it is written again: an update would take new pages
//! before it frees the old ones, and the file would grow.

use std::fmt;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::storage::document;
use crate::base::clock::Time;

pub(super) const SCHEMA: &str = "
    CREATE TABLE triage_issues (
        fingerprint TEXT NOT NULL UNIQUE,
        state TEXT NOT NULL,
        card INTEGER,
        unsettled INTEGER NOT NULL,
        quiet_since INTEGER, -- null while the issue is open
        issue TEXT NOT NULL
    );
    CREATE INDEX triage_by_state ON triage_issues (state);
    CREATE INDEX triage_by_card ON triage_issues (card) WHERE card IS NOT NULL;
    CREATE INDEX triage_unsettled ON triage_issues (unsettled) WHERE unsettled;
    CREATE INDEX triage_by_age ON triage_issues (quiet_since) WHERE quiet_since IS NOT NULL;
    CREATE TABLE triage_run_ids (fingerprint TEXT PRIMARY KEY, digests BLOB NOT NULL);
    CREATE TABLE triage_hours (hour INTEGER PRIMARY KEY, counters TEXT NOT NULL);
    CREATE TABLE triage_lease (one INTEGER PRIMARY KEY CHECK (one = 1), lease TEXT NOT NULL);
";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IssueState {
    /// Every event so far was skipped.
    #[default]
    Skipped,
    Queued,
    Running,
    Fixed,
    /// Fixed, and reported again by a run that started after the fix.
    Recurred,
    Recommendation,
    ResolvedNoise,
    Ignored,
    Failed,
}

impl IssueState {
    pub fn is_open(self) -> bool {
        matches!(self, IssueState::Queued | IssueState::Running)
    }
}

impl fmt::Display for IssueState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Issue {
    pub fingerprint: String,
    pub owner: String,
    pub surface: String,
    pub family: String,
    pub state: IssueState,
    /// The events that count; for a skipped issue, all of them.
    pub count: u64,
    pub skipped: u64,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The first message and the latest ones.
    pub samples: Vec<String>,
    pub card: Option<u64>,
    /// When it got its state, or when its fix landed. Going back to the queue after a provider's error keeps its
    /// place there.
    pub since: Time,
    /// Why it has that state.
    pub note: Option<String>,
    /// How often a person has reopened it.
    pub reopened: u32,
    /// The issue that this one is the escalation of.
    pub escalated_from: Option<Escalation>,
    pub escalated_to: Option<String>,
    /// Its card does not show its outcome yet.
    pub unsettled: bool,
    /// Its fix is still being checked or waits in review, so its job is bound to fail again.
    #[serde(default)]
    pub awaits_landing: bool,
}

impl Issue {
    /// Since when jobs have had its fix, if they have.
    pub fn fixed_since(&self) -> Option<Time> {
        (self.state == IssueState::Fixed && !self.awaits_landing).then_some(self.since)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Escalation {
    pub fingerprint: String,
    pub owner: String,
    pub note: String,
}

/// What one clock hour has seen.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Hour {
    pub events: u64,
    pub new: u64,
    pub runs: u64,
    pub tripped: bool,
}

/// Says that an agent was started and has not been seen to end. It outlives a sweep that is killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub fingerprint: String,
    pub since: Time,
}

impl Lease {
    /// Names the job's stored result.
    pub fn receipt_name(&self) -> String {
        format!("triage {} {}", self.fingerprint, self.since.timestamp_micros())
    }
}

pub struct Store<'a>(pub &'a Connection);

impl Store<'_> {
    pub fn get(&self, fingerprint: &str) -> Result<Option<Issue>> {
        Ok(self.issues("fingerprint = ?", [fingerprint])?.pop())
    }

    pub fn all(&self) -> Result<Vec<Issue>> {
        self.issues("true", [])
    }

    pub fn starting_with(&self, prefix: &str) -> Result<Vec<Issue>> {
        self.issues("substr(fingerprint, 1, length(?1)) = ?1", [prefix])
    }

    pub fn with_card(&self, card: u64) -> Result<Vec<Issue>> {
        self.issues("card = ?", [card.cast_signed()])
    }

    pub fn of_surface(&self, owner: &str, surface: &str) -> Result<Vec<Issue>> {
        self.issues("issue ->> 'owner' = ? AND issue ->> 'surface' = ?", [owner, surface])
    }

    pub fn in_state(&self, state: IssueState) -> Result<Vec<Issue>> {
        self.issues("state = ?", [state.to_string()])
    }

    pub fn unsettled(&self) -> Result<Vec<Issue>> {
        self.issues("unsettled", [])
    }

    pub fn put(&self, issue: &Issue) -> Result<()> {
        let mut delete =
            self.0.prepare_cached("DELETE FROM triage_issues WHERE fingerprint = ? RETURNING rowid")?;
        let row: Option<i64> = delete.query_row([&issue.fingerprint], |row| row.get(0)).optional()?;
        let mut insert = self.0.prepare_cached(
            "INSERT INTO triage_issues (rowid, fingerprint, state, card, unsettled, quiet_since, issue)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let quiet_since = (!issue.state.is_open()).then(|| issue.last_seen.max(issue.since).timestamp());
        let (state, card) = (issue.state.to_string(), issue.card.map(u64::cast_signed));
        let json = serde_json::to_string(issue)?;
        insert.execute(params![row, issue.fingerprint, state, card, issue.unsettled, quiet_since, json])?;
        Ok(())
    }

    /// Digests of the issue's latest run ids, oldest first.
    pub fn run_ids(&self, fingerprint: &str) -> Result<Vec<[u8; 8]>> {
        let mut query = self.0.prepare_cached("SELECT digests FROM triage_run_ids WHERE fingerprint = ?")?;
        let bytes: Vec<u8> = query.query_row([fingerprint], |row| row.get(0)).optional()?.unwrap_or_default();
        Ok(bytes.as_chunks().0.to_vec())
    }

    pub fn set_run_ids(&self, fingerprint: &str, ids: &[[u8; 8]]) -> Result<()> {
        self.0.execute("DELETE FROM triage_run_ids WHERE fingerprint = ?", [fingerprint])?;
        self.0
            .execute("INSERT INTO triage_run_ids VALUES (?, ?)", params![fingerprint, ids.as_flattened()])?;
        Ok(())
    }

    /// Removes the closed issues that have been quiet since before `cutoff`.
    pub fn forget(&self, cutoff: Time) -> Result<()> {
        self.0.execute(
            "DELETE FROM triage_run_ids
             WHERE fingerprint IN (SELECT fingerprint FROM triage_issues WHERE quiet_since < ?)",
            [cutoff.timestamp()],
        )?;
        self.0.execute("DELETE FROM triage_issues WHERE quiet_since < ?", [cutoff.timestamp()])?;
        Ok(())
    }

    pub fn hour(&self, time: Time) -> Result<Hour> {
        let query = "SELECT counters FROM triage_hours WHERE hour = ?";
        Ok(self.documents(query, [time.timestamp() / 3600])?.pop().unwrap_or_default())
    }

    /// Changes the counters of the hour that `time` is in.
    pub fn count(&self, time: Time, change: impl FnOnce(&mut Hour)) -> Result<()> {
        let (number, mut hour) = (time.timestamp() / 3600, self.hour(time)?);
        change(&mut hour);
        let counters = serde_json::to_string(&hour)?;
        self.0.execute("INSERT OR REPLACE INTO triage_hours VALUES (?, ?)", params![number, counters])?;
        self.0.execute("DELETE FROM triage_hours WHERE hour < ? - 24", [number])?;
        Ok(())
    }

    pub fn lease(&self) -> Result<Option<Lease>> {
        Ok(self.documents("SELECT lease FROM triage_lease", [])?.pop())
    }

    pub fn set_lease(&self, lease: Option<&Lease>) -> Result<()> {
        self.0.execute("DELETE FROM triage_lease", [])?;
        if let Some(lease) = lease {
            self.0.execute("INSERT INTO triage_lease VALUES (1, ?)", [serde_json::to_string(lease)?])?;
        }
        Ok(())
    }

    /// Fails if any record cannot be read.
    pub(super) fn verify(&self) -> Result<()> {
        self.all()?;
        self.lease()?;
        self.documents::<Hour>("SELECT counters FROM triage_hours", []).map(drop)
    }

    /// In the order in which they were first reported.
    fn issues(&self, condition: &str, values: impl Params) -> Result<Vec<Issue>> {
        // The plus keeps the planner from preferring a scan in row order to the condition's index.
        self.documents(&format!("SELECT issue FROM triage_issues WHERE {condition} ORDER BY +rowid"), values)
    }

    fn documents<T: DeserializeOwned>(&self, query: &str, values: impl Params) -> Result<Vec<T>> {
        let mut query = self.0.prepare_cached(query)?;
        Ok(query.query_map(values, |row| document(row, 0))?.collect::<Result<_, _>>()?)
    }
}
