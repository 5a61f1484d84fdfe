//! Whether this clone may write to its remote, how its last push failed, and whether it owes one. The first
//! two live in the clone's git configuration, under App::karr's keys.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;

use super::Board;
use crate::base::{clock, files};
use crate::git::{PushError, without_userinfo};

const MODE: &str = "karr.readonly";
const PUSH_URL: &str = "karr.readonlyPushUrl";
const REASON: &str = "karr.readonlyReason";
const SINCE: &str = "karr.readonlySince";
const LAST_FAILURE: [&str; 3] = ["karr.lastPushReason", "karr.lastPushAt", "karr.lastPushFailure"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadOnlyMode {
    /// The remote refused a push. A sync that gets through ends this.
    Denied,
    /// Set by hand.
    On,
}

impl ReadOnlyMode {
    pub fn name(self) -> &'static str {
        match self {
            ReadOnlyMode::Denied => "denied",
            ReadOnlyMode::On => "on",
        }
    }
}

pub struct ReadOnly {
    pub mode: ReadOnlyMode,
    /// False once pushes go to another URL than the recorded one.
    pub applies: bool,
    pub push_url: Option<String>,
    pub reason: Option<String>,
    pub since: Option<String>,
}

impl Board {
    /// Why this clone cannot write, if it cannot.
    pub fn read_only(&self) -> Option<String> {
        let state = self.read_only_state().filter(|state| state.applies)?;
        Some(match state.mode {
            ReadOnlyMode::On => {
                "this clone is read-only, as set by hand; `karr readonly off` ends that".to_owned()
            }
            ReadOnlyMode::Denied => format!(
                "this clone is read-only, because the remote denied a push ({}); `karr sync` tries again",
                state.reason.as_deref().unwrap_or("no reason recorded")
            ),
        })
    }

    pub fn read_only_state(&self) -> Option<ReadOnly> {
        let mode = self.repo.setting(MODE)?;
        let mode = [ReadOnlyMode::Denied, ReadOnlyMode::On].into_iter().find(|known| known.name() == mode)?;
        let [push_url, reason, since] =
            [PUSH_URL, REASON, SINCE].map(|key| self.repo.setting(key).map(|value| without_userinfo(&value)));
        // Somebody who set the one key with `git config` meant it for the remote as it is.
        let applies = push_url.is_none() || push_url == self.repo.push_url();
        Some(ReadOnly { mode, applies, push_url, reason, since })
    }

    pub fn read_only_mode(&self) -> Option<ReadOnlyMode> {
        self.read_only_state().filter(|state| state.applies).map(|state| state.mode)
    }

    pub fn set_read_only(&self, mode: ReadOnlyMode, reason: &str) -> Result<()> {
        if self.read_only_mode() != Some(mode) {
            self.repo.set_setting(SINCE, Some(&clock::utc_stamp(clock::now())))?;
        }
        self.repo.set_setting(PUSH_URL, self.repo.push_url().as_deref())?;
        self.repo.set_setting(REASON, Some(reason))?;
        self.repo.set_setting(MODE, Some(mode.name()))
    }

    pub fn clear_read_only(&self) -> Result<()> {
        [MODE, PUSH_URL, REASON, SINCE].iter().try_for_each(|key| self.repo.set_setting(key, None))
    }

    /// Has every tick publish this board, until [`Board::clear_owed_push`].
    pub fn owe_push(&self) {
        // Without room even for an empty file, the push is left to the next writer.
        if self.repo.has_remote() && files::make_dir(&self.repo.private_dir()).is_ok() {
            let _ = files::open_own(&self.owed_push_mark(), File::options().append(true).create(true));
        }
    }

    pub fn owes_push(&self) -> bool {
        self.owed_push_mark().exists()
    }

    pub fn clear_owed_push(&self) -> Result<()> {
        files::remove(&self.owed_push_mark())
    }

    fn owed_push_mark(&self) -> PathBuf {
        self.repo.private_dir().join("push-owed")
    }

    /// The reason and time of the last push, if it failed.
    pub fn last_push_failure(&self) -> Option<String> {
        let [reason, time, class] = LAST_FAILURE.map(|key| self.repo.setting(key));
        let reason = without_userinfo(&reason.unwrap_or_default());
        Some(format!("{} at {}: {reason}", class?, time.unwrap_or_default()))
    }

    /// The push's own outcome matters more than this record of it, so a failure here only warns.
    pub(super) fn record_push(&self, failure: Option<&PushError>) {
        let record = || {
            let class = match failure {
                Some(PushError::Denied(reason)) => return self.set_read_only(ReadOnlyMode::Denied, reason),
                Some(PushError::Unreachable(_)) => Some("unreachable"),
                Some(PushError::Rejected(_) | PushError::Misdirected(_)) => Some("rejected"),
                Some(PushError::Stale(_)) => Some("stale"),
                Some(PushError::Contended(_) | PushError::Other(_)) => Some("other"),
                None if self.read_only_mode() == Some(ReadOnlyMode::Denied) => {
                    self.clear_read_only().map(|()| None)?
                }
                None => None,
            };
            let now = clock::utc_stamp(clock::now());
            let values = [failure.map(PushError::reason), failure.map(|_| now.as_str()), class];
            LAST_FAILURE.iter().zip(values).try_for_each(|(key, value)| self.repo.set_setting(key, value))
        };
        if let Err(error) = record() {
            tracing::warn!("{error:#}");
        }
    }
}
