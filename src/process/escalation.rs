//! The one way to end processes: TERM, a grace period, then KILL.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// How long TERM is given before KILL. Git, for one, removes its lock files in that time.
const GRACE: Duration = Duration::from_secs(2);
/// How long KILL is given. Only a process of another user, or one stuck in the kernel, outlasts it.
const LAST_WAIT: Duration = Duration::from_secs(10);

/// The caller knows what is left to end, and calls [`Escalation::press`] with it again and again.
pub struct Escalation {
    began: Instant,
    is_hurried: bool,
    /// Each gets TERM only once, as many programs take a second one for an order to skip their cleanup.
    asked: HashSet<i32>,
}

impl Escalation {
    pub fn begin() -> Escalation {
        Escalation { began: Instant::now(), is_hurried: false, asked: HashSet::new() }
    }

    pub fn skip_grace(&mut self) {
        self.is_hurried = true;
    }

    pub fn is_killing(&self) -> bool {
        self.is_hurried || self.began.elapsed() > GRACE
    }

    /// Whether KILL has had its time too, so that what is left cannot be ended.
    pub fn is_exhausted(&self) -> bool {
        self.began.elapsed() > GRACE + LAST_WAIT
    }

    /// Sends each target the signal that is due.
    pub fn press(&mut self, targets: impl IntoIterator<Item = i32>) {
        for target in targets {
            if self.is_killing() {
                send(target, Signal::SIGKILL);
            } else if self.asked.insert(target) {
                // A stopped process would not see the TERM.
                send(target, Signal::SIGTERM);
                send(target, Signal::SIGCONT);
            }
        }
    }
}

/// Signals a process or, by its negative id, a group. Either may be gone already.
pub fn send(target: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(target), signal);
}
