//! Keeps a pass in touch with the board's remote. While its commands run, a thread publishes what they wrote, takes
//! in what others wrote, and renews the card's lease. So no command has to wait long for the network.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::info;

use super::lease::Lease;
use super::publishing::Riders;
use super::{Checkout, Hold, Reason, Veto, enter_board};
use crate::base::clock;
use crate::config::{Candidate, Config};
use crate::workspace::Parcel;

/// A veto on the remote takes effect within this time, and that of one sync.
const BETWEEN_LOOKS: Duration = Duration::from_secs(20);
/// How long a run waits for its write to be published, before it is told that it was written.
const COURTESY: Duration = Duration::from_secs(2);
/// How long a write that needs the remote's word waits for it, before it is made in this clone.
const PATIENCE: Duration = Duration::from_secs(10);
/// For this long after an answer, the remote is taken to be there.
const FRESH: Duration = Duration::from_secs(2);

pub struct RemoteWatch {
    pub(super) remote: Arc<Remote>,
    thread: Option<JoinHandle<()>>,
}

/// What the pass, its thread and the requests of its commands all see.
#[derive(Default)]
pub struct Remote {
    /// Locked during a look, so that two never renew it at once.
    lease: Mutex<Option<Lease>>,
    /// Work that is to go with the next push. Locked during that.
    parcel: Mutex<Option<Parcel>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_watched: bool,
    lease_length: Option<Duration>,
    veto: Option<Veto>,
    contact: Contact,
    /// When the last look ended.
    looked: Option<Instant>,
    task: Task,
    /// How often a task was asked for, and how many of those times came before the last one.
    asked: u64,
    served: u64,
}

/// What the thread is to do next.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
enum Task {
    #[default]
    Publish,
    LookAndPublish,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Contact {
    #[default]
    Unknown,
    Answered(Instant),
    /// The present task is taking longer than [`COURTESY`].
    Slow,
    /// The last task failed, or the present one is taking longer than [`PATIENCE`].
    Away,
}

impl RemoteWatch {
    pub(super) fn start(config: &Config, checkout: &Checkout) -> RemoteWatch {
        let remote = Arc::new(Remote::default());
        if !checkout.has_remote() {
            return RemoteWatch { remote, thread: None };
        }
        remote.state().is_watched = true;
        let (config, shared) = (config.clone(), remote.clone());
        let candidate = Candidate { path: checkout.path.clone(), reach: checkout.reach };
        let thread = thread::spawn(move || {
            let _board = enter_board(&candidate.path);
            while let Some((asked, task)) = shared.wait_for_turn() {
                let done = Checkout::open(&config, &candidate)
                    .map_err(Hold::broken)
                    .and_then(|ours| shared.run(task, &ours));
                if let Err(hold) = done {
                    info!("{hold}");
                }
                shared.state().served = asked;
                shared.changed.notify_all();
            }
        });
        RemoteWatch { remote, thread: Some(thread) }
    }

    /// From now on this lease is looked after, and no other.
    pub fn hold(&self, lease: Option<Lease>) {
        let mut held = lock(&self.remote.lease);
        let mut state = self.remote.state();
        (state.veto, state.lease_length) = (None, lease.as_ref().map(|lease| lease.length));
        *held = lease;
        self.remote.changed.notify_all();
    }

    pub fn lease(&self) -> Option<Lease> {
        lock(&self.remote.lease).clone()
    }

    /// Pulls the board and confirms the lease, now.
    pub fn look(&self, checkout: &Checkout) -> Result<(), Hold> {
        self.remote.look(checkout)
    }

    /// Has this work go with the next push of the cards, which comes with the thread's next look at the latest.
    pub fn carry(&self, parcel: Option<Parcel>) {
        *lock(&self.remote.parcel) = parcel;
    }

    /// Tries to publish the cards and any work that is still carried, and to free the lease of this `run` if its
    /// delivery is over, all in one push. What is left takes its usual way.
    pub fn hand_in(&self, checkout: &Checkout, run: &str) {
        let mut lease = lock(&self.remote.lease);
        let (Some(work), Some(board)) = (lock(&self.remote.parcel).take(), checkout.shared_board()) else {
            return;
        };
        if let Err(error) = checkout.push_along(board, Riders { work: Some(work), ending: Some(run) }) {
            info!("{error:#}");
        }
        lease.take_if(|lease| !lease.was_taken(board.repo()));
    }

    /// Set once the lease is known to be lost.
    pub fn veto(&self) -> Option<Veto> {
        self.remote.veto()
    }
}

impl Drop for RemoteWatch {
    fn drop(&mut self) {
        self.remote.state().is_watched = false;
        self.remote.changed.notify_all();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Remote {
    pub fn veto(&self) -> Option<Veto> {
        self.state().veto.clone()
    }

    /// Whether a request can talk to it without hanging. It is the thread that finds out.
    pub fn answers(&self) -> bool {
        let contact = self.state().contact;
        match contact {
            Contact::Answered(at) if at.elapsed() < FRESH => {}
            Contact::Away => return false,
            _ => self.wait_for(Task::LookAndPublish, PATIENCE, Contact::Away),
        }
        self.state().contact != Contact::Away
    }

    /// Has the thread publish what was just written, and gives it a moment for that.
    pub fn publish(&self) {
        let contact = self.state().contact;
        match contact {
            Contact::Slow => self.wait_for(Task::Publish, Duration::ZERO, contact),
            Contact::Away => self.wait_for(Task::LookAndPublish, Duration::ZERO, contact),
            _ => self.wait_for(Task::Publish, COURTESY, Contact::Slow),
        }
    }

    /// Gives the thread a task. If that takes longer than `limit`, the remote counts as `otherwise`.
    fn wait_for(&self, task: Task, limit: Duration, otherwise: Contact) {
        let mut state = self.state();
        (state.asked, state.task) = (state.asked + 1, state.task.max(task));
        self.changed.notify_all();
        let asked = state.asked;
        let is_pending = |state: &mut State| state.is_watched && state.served < asked;
        let (mut state, waited) =
            self.changed.wait_timeout_while(state, limit, is_pending).unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            state.contact = otherwise;
        }
    }

    fn run(&self, task: Task, checkout: &Checkout) -> Result<(), Hold> {
        if task == Task::LookAndPublish {
            self.look(checkout)?;
        }
        let mut parcel = lock(&self.parcel);
        if self.veto().is_some() {
            // The lease is lost, so the card's work is now another machine's to share.
            *parcel = None;
        }
        let published = checkout.publish_with(parcel.take());
        let mut state = self.state();
        state.contact = match (task, &published, state.contact) {
            (Task::Publish, Err(_), _) => Contact::Away,
            (Task::Publish, Ok(()), Contact::Slow) => Contact::Unknown,
            (_, _, contact) => contact,
        };
        published.map_err(|error| Reason::PullFailed(format!("{error:#}")).into())
    }

    fn look(&self, checkout: &Checkout) -> Result<(), Hold> {
        let lease = lock(&self.lease);
        let looked = checkout.pull_only().and_then(|pulled| match (&*lease, checkout.repo(), pulled) {
            (Some(lease), Some(repo), Some(pulled)) => lease
                .keep(repo, Some(&pulled.look), clock::now())
                .map_err(|error| Reason::PullFailed(format!("{error:#}")).into()),
            _ => Ok(None),
        });
        let mut state = self.state();
        state.contact = if looked.is_ok() { Contact::Answered(Instant::now()) } else { Contact::Away };
        state.looked = Some(Instant::now());
        state.veto = state.veto.take().or(looked?);
        Ok(())
    }

    /// Waits until a task is asked for or a look is due. Returns how often one was asked for, and what is to be
    /// done, or `None` at the pass's end.
    fn wait_for_turn(&self) -> Option<(u64, Task)> {
        let mut state = self.state();
        while state.is_watched {
            let pause = state.lease_length.map_or(BETWEEN_LOOKS, |length| BETWEEN_LOOKS.min(length / 4));
            let left = pause.saturating_sub(state.looked.get_or_insert_with(Instant::now).elapsed());
            if left.is_zero() {
                // Clearing `looked` restarts the pause, so a look that fails before it begins is not repeated at once.
                (state.task, state.looked) = (Task::LookAndPublish, None);
            } else if state.served == state.asked {
                state = self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            return Some((state.asked, std::mem::take(&mut state.task)));
        }
        None
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
