//! When a running command has had its time. Pure: instants and CPU readings come in as values.

use std::time::{Duration, Instant};

use super::Ending;

/// How long a command may live on after its final report.
const AFTER_REPORT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub runtime: Option<Duration>,
    /// How long it may print nothing while using under 1% of a core.
    pub stall: Option<Duration>,
}

pub(super) struct Timers {
    limits: Limits,
    started: Instant,
    active: Instant,
    /// CPU time used since `active`, and the total at the last reading.
    cpu_since_active: Duration,
    cpu_total: Duration,
    reported: Option<Instant>,
}

impl Timers {
    pub fn new(limits: Limits, now: Instant) -> Timers {
        let zero = Duration::ZERO;
        Timers { limits, started: now, active: now, cpu_since_active: zero, cpu_total: zero, reported: None }
    }

    pub fn printed(&mut self, now: Instant) {
        (self.active, self.cpu_since_active) = (now, Duration::ZERO);
    }

    pub fn computed(&mut self, total: Duration, now: Instant) {
        self.cpu_since_active += total.saturating_sub(self.cpu_total);
        self.cpu_total = total;
        if self.limits.stall.is_some_and(|stall| self.cpu_since_active >= stall / 100) {
            self.printed(now);
        }
    }

    /// Notes whether the last thing printed is the final report.
    pub fn has_reported(&mut self, reported: bool, now: Instant) {
        self.reported = reported.then(|| self.reported.unwrap_or(now));
    }

    pub fn expired(&self, now: Instant) -> Option<Ending> {
        let passed =
            |limit: Option<Duration>, since: Instant| limit.is_some_and(|limit| now - since >= limit);
        let out_of_time = passed(self.limits.runtime, self.started);
        match self.reported {
            Some(reported) => {
                (out_of_time || passed(Some(AFTER_REPORT), reported)).then_some(Ending::Exited(0))
            }
            None if out_of_time => Some(Ending::TimedOut),
            None => passed(self.limits.stall, self.active).then_some(Ending::Stalled),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{MINUTE, SECOND};

    #[test]
    fn one_percent_of_a_core_is_the_line_between_busy_and_stalled() {
        let start = Instant::now();
        for (cpu, expected) in [(SECOND / 2, Some(Ending::Stalled)), (SECOND, None)] {
            let mut timers = Timers::new(Limits { runtime: None, stall: Some(100 * SECOND) }, start);
            timers.computed(cpu, start + 99 * SECOND);
            assert_eq!(timers.expired(start + 100 * SECOND), expected);
        }
    }

    #[test]
    fn a_command_that_has_reported_ends_as_a_success_even_at_its_deadline() {
        let start = Instant::now();
        let mut timers = Timers::new(Limits { runtime: Some(MINUTE), stall: None }, start);
        timers.has_reported(true, start);
        assert_eq!(timers.expired(start + 9 * SECOND), None);
        assert_eq!(timers.expired(start + 10 * SECOND), Some(Ending::Exited(0)));
        timers.has_reported(false, start + 5 * SECOND);
        assert_eq!(timers.expired(start + MINUTE), Some(Ending::TimedOut));
        timers.has_reported(true, start + 59 * SECOND);
        assert_eq!(timers.expired(start + MINUTE), Some(Ending::Exited(0)));
    }
}
