//! The outbox: messages that some channel has not taken yet, and what must be remembered to send each
//! only once. A channel is known by a digest, so no webhook URL is stored.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;

use super::storage::document;
use crate::base::clock::Time;

pub(super) const SCHEMA: &str = "
    CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, queued INTEGER NOT NULL, letter TEXT NOT NULL);
    CREATE TABLE outbox_taken (
        letter INTEGER NOT NULL, channel TEXT NOT NULL, PRIMARY KEY (letter, channel)
    ) WITHOUT ROWID;
    CREATE TABLE outbox_once (key TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE outbox_trouble (
        channel TEXT PRIMARY KEY, error TEXT NOT NULL, not_before_ms INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE outbox_messages (
        channel TEXT NOT NULL, topic TEXT NOT NULL, message TEXT NOT NULL, at INTEGER NOT NULL,
        PRIMARY KEY (channel, topic)
    ) WITHOUT ROWID;
";

pub struct Outbox<'a>(pub &'a Connection);

/// Why a channel's last delivery failed, and the earliest time for the next.
pub struct Trouble {
    pub error: String,
    pub not_before: Time,
    /// A digest of the URL that was asked, for a channel that can get another and stay the same channel.
    /// Otherwise empty. It is stored after the channel's own digest.
    pub address: String,
}

impl Outbox<'_> {
    pub fn add(&self, letter: &str, now: Time) -> Result<()> {
        self.0
            .execute("INSERT INTO outbox (queued, letter) VALUES (?, ?)", params![now.timestamp(), letter])?;
        Ok(())
    }

    /// The letters after `id`, oldest first.
    pub fn after<T: DeserializeOwned>(&self, id: i64) -> Result<Vec<(i64, T)>> {
        let mut query = self.0.prepare("SELECT id, letter FROM outbox WHERE id > ? ORDER BY id")?;
        Ok(query.query_map([id], |row| Ok((row.get(0)?, document(row, 1)?)))?.collect::<Result<_, _>>()?)
    }

    pub fn remove(&self, id: i64) -> Result<()> {
        self.0.execute("DELETE FROM outbox WHERE id = ?", [id])?;
        self.0.execute("DELETE FROM outbox_taken WHERE letter = ?", [id])?;
        Ok(())
    }

    pub fn is_taken(&self, id: i64, channel: &str) -> Result<bool> {
        let mut query =
            self.0.prepare_cached("SELECT 1 FROM outbox_taken WHERE letter = ? AND channel = ?")?;
        Ok(query.exists(params![id, channel])?)
    }

    pub fn mark_taken(&self, id: i64, channel: &str) -> Result<()> {
        self.0.execute("INSERT OR IGNORE INTO outbox_taken VALUES (?, ?)", params![id, channel])?;
        Ok(())
    }

    pub fn is_spent(&self, key: &str) -> Result<bool> {
        Ok(self.0.prepare("SELECT 1 FROM outbox_once WHERE key = ?")?.exists([key])?)
    }

    /// Uses up a once-only key. False if it already was.
    pub fn spend(&self, key: &str, now: Time) -> Result<bool> {
        Ok(self
            .0
            .execute("INSERT OR IGNORE INTO outbox_once VALUES (?, ?)", params![key, now.timestamp()])?
            > 0)
    }

    /// Makes a once-only key usable again. False if it was not used up.
    pub fn rearm(&self, key: &str) -> Result<bool> {
        Ok(self.0.execute("DELETE FROM outbox_once WHERE key = ?", [key])? > 0)
    }

    pub fn trouble(&self, channel: &str) -> Result<Option<Trouble>> {
        let query = "SELECT error, not_before_ms, substr(channel, length(?1) + 1) FROM outbox_trouble
                     WHERE substr(channel, 1, length(?1)) = ?1";
        let read = |row: &rusqlite::Row| {
            let not_before = Time::from_timestamp_millis(row.get(1)?).unwrap_or_default();
            Ok(Trouble { error: row.get(0)?, not_before, address: row.get(2)? })
        };
        Ok(self.0.query_row(query, [channel], read).optional()?)
    }

    pub fn set_trouble(&self, channel: &str, trouble: Option<&Trouble>) -> Result<()> {
        self.0.execute("DELETE FROM outbox_trouble WHERE substr(channel, 1, length(?1)) = ?1", [channel])?;
        if let Some(Trouble { error, not_before, address }) = trouble {
            self.0.execute(
                "INSERT INTO outbox_trouble VALUES (?, ?, ?)",
                params![format!("{channel}{address}"), error, not_before.timestamp_millis()],
            )?;
        }
        Ok(())
    }

    /// The service's id of the message that shows a topic's status.
    pub fn message(&self, channel: &str, topic: &str) -> Result<Option<String>> {
        let query = "SELECT message FROM outbox_messages WHERE channel = ? AND topic = ?";
        Ok(self.0.query_row(query, [channel, topic], |row| row.get(0)).optional()?)
    }

    pub fn set_message(&self, channel: &str, topic: &str, message: &str, now: Time) -> Result<()> {
        let statement = "INSERT OR REPLACE INTO outbox_messages VALUES (?, ?, ?, ?)";
        self.0.execute(statement, params![channel, topic, message, now.timestamp()])?;
        Ok(())
    }

    /// The letters queued before `cutoff`, and those beyond the `most` newest.
    pub fn overdue(&self, cutoff: Time, most: u32) -> Result<Vec<i64>> {
        let mut query = self.0.prepare(
            "SELECT id FROM outbox WHERE queued < ? OR id NOT IN (SELECT id FROM outbox ORDER BY id DESC LIMIT ?)",
        )?;
        Ok(query.query_map(params![cutoff.timestamp(), most], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Forgets once-only keys and message ids from before `cutoff`.
    pub fn forget(&self, cutoff: Time) -> Result<()> {
        self.0.execute("DELETE FROM outbox_once WHERE at < ?", [cutoff.timestamp()])?;
        self.0.execute("DELETE FROM outbox_messages WHERE at < ?", [cutoff.timestamp()])?;
        Ok(())
    }
}
