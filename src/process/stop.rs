//! The request to stop: HUP, INT or TERM, remembered until the code that runs commands can honour it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering};

use anyhow::{Context, Result};
use nix::libc;
use nix::sys::signal::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// Shared by all its clones. It stays unset until [`Stop::catch_signals`] is called.
#[derive(Clone, Default)]
pub struct Stop(Arc<Received>);

#[derive(Default)]
struct Received {
    catching: AtomicBool,
    first: AtomicI32,
    latest: AtomicI32,
    count: AtomicU32,
}

impl Stop {
    /// From now on the signals set this instead of killing the process.
    pub fn catch_signals(&self) -> Result<()> {
        if self.0.catching.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        // Under `nohup` a hangup is meant to change nothing.
        for signal in
            [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|signal| *signal != SIGHUP || !is_ignored(SIGHUP))
        {
            let received = Arc::clone(&self.0);
            let note = move || {
                let _ = received.first.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst);
                received.latest.store(signal, Ordering::SeqCst);
                received.count.fetch_add(1, Ordering::SeqCst);
                super::capture::interrupt();
            };
            // SAFETY: the handler only changes atomics, which is async-signal-safe.
            unsafe { signal_hook::low_level::register(signal, note) }.context("cannot catch signals")?;
        }
        // A file size limit is a full disk by another name: the write should fail, and we should live.
        signal_hook::flag::register(SIGXFSZ, Arc::default()).context("cannot catch signals")?;
        Ok(())
    }

    /// The first signal received.
    pub fn signal(&self) -> Option<i32> {
        Some(self.0.first.load(Ordering::SeqCst)).filter(|signal| *signal != 0)
    }

    /// A function that gives the latest signal once for each that was received, for passing them on to a child.
    pub(super) fn signals(&self) -> impl FnMut() -> Option<Signal> {
        let mut given = 0;
        move || {
            if given == self.count() {
                return None;
            }
            given += 1;
            Signal::try_from(self.0.latest.load(Ordering::SeqCst)).ok()
        }
    }

    /// How many were received. A second one skips the grace period.
    pub fn count(&self) -> u32 {
        self.0.count.load(Ordering::SeqCst)
    }
}

fn is_ignored(signal: i32) -> bool {
    let mut current = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with a null new action, sigaction only fills in `current`, for which all zeroes is valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), current.as_mut_ptr());
        current.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
