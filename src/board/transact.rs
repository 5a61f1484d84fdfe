//! Publishing: a writer's pull, write and push, and the sync that sends whatever is left.
//!
//! A command decides on the board as it pulled it. If another clone changes one of the same refs before
//! the push, that decision is void: the writes are taken back rather than merged, so that two clones
//! are never both told that they have claimed a card.

use anyhow::{Result, anyhow, bail};

use super::names::{BOARD, BOARD_ID, CONFIG, Kind, merges_freely};
use super::pull::fetch;
use super::store::Write;
use super::{Board, PullOptions, ReadOnlyMode};
use crate::git::sync::{Scope, Session};
use crate::git::{PushError, Refs, Tries, race};

/// How often to push, or to start a command over, while other clones come first.
const ROUNDS: u32 = 8;

/// What a write needs of the remote.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Network {
    /// Without a pull nothing is written.
    #[default]
    Required,
    /// One try, and without an answer the write is made in this clone.
    IfReachable,
    /// Neither pull nor push.
    Unused,
}

#[derive(Clone, Copy, Default)]
pub struct Transaction {
    pub network: Network,
    pub subject: Subject,
}

/// Which cards a write is to.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Subject {
    #[default]
    Named,
    /// It chooses its own card or id, so it is simply done again if another clone was faster.
    Chosen,
}

pub struct Transacted<T> {
    pub value: T,
    /// Why the writes are only in this clone, if the push failed.
    pub push_failure: Option<anyhow::Error>,
}

impl<T> Transacted<T> {
    /// For a caller to whom a write that has not reached the remote is a failure.
    pub fn published(self) -> Result<T> {
        self.push_failure.map_or(Ok(self.value), Err)
    }
}

#[derive(Clone, Copy)]
pub struct SyncOptions {
    /// `None` to push without pulling.
    pub pull: Option<PullOptions>,
    pub push: bool,
    /// Overwrite whatever the remote holds.
    pub force: bool,
    /// Try the network three times rather than once.
    pub patient: bool,
}

/// How a push of a command's writes ended.
enum Pushed {
    Published,
    Kept(anyhow::Error),
    TakenBack { error: anyhow::Error, may_restart: bool },
}

impl Board {
    /// Pulls, runs `work`, and pushes. If the writes were taken back, that is an error.
    pub fn transact<T>(
        &self,
        how: Transaction,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<Transacted<T>> {
        let tries = if how.network == Network::Required { Tries::Three } else { Tries::One };
        let open = || {
            let Some(session) = Session::open(&self.repo, BOARD)? else { return Ok(Default::default()) };
            let remote = self.pull_within(&session, tries)?.remote;
            anyhow::Ok((Some(session), remote))
        };
        let (session, mut remote) = match how.network {
            Network::Required => open()?,
            Network::IfReachable => open().unwrap_or_default(),
            Network::Unused => Default::default(),
        };
        if let Some(reason) = self.read_only() {
            bail!("nothing was written: {reason}");
        }
        let mut restarts = 1..ROUNDS;
        loop {
            self.writes.replace(Some(Vec::new()));
            let outcome = work();
            let writes = self.writes.take().unwrap_or_default();
            let pushed = match &session {
                Some(_) if outcome.is_err() && writes.is_empty() => Pushed::Published,
                Some(session) => {
                    self.push_writes(session, &writes, &mut remote, PullOptions::default(), tries)?
                }
                None if self.repo.has_remote() => Pushed::Published,
                None => self.repo.discard_tombstones(BOARD).map(|()| Pushed::Published)?,
            };
            let value = outcome?;
            match pushed {
                Pushed::Published => return Ok(Transacted { value, push_failure: None }),
                Pushed::Kept(error) => return Ok(Transacted { value, push_failure: Some(error) }),
                Pushed::TakenBack { may_restart: true, .. }
                    if how.subject == Subject::Chosen && restarts.next().is_some() => {}
                Pushed::TakenBack { error, .. } => return Err(error),
            }
        }
    }

    /// Pulls, merges and pushes, trying the network once.
    pub fn sync(&self) -> Result<()> {
        self.sync_with(SyncOptions {
            pull: Some(PullOptions::default()),
            push: true,
            force: false,
            patient: false,
        })
    }

    pub fn sync_with(&self, options: SyncOptions) -> Result<()> {
        let Some(session) = Session::open(&self.repo, BOARD)? else {
            return self.repo.discard_tombstones(BOARD);
        };
        let tries = if options.patient { Tries::Three } else { Tries::One };
        let pulled =
            options.pull.map(|pull| self.absorb(&session, fetch(&session, tries)?.0, pull)).transpose()?;
        match (self.read_only_mode(), options.pull.zip(pulled)) {
            _ if !options.push => Ok(()),
            (Some(ReadOnlyMode::On), Some(_)) => Ok(()),
            (Some(ReadOnlyMode::On), None) => {
                bail!("nothing was pushed: {}", self.read_only().unwrap_or_default())
            }
            (_, Some((pull, mut remote))) => {
                match self.push_writes(&session, &[], &mut remote, pull, tries)? {
                    Pushed::Published => Ok(()),
                    Pushed::Kept(error) | Pushed::TakenBack { error, .. } => Err(error),
                }
            }
            (_, None) if options.force => Ok(self.push(&session, Scope::Forced, tries)?),
            (_, None) => self.push_without_pull(&session, tries),
        }
    }

    /// Whether there is a remote, and something that it has not been told.
    pub fn has_unpublished(&self) -> Result<bool> {
        Ok(!self.repo.unpublished(BOARD)?.is_empty())
    }

    /// The ids of the cards with unpublished changes, and how many other refs have some.
    pub fn unpublished(&self) -> Result<(Vec<super::CardId>, usize)> {
        let updates = self.repo.unpublished(BOARD)?;
        let mut cards: Vec<_> = updates.iter().filter_map(|update| Kind::of(&update.name).card()).collect();
        cards.sort_unstable();
        let others = updates.len() - cards.len();
        Ok((cards, others))
    }

    /// Pushes, merging what other clones push meanwhile. `remote` is what the writes were decided on.
    fn push_writes(
        &self,
        session: &Session,
        writes: &[Write],
        remote: &mut Refs,
        pull: PullOptions,
        tries: Tries,
    ) -> Result<Pushed> {
        // After a split they are merged with what others have done, as if they had been made offline.
        let undoable = || if session.has_split_a_change() { &[] } else { writes };
        let push = || Ok(self.push(session, Scope::Changed, tries).map(|()| Pushed::Published));
        let mut catch_up = || {
            let fetched = match fetch(session, tries) {
                Ok((fetched, _)) => fetched,
                Err(error) => {
                    // There is no telling which lease was lost, so none of the writes can be relied on.
                    self.take_back_all_but_the_counter(undoable())?;
                    let error = error.context("another clone pushed first, so nothing was changed");
                    return Ok(Some(Pushed::TakenBack { error, may_restart: false }));
                }
            };
            let overtaken = undoable().iter().find(|write| is_overtaken(write, remote, &fetched.remote));
            if overtaken.is_some() {
                self.take_back_all_but_the_counter(undoable())?;
            }
            match (self.absorb(session, fetched, pull), overtaken) {
                (Err(error), Some(_)) => return Ok(Some(Pushed::TakenBack { error, may_restart: false })),
                (Err(error), None) => return Ok(Some(Pushed::Kept(error))),
                (Ok(absorbed), _) => *remote = absorbed,
            }
            // A push that got no answer may have arrived, and starting over would then do the work twice.
            let may_have_arrived = session.has_missed_an_answer();
            Ok(overtaken.map(|write| Pushed::TakenBack {
                error: overtaken_error(&write.update.name, may_have_arrived),
                may_restart: !may_have_arrived,
            }))
        };
        match race(ROUNDS, push, &mut catch_up)? {
            Ok(pushed) => Ok(pushed),
            Err(denial @ PushError::Denied(_)) => {
                self.take_back(undoable().iter())?;
                Ok(Pushed::TakenBack { error: denial.into(), may_restart: false })
            }
            // The writes may stay only if the last winner has not overtaken them either.
            Err(failure) if failure.lost_race() => {
                Ok(catch_up()?.unwrap_or_else(|| Pushed::Kept(failure.into())))
            }
            Err(failure) => Ok(Pushed::Kept(failure.into())),
        }
    }

    /// Only the refs that merge without a decision are taken from the remote, and only if they are in the way.
    fn push_without_pull(&self, session: &Session, tries: Tries) -> Result<()> {
        let catch_up = || {
            let view = session.view(fetch(session, tries)?.0)?;
            self.guard_identity(&view)?;
            self.reconcile(session, &view, PullOptions::default(), merges_freely).map(|()| None)
        };
        match race(2, || Ok(self.push(session, Scope::Changed, tries)), catch_up)? {
            Err(failure) if failure.lost_race() => {
                bail!("{failure}. Merge the remote's changes first:\nkarr sync")
            }
            outcome => Ok(outcome?),
        }
    }

    /// One push, tried again while no answer comes.
    fn push(&self, session: &Session, scope: Scope, tries: Tries) -> Result<(), PushError> {
        // A change that was split has been tried in ever smaller parts already.
        let may_pass = |error: &PushError| error.is_unanswered() && !session.has_split_a_change();
        let outcome = tries.of(|| self.push_once(session, scope), may_pass);
        self.record_push(outcome.as_ref().err());
        outcome
    }

    fn push_once(&self, session: &Session, scope: Scope) -> Result<(), PushError> {
        // A board from before there were ids gets one. It is kept only if it is the first to reach the
        // remote; otherwise two clones would each take the other's board for a foreign one.
        let new_id = if self.is_empty()? { None } else { self.create_board_id()? };
        let is_first = session.last_synced(BOARD.within(CONFIG))?.is_none();
        match session.push(scope) {
            Ok(0) if self.read_only_mode() == Some(ReadOnlyMode::Denied) => session.remote().probe_push(),
            Ok(1..) if is_first && self.exists()? => {
                tracing::info!("The board is now published on {}.", session.remote());
                Ok(())
            }
            Ok(_) => Ok(()),
            Err(failure) => {
                // Of several pushes, the first has the id.
                if session.last_synced(BOARD.within(BOARD_ID))? != new_id {
                    self.repo.point(BOARD_ID, new_id, None)?;
                }
                Err(failure)
            }
        }
    }

    /// The id counter stays, since another writer of this clone may have taken a later id already.
    fn take_back_all_but_the_counter(&self, writes: &[Write]) -> Result<()> {
        self.take_back(writes.iter().filter(|write| Kind::of(&write.update.name) != Kind::NextId))
    }

    fn take_back<'a>(&self, writes: impl DoubleEndedIterator<Item = &'a Write>) -> Result<()> {
        for Write { update, logged } in writes.rev() {
            match logged {
                _ if self.repo.take_back(update)? => {}
                Some(line) => self.retract_entry(&update.name, line)?,
                None => tracing::info!("{} has been written to again, so that change stays", update.name),
            }
        }
        Ok(())
    }
}

/// Whether another clone has changed the written ref between the remote's state `before` and `now`.
fn is_overtaken(write: &Write, before: &Refs, now: &Refs) -> bool {
    let name = BOARD.within(&write.update.name);
    let now = now.get(name);
    !merges_freely(name) && now != before.get(name) && now != write.update.new.as_ref()
}

fn overtaken_error(name: &str, may_have_arrived: bool) -> anyhow::Error {
    let (what, look) = match Kind::of(name).card() {
        Some(id) => (format!("card {id}"), format!("karr show {id}")),
        None => (name.to_owned(), "karr config".to_owned()),
    };
    let fate = if may_have_arrived {
        "this change may or may not have arrived before"
    } else {
        "nothing was changed"
    };
    anyhow!(
        "another clone changed {what} at the same moment, and {fate}. Look at it, then run the command again:\n{look}"
    )
}
