//! A wait for a forge that is limited or does not answer. All of a machine's boards with that token share it, since
//! GitHub bans a client that goes on calling.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Access, Failure, Fault};
use crate::base::clock::{self, HOUR, MINUTE, SECOND, Time};
use crate::base::{files, stored, text, waits};
use crate::config::Config;

/// GitHub counts by the hour.
const LONGEST: Duration = HOUR.saturating_add(MINUTE);

pub struct Pause {
    path: PathBuf,
    /// A forge on this machine is asked again at once if it has not answered.
    is_at_hand: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    until: Time,
    message: String,
    /// How many limits there have been since the last success. With none, it is a wait for an answer.
    limits: u32,
}

impl Pause {
    pub fn of(config: &Config, access: &Access) -> Pause {
        let name = text::digest(format!("{} {}", access.api_url, access.token));
        let path = config.state_dir.join("forge-waits").join(format!("{name}.json"));
        Pause { path, is_at_hand: super::access::is_at_hand(access.kind, &access.api_url) }
    }

    /// Fails as the call did that began the wait, while that is on.
    pub(super) fn check(&self, now: Time) -> Result<(), Failure> {
        match self.read().filter(|record| waits::is_pending(record.until, LONGEST, now)) {
            Some(Record { message, limits: 0, .. }) => Err(Failure::new(Fault::Away, message)),
            Some(Record { message, until, .. }) => Err(Failure::new(Fault::Limited(Some(until)), message)),
            None => Ok(()),
        }
    }

    pub(super) fn begin(&self, failure: &Failure, now: Time) -> Result<()> {
        if self.is_at_hand && failure.fault == Fault::Away {
            return Ok(());
        }
        let (until, limits) = end_of_wait(failure.fault, self.read().map_or(0, |record| record.limits), now);
        tracing::info!("{failure}; it is left alone until {}", clock::when(until, now));
        stored::save(&self.path, &Record { until, message: failure.to_string(), limits })
    }

    /// After a success, so that the next limit starts with a short wait again.
    pub(super) fn forget(&self, now: Time) -> Result<()> {
        let is_long_over = self.read().is_some_and(|record| clock::between(record.until, now) > 5 * MINUTE);
        if is_long_over { files::remove(&self.path) } else { Ok(()) }
    }

    fn read(&self) -> Option<Record> {
        stored::load(&self.path).ok()?
    }
}

/// Also returns the new count of limits.
fn end_of_wait(fault: Fault, limits: u32, now: Time) -> (Time, u32) {
    match fault {
        // A clock that is ahead of the forge's would otherwise not wait at all.
        Fault::Limited(Some(end)) => (end.clamp(now + SECOND, now + LONGEST), limits + 1),
        Fault::Limited(None) => (now + (MINUTE * 2_u32.pow(limits.min(6))).min(HOUR), limits + 1),
        // It ends before the next poll is due.
        _ => (now + 45 * SECOND, 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_without_an_end_is_waited_out_for_longer_each_time() {
        let now = Time::UNIX_EPOCH;
        let minutes = |fault, limits| (end_of_wait(fault, limits, now).0 - now).num_minutes();
        assert_eq!([0, 1, 2, 40].map(|limits| minutes(Fault::Limited(None), limits)), [1, 2, 4, 60]);
        assert_eq!(minutes(Fault::Limited(Some(now + 7 * MINUTE)), 3), 7);
        assert_eq!(minutes(Fault::Limited(Some(Time::MAX_UTC)), 0), 61);
    }
}
