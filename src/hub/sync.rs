//! The hub's side of the shared sync: what happens when two clones disagree, and the one way that a command
//! writes. The remote wins a conflict, except where that would lose a question or run a step again.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tracing::warn;

use super::mailbox;
use super::step::StepState;
use super::store::{self, HEADER, Hub, STEPS};
use crate::git::sync::{Namespace, Outcome, Scope, Session, Step as Change, Versions, View};
use crate::git::{self, Oid, PushError, RefUpdate, Repo, race};

pub(super) const FLEET: Namespace = Namespace::FLEET;

/// How often a write is tried while other writers come first. It is lost if they all do, so it gets many rounds.
const WRITE_ROUNDS: u32 = 40;
/// The same for a push of earlier changes, which a later push can make up for.
const PUSH_ROUNDS: u32 = 5;
/// How long a git call may take in a process that has been told to stop.
const HURRIED_PUSH: Duration = Duration::from_secs(3);

/// Fetches the hub's refs and reconciles them. Without a remote it does nothing. Returns the refs that a peer
/// had reverted, which the next push puts back.
pub fn pull(repo: &Repo) -> Result<Vec<String>> {
    Session::open(repo, FLEET)?.map_or(Ok(Vec::new()), |session| pull_within(repo, &session))
}

/// Publishes what this clone has changed. It pulls only if another clone changed the same refs.
pub fn push(repo: &Repo) -> Result<()> {
    let Some(session) = Session::open(repo, FLEET)? else { return repo.discard_tombstones(FLEET) };
    let catch_up = || pull_within(repo, &session).map(|_| None);
    race(PUSH_ROUNDS, || Ok(session.push(Scope::Changed)), catch_up)??;
    Ok(())
}

fn pull_within(repo: &Repo, session: &Session) -> Result<Vec<String>> {
    let mut view = session.view(session.fetch()?.0)?;
    let reverted = session.put_back_reverts(&mut view, |_| true)?;
    for name in &reverted {
        warn!("a peer has reverted the hub's {} to an earlier version; that is undone", FLEET.local(name));
    }
    mailbox::renumber_displaced(repo, &view)?;
    let chain = surviving_chain(repo, &view);
    session.reconcile(
        &view,
        |_| true,
        |versions, change| {
            let name = FLEET.local(versions.name);
            if name.starts_with(STEPS) && keeps_local_step(repo, versions, change, chain.as_deref()) {
                return Ok(Outcome::Become(versions.local));
            }
            if change == Change::Conflict && versions.local.is_some() && !mailbox::is_ask(&name) {
                warn!("{name} was changed here and on the remote; the remote's version was taken");
            }
            Ok(Outcome::Become(versions.remote))
        },
    )?;
    Ok(reverted)
}

/// The id of the chain whose header this clone will have after the pull.
fn surviving_chain(repo: &Repo, view: &View) -> Option<String> {
    let header = view.versions(FLEET.within(HEADER));
    let version = if header.step() == Change::Push { header.local } else { header.remote }?;
    store::text(&store::document(repo, version).ok()?, "id").map(str::to_owned)
}

/// How far one version of a step has come.
#[derive(Debug)]
struct Standing {
    chain: String,
    state: StepState,
}

fn keeps_local_step(repo: &Repo, versions: &Versions, change: Change, chain: Option<&str>) -> bool {
    let standing = |version: Option<Oid>| {
        let fields = store::document(repo, version?).ok()?;
        Some(Standing {
            chain: store::text(&fields, "chain")?.to_owned(),
            state: StepState::of(&fields).ok()?,
        })
    };
    let (Some(chain), Some(local), Some(remote)) =
        (chain, standing(versions.local), standing(versions.remote))
    else {
        return false;
    };
    outranks(&local, &remote, change, chain)
}

/// App::karr pushes every ref that it holds, so a finished step can come back as it was before it ran. And a
/// plan written offline meets the progress of the chain that it replaces.
fn outranks(local: &Standing, remote: &Standing, change: Change, current_chain: &str) -> bool {
    let rank = |state| match state {
        StepState::Pending | StepState::Running => 0,
        StepState::Failed | StepState::Stale => 1,
        StepState::Done => 2,
    };
    match (local.chain == current_chain, remote.chain == current_chain) {
        (true, true) => rank(local.state) > rank(remote.state),
        (true, false) => change == Change::Conflict,
        (false, _) => false,
    }
}

/// What a command wrote, and whether the remote has it. Without a remote there is nothing to publish.
pub struct Written<T> {
    pub value: T,
    pub published: bool,
}

impl Hub {
    pub(super) fn pull(&self) -> Result<()> {
        let reverted = pull(&self.repo).with_context(|| self.cannot("pull"))?;
        if !reverted.is_empty() {
            self.push_or_warn();
        }
        Ok(())
    }

    /// For a reader, to which older refs are better than none.
    pub fn pull_or_warn(&self) {
        if let Err(error) = self.pull() {
            warn!("{error:#}; going on with this clone's refs");
        }
    }

    pub(super) fn push_or_warn(&self) {
        if let Err(error) = push(&self.repo) {
            self.warn_unpublished(&error);
        }
    }

    /// For a process that has been told to stop, and must not wait for a remote that hangs.
    pub(super) fn push_in_a_hurry(&self) {
        let (pushing, ended) = mpsc::channel::<()>();
        thread::spawn(move || {
            while ended.recv_timeout(HURRIED_PUSH) == Err(RecvTimeoutError::Timeout) {
                git::interrupt();
            }
        });
        self.push_or_warn();
        drop(pushing);
    }

    /// Pulls, lets `decide` name the changes, makes them and pushes. If another writer got there first they
    /// are taken back and `decide` is asked again. If the remote cannot be reached they stay, with a warning.
    pub(super) fn write<T>(
        &self,
        mut decide: impl FnMut() -> Result<(Vec<RefUpdate>, T)>,
    ) -> Result<Written<T>> {
        let session = Session::open(&self.repo, FLEET)?;
        let round = || {
            let pulled =
                session.as_ref().map_or(Ok(()), |session| pull_within(&self.repo, session).map(drop));
            if let Err(error) = &pulled {
                warn!("{}: {error:#}; going on with this clone's refs", self.cannot("pull"));
            }
            let (updates, value) = decide()?;
            if !self.repo.apply_all(&updates)? {
                return Ok(Err(PushError::lost_in_this_clone()));
            }
            let pushed = match &session {
                Some(session) => session.push(Scope::Changed).map(drop),
                None => self.repo.discard_tombstones(FLEET).map_err(PushError::from),
            };
            let may_take_back = pulled.is_ok() && !session.as_ref().is_some_and(Session::has_split_a_change);
            match pushed {
                Ok(()) => {
                    self.repo.pack_if_due();
                    Ok(Ok(Written { value, published: true }))
                }
                Err(error) if error.lost_race() && may_take_back => {
                    self.repo.take_back_all(&updates)?;
                    Ok(Err(error))
                }
                Err(error) => {
                    self.warn_unpublished(&error.into());
                    Ok(Ok(Written { value, published: false }))
                }
            }
        };
        // Each round begins with a pull, so there is nothing to catch up with between two.
        race(WRITE_ROUNDS, round, || Ok(None))?.map_err(|_| {
            anyhow!("other writers came first {WRITE_ROUNDS} times, so nothing was written; try again")
        })
    }

    fn warn_unpublished(&self, error: &anyhow::Error) {
        let later = "the changes stay in this clone until the next push, such as `karr-foundation sync`";
        self.warn_once(format!("{}: {error:#}; {later}", self.cannot("push")));
    }

    pub(super) fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} the hub {}", self.root().display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_never_moves_backwards_within_its_chain() {
        use StepState::*;
        let at = |chain: &str, state| Standing { chain: chain.to_owned(), state };
        let keeps = |local, remote| outranks(&at("new", local), &at("new", remote), Change::Pull, "new");
        assert!(
            keeps(Done, Pending) && keeps(Done, Running) && keeps(Failed, Pending) && keeps(Done, Failed)
        );
        assert!(!keeps(Running, Pending) && !keeps(Running, Running) && !keeps(Failed, Done));
        assert!(!outranks(&at("old", Done), &at("new", Pending), Change::Conflict, "new"));
        assert!(outranks(&at("new", Pending), &at("old", Done), Change::Conflict, "new"));
    }
}
