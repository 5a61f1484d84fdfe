//! Agent runs and the cards that they delivered. Every query goes through an index on time, so its cost
//! depends on the window asked for and not on the age of the ledger.

use std::path::Path;

use anyhow::Result;
use chrono::DateTime;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use crate::base::clock::Time;

// Times are epoch milliseconds. `path` is the board's real path, which `board` only names for people.
pub(super) const SCHEMA: &str = "
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        board TEXT NOT NULL,
        path TEXT NOT NULL,
        card INTEGER,
        agent TEXT,
        started INTEGER NOT NULL,
        seconds REAL,
        outcome TEXT NOT NULL DEFAULT 'running',
        class TEXT,
        exit INTEGER,
        tokens INTEGER,
        cost_usd REAL
    );
    CREATE INDEX runs_by_time ON runs (started);
    CREATE INDEX runs_by_board ON runs (path, started);
    CREATE TABLE deliveries (
        at INTEGER NOT NULL,
        board TEXT NOT NULL,
        path TEXT NOT NULL,
        card INTEGER NOT NULL,
        title TEXT NOT NULL,
        status TEXT NOT NULL,
        branch TEXT
    );
    CREATE INDEX deliveries_by_time ON deliveries (at);
";

pub(super) const ESTIMATES_AND_ERRORS: &str = "
    ALTER TABLE runs ADD COLUMN cost_estimated INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN error TEXT;
";

pub(super) const EVIDENCE: &str = "ALTER TABLE deliveries ADD COLUMN evidence TEXT;";

/// The outcome of a run that is under way.
pub const RUNNING: &str = "running";

/// The outcome of a run that a signal or a kill cut off.
pub const INTERRUPTED: &str = "interrupted";

#[derive(Clone, Debug)]
pub struct Run {
    pub id: i64,
    pub board: String,
    pub path: String,
    pub card: Option<u64>,
    /// `None` for a plain command.
    pub agent: Option<String>,
    pub started: Time,
    pub end: End,
}

/// What is known once a run is over. Until then the outcome is `running`, and only the usage so far is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct End {
    pub seconds: Option<f64>,
    /// A pass's outcome by name, or `running` or `interrupted`.
    pub outcome: String,
    pub class: Option<String>,
    /// What failed, for people.
    pub error: Option<String>,
    pub exit: Option<i32>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input plus output, without cache reads.
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Whether the cost comes from a price, and not from the CLI.
    #[serde(default)]
    pub cost_estimated: bool,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub at: Time,
    pub board: String,
    pub path: String,
    pub card: u64,
    pub title: String,
    pub status: String,
    pub branch: Option<String>,
    /// What was known of its commit then, as a stored record.
    pub evidence: Option<String>,
}

/// Whose runs are meant.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Machine,
    Agent(&'a str),
    /// By real path.
    Board(&'a Path),
}

/// Records that a run starts now, and returns its id.
pub fn begin(
    db: &Connection,
    board: &str,
    path: &Path,
    card: Option<u64>,
    agent: Option<&str>,
    now: Time,
) -> Result<i64> {
    db.execute(
        "INSERT INTO runs (board, path, card, agent, started) VALUES (?, ?, ?, ?, ?)",
        params![board, path.to_string_lossy(), card.map(stored), agent, now.timestamp_millis()],
    )?;
    Ok(db.last_insert_rowid())
}

/// Notes what a run that is still `running` has used so far.
pub fn note_usage(db: &Connection, id: i64, usage: Usage) -> Result<()> {
    db.execute(
        "UPDATE runs SET tokens = ?, cost_usd = ?, cost_estimated = ? WHERE id = ? AND outcome = 'running'",
        params![usage.tokens.map(stored), usage.cost_usd, usage.cost_estimated, id],
    )?;
    Ok(())
}

/// Completes a run that is still `running`. `card` names its card if none was assigned beforehand.
pub fn finish(db: &Connection, id: i64, card: Option<u64>, end: &End) -> Result<()> {
    let End { seconds, outcome, class, error, exit, usage } = end;
    let Usage { tokens, cost_usd, cost_estimated } = usage;
    db.execute(
        "UPDATE runs SET card = coalesce(card, ?), seconds = ?, outcome = ?, class = ?, error = ?, exit = ?,
                         tokens = ?, cost_usd = ?, cost_estimated = ?
         WHERE id = ? AND outcome = 'running'",
        params![
            card.map(stored),
            seconds,
            outcome,
            class,
            error,
            exit,
            tokens.map(stored),
            cost_usd,
            cost_estimated,
            id
        ],
    )?;
    Ok(())
}

/// Corrects a finished run's outcome, once its deliveries have been checked.
pub fn revise(db: &Connection, id: i64, outcome: &str) -> Result<()> {
    db.execute("UPDATE runs SET outcome = ? WHERE id = ?", params![outcome, id])?;
    Ok(())
}

/// Takes back a run whose command never started.
pub fn cancel(db: &Connection, id: i64) -> Result<()> {
    db.execute("DELETE FROM runs WHERE id = ?", [id])?;
    Ok(())
}

/// The runs that started after `since`, oldest first.
pub fn since(db: &Connection, scope: Scope, since: Time) -> Result<Vec<Run>> {
    let (condition, whose) = match scope {
        Scope::Machine => ("?2 IS NULL", None),
        Scope::Agent(name) => ("agent = ?2", Some(name.into())),
        Scope::Board(path) => ("path = ?2", Some(path.to_string_lossy())),
    };
    let mut query = db.prepare_cached(&format!(
        "SELECT id, board, path, card, agent, started, seconds, outcome, class, exit, tokens, cost_usd, cost_estimated, error
         FROM runs WHERE started > ?1 AND {condition} ORDER BY started, id"
    ))?;
    Ok(query.query_map(params![since.timestamp_millis(), whose], run)?.collect::<Result<_, _>>()?)
}

/// Does nothing if the card has been recorded since it was `submitted`, as it may have been just before a kill.
pub fn record_delivery(db: &Connection, delivery: &Delivery, submitted: Time) -> Result<()> {
    let Delivery { at, board, path, card, title, status, branch, evidence } = delivery;
    let [at, submitted] = [*at, submitted].map(|time| time.timestamp_millis());
    db.execute(
        "INSERT INTO deliveries SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?9
         WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE path = ?3 AND card = ?4 AND at BETWEEN ?8 AND ?1)",
        params![at, board, path, stored(*card), title, status, branch, submitted, evidence],
    )?;
    Ok(())
}

/// Notes that the delivery which was `submitted` then is on the base, and has no branch any more.
pub fn note_landing(
    db: &Connection,
    (path, card): (&Path, u64),
    submitted: Time,
    status: &str,
) -> Result<()> {
    db.execute(
        "UPDATE deliveries SET status = ?, branch = NULL WHERE at >= ? AND path = ? AND card = ?",
        params![status, submitted.timestamp_millis(), path.to_string_lossy(), stored(card)],
    )?;
    Ok(())
}

/// What the runs on one card have cost since `since`. `None` if none of them has a cost.
pub fn cost_of_card(db: &Connection, (path, card): (&Path, u64), since: Time) -> Result<Option<f64>> {
    let mut query =
        db.prepare_cached("SELECT sum(cost_usd) FROM runs WHERE path = ? AND started >= ? AND card = ?")?;
    Ok(query.query_row(params![path.to_string_lossy(), since.timestamp_millis(), stored(card)], |row| {
        row.get(0)
    })?)
}

/// The deliveries after `since`, oldest first.
pub fn deliveries_since(db: &Connection, since: Time) -> Result<Vec<Delivery>> {
    let mut query = db.prepare(
        "SELECT at, board, path, card, title, status, branch, evidence FROM deliveries WHERE at > ? ORDER BY at",
    )?;
    let delivery = |row: &Row| {
        Ok(Delivery {
            at: time(row.get(0)?),
            board: row.get(1)?,
            path: row.get(2)?,
            card: row.get::<_, i64>(3)?.unsigned_abs(),
            title: row.get(4)?,
            status: row.get(5)?,
            branch: row.get(6)?,
            evidence: row.get(7)?,
        })
    };
    Ok(query.query_map([since.timestamp_millis()], delivery)?.collect::<Result<_, _>>()?)
}

fn run(row: &Row) -> rusqlite::Result<Run> {
    let unsigned = |column| row.get::<_, Option<i64>>(column).map(|number| number.map(i64::unsigned_abs));
    Ok(Run {
        id: row.get(0)?,
        board: row.get(1)?,
        path: row.get(2)?,
        card: unsigned(3)?,
        agent: row.get(4)?,
        started: time(row.get(5)?),
        end: End {
            seconds: row.get(6)?,
            outcome: row.get(7)?,
            class: row.get(8)?,
            exit: row.get(9)?,
            usage: Usage { tokens: unsigned(10)?, cost_usd: row.get(11)?, cost_estimated: row.get(12)? },
            error: row.get(13)?,
        },
    })
}

/// SQLite's integers are signed.
fn stored(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn time(millis: i64) -> Time {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}
