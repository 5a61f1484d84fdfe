//! Waits, and whether a stored time still holds anything up. A clock that was wrong, or an editor, can leave any date behind.
//!
//! A date that no wait could have reached is disregarded. Cutting it down to the longest wait from now would not
//! do: that end moves on with every look, and the readers here write nothing back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::{self, DAY, MINUTE, Time, between};

/// No subscription window is longer than a week; a reset beyond that is a misreading or a month's allowance that
/// its owner may top up. Only a setting can make a wait longer than this.
pub const FURTHEST_RESET: Duration = DAY.saturating_mul(8);

/// By how much two clocks may differ, or one be set back, without either counting as wrong.
const CLOCK_ALLOWANCE: Duration = MINUTE.saturating_mul(15);

/// Whether something that is said to have happened is dated in the future.
pub fn is_misdated(happened: Time, now: Time) -> bool {
    between(now, happened) > CLOCK_ALLOWANCE
}

/// Whether a wait that ends at `until`, and that can last `longest` at most, is still on.
pub fn is_pending(until: Time, longest: Duration, now: Time) -> bool {
    now < until && between(now, until) <= longest.saturating_add(CLOCK_ALLOWANCE)
}

/// Whether something that began at `since` has outlasted `limit`, or is dated further ahead than that. A nearer
/// date is believed, since it may be our own clock that is behind, and a live claim or money spent must count.
pub fn has_run_out(since: Time, limit: Duration, now: Time) -> bool {
    between(since, now) > limit || between(now, since) > limit.saturating_add(CLOCK_ALLOWANCE)
}

/// A wait that follows an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// The error, for people.
    pub cause: String,
    pub until: Time,
    pub end: WaitEnd,
}

/// What the end of a wait stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitEnd {
    /// The provider said that it would be over by then.
    Reset,
    /// Nobody knows when it will be over, and then we try again.
    #[default]
    Try,
}

impl Wait {
    /// `usage limit until 18:00`, or `timed out after 30m; next try at 03:12`.
    pub fn in_words(&self, now: Time) -> String {
        let (cause, until) = (&self.cause, clock::when(self.until, now));
        match self.end {
            _ if self.until <= now => format!("{cause}; it is tried again when there is work"),
            WaitEnd::Reset => format!("{cause} until {until}"),
            WaitEnd::Try => format!("{cause}; next try at {until}"),
        }
    }
}

/// Asks again and again until there is an answer, for at most `limit`.
pub fn within<T>(limit: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let began = std::time::Instant::now();
    loop {
        match ask() {
            None if began.elapsed() < limit => std::thread::sleep(Duration::from_millis(20)),
            answer => return answer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{HOUR, SECOND};

    const NOW: Time = Time::UNIX_EPOCH;

    #[test]
    fn a_wait_is_on_only_if_it_could_have_been_set() {
        let ends = [NOW, NOW + SECOND, NOW + 75 * MINUTE, NOW + 76 * MINUTE, Time::MAX_UTC];
        assert_eq!(ends.map(|until| is_pending(until, HOUR, NOW)), [false, true, true, false, false]);
    }

    #[test]
    fn a_date_holds_only_while_the_clock_is_near_it() {
        let date = NOW + DAY;
        let minutes = || (0..3 * 24 * 60).map(|minute| NOW + minute * MINUTE);
        assert_eq!(minutes().filter(|now| is_pending(date, HOUR, *now)).count(), 75);
        assert_eq!(minutes().filter(|now| !has_run_out(date, HOUR, *now)).count(), 75 + 61);
    }
}
