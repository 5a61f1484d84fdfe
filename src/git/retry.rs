//! Trying again: when a writer in this clone was faster, when another clone has pushed first, and when no answer came.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::push_error::PushError;
use crate::base::clock::SECOND;

/// How long to keep trying against the writers of this clone: long enough to see an abandoned lock removed.
const PATIENCE: Duration = Duration::from_secs(22);

/// The pauses of one race add up to less than this, however many rounds it has.
const ALL_PAUSES: Duration = Duration::from_secs(16);

/// Repeats `attempt`, with a growing, jittered pause, for as long as it loses a race and gives `None`.
pub fn contend<T>(what: &str, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    let mut pause_ms = 0;
    loop {
        if let Some(won) = attempt()? {
            return Ok(won);
        }
        if start.elapsed() > PATIENCE {
            bail!("other processes have kept {what} busy for {} s; try again", PATIENCE.as_secs());
        }
        pause_ms = (pause_ms + 1).min(20);
        sleep(Duration::from_micros(pause_ms * 1000 + fastrand::u64(..5000)));
    }
}

/// Calls `push` until it does not lose a race, `rounds` times at most, and returns its last outcome. Each round has a
/// winner, so a few are enough. Between two, `catch_up` takes in what the winner did, and may end the race with a value.
///
/// The outer error of each is a failure in this clone, which ends the race too.
pub fn race<T>(
    rounds: u32,
    mut push: impl FnMut() -> Result<Result<T, PushError>>,
    mut catch_up: impl FnMut() -> Result<Option<T>>,
) -> Result<Result<T, PushError>> {
    for round in 1..rounds {
        match push()? {
            Err(error) if error.lost_race() => {}
            outcome => return Ok(outcome),
        }
        // The winner may still be writing, and the other losers are about to try again too.
        let longest = Duration::from_millis(10 << round.min(10)).min(ALL_PAUSES / rounds);
        sleep(longest.mul_f64(fastrand::f64()));
        if let Some(value) = catch_up()? {
            return Ok(Ok(value));
        }
    }
    push()
}

/// How often to try a remote that fails.
#[derive(Clone, Copy)]
pub enum Tries {
    /// For a tick, since the next one tries again.
    One,
    /// For a command that a person waits for.
    Three,
}

impl Tries {
    /// Calls `attempt` again, a second later, if it fails in a way that `may_pass`.
    pub fn of<T, E: std::fmt::Display>(
        self,
        mut attempt: impl FnMut() -> Result<T, E>,
        may_pass: impl Fn(&E) -> bool,
    ) -> Result<T, E> {
        let count = match self {
            Tries::One => 1,
            Tries::Three => 3,
        };
        for _ in 1..count {
            match attempt() {
                Err(error) if may_pass(&error) => tracing::info!("{error:#}; trying again"),
                outcome => return outcome,
            }
            sleep(SECOND);
        }
        attempt()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// The steps of a race of three rounds in which every push has this outcome.
    fn steps(outcome: Result<(), PushError>, caught_up: Option<()>) -> String {
        let steps = RefCell::new(Vec::new());
        let push = || {
            steps.borrow_mut().push("push");
            Ok(outcome.clone())
        };
        let catch_up = || {
            steps.borrow_mut().push("pull");
            Ok(caught_up)
        };
        let ended = race(3, push, catch_up).unwrap();
        assert_eq!(ended, caught_up.map_or(outcome, Ok));
        steps.take().join(" ")
    }

    #[test]
    fn only_a_lost_race_is_tried_again_and_never_without_catching_up() {
        assert_eq!(steps(Ok(()), None), "push");
        assert_eq!(steps(Err(PushError::Denied(String::new())), None), "push");
        assert_eq!(steps(Err(PushError::Stale(String::new())), None), "push pull push pull push");
        assert_eq!(steps(Err(PushError::Contended(String::new())), Some(())), "push pull");
    }
}
