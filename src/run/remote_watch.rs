//! A pass's eye on the board's remote. While its commands run, a thread publishes what they wrote, takes in what
//! others wrote, and renews the card's lease. So no command ever has to wait long for the network.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::info;

use super::lease::Lease;
use super::{Checkout, Hold, Reason, Veto, enter_board};
use crate::base::clock;
use crate::config::{Candidate, Config};

/// A veto on the remote takes effect within this time, and that of one sync.
const BETWEEN_LOOKS: Duration = Duration::from_secs(20);
/// How long a run waits for its write to be published, before it is told that it was written.
const COURTESY: Duration = Duration::from_secs(2);

pub struct RemoteWatch {
    pub(super) remote: Arc<Remote>,
    thread: Option<JoinHandle<()>>,
}

/// What the pass, its thread and the requests of its commands all see.
#[derive(Default)]
pub struct Remote {
    /// Locked during a look, so that two never renew it at once.
    lease: Mutex<Option<Lease>>,
    news: Mutex<News>,
    changed: Condvar,
}

#[derive(Default)]
struct News {
    is_watched: bool,
    lease_length: Option<Duration>,
    veto: Option<Veto>,
    /// The last look failed, or the present one is taking too long.
    is_away: bool,
    /// How many writes there have been, and how many of them came before the last look.
    written: u64,
    published: u64,
}

impl RemoteWatch {
    pub(super) fn start(config: &Config, checkout: &Checkout) -> RemoteWatch {
        let remote = Arc::new(Remote::default());
        if !checkout.has_remote() {
            return RemoteWatch { remote, thread: None };
        }
        remote.news().is_watched = true;
        let (config, shared) = (config.clone(), remote.clone());
        let candidate = Candidate { path: checkout.path.clone(), reach: checkout.reach };
        let thread = thread::spawn(move || {
            let _board = enter_board(&candidate.path);
            while let Some(written) = shared.wait_for_turn() {
                let looked = Checkout::open(&config, &candidate)
                    .map_err(Hold::broken)
                    .and_then(|ours| shared.look(&ours));
                if let Err(hold) = looked {
                    info!("{hold}");
                }
                shared.news().published = written;
                shared.changed.notify_all();
            }
        });
        RemoteWatch { remote, thread: Some(thread) }
    }

    /// From now on this lease is looked after, and no other.
    pub fn hold(&self, lease: Option<Lease>) {
        let mut held = lock(&self.remote.lease);
        let mut news = self.remote.news();
        (news.veto, news.lease_length) = (None, lease.as_ref().map(|lease| lease.length));
        *held = lease;
        self.remote.changed.notify_all();
    }

    pub fn lease(&self) -> Option<Lease> {
        lock(&self.remote.lease).clone()
    }

    /// Syncs the board and confirms the lease, now.
    pub fn look(&self, checkout: &Checkout) -> Result<(), Hold> {
        self.remote.look(checkout)
    }

    /// Set once the lease is known to be lost.
    pub fn veto(&self) -> Option<Veto> {
        self.remote.veto()
    }
}

impl Drop for RemoteWatch {
    fn drop(&mut self) {
        self.remote.news().is_watched = false;
        self.remote.changed.notify_all();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Remote {
    pub fn veto(&self) -> Option<Veto> {
        self.news().veto.clone()
    }

    pub fn is_away(&self) -> bool {
        self.news().is_away
    }

    /// Has the thread publish what was just written, and gives it a moment for that.
    pub fn publish(&self) {
        let mut news = self.news();
        news.written += 1;
        self.changed.notify_all();
        let written = news.written;
        let is_pending = |news: &mut News| news.is_watched && !news.is_away && news.published < written;
        let (mut news, waited) = self
            .changed
            .wait_timeout_while(news, COURTESY, is_pending)
            .unwrap_or_else(PoisonError::into_inner);
        news.is_away |= waited.timed_out();
    }

    fn look(&self, checkout: &Checkout) -> Result<(), Hold> {
        let lease = lock(&self.lease);
        let looked = checkout.pull().and_then(|()| match (&*lease, checkout.repo()) {
            (Some(lease), Some(repo)) if repo.has_remote() => lease
                .keep(repo, clock::now())
                .map_err(|error| Reason::PullFailed(format!("{error:#}")).into()),
            _ => Ok(None),
        });
        let mut news = self.news();
        news.is_away = looked.is_err();
        news.veto = news.veto.take().or(looked?);
        Ok(())
    }

    /// Waits for a write, or for the time of the next look. Returns the count of writes, or `None` at the pass's end.
    fn wait_for_turn(&self) -> Option<u64> {
        let (since, mut news) = (Instant::now(), self.news());
        while news.is_watched {
            let pause = news.lease_length.map_or(BETWEEN_LOOKS, |length| BETWEEN_LOOKS.min(length / 4));
            let left = pause.saturating_sub(since.elapsed());
            if left.is_zero() || news.published < news.written {
                return Some(news.written);
            }
            news = self.changed.wait_timeout(news, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    fn news(&self) -> MutexGuard<'_, News> {
        lock(&self.news)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
