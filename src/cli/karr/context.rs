//! What every command in a repository shares: finding the board, and the steps around a read or a write.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::flags::Flags;
use crate::base::text::one_line;
use crate::board::{
    Actor, BadValue, Board, Caller, CardId, Network, ReadOnlyMode, Snapshot, Subject, Transacted, Transaction,
};
use crate::cli::asking::serving;
use crate::cli::console::{Usage, errln, outln};
use crate::cli::environment::{self, find_board, variable};

const NOT_PUBLISHED: &str = " (saved in this clone, not on the remote)";

pub struct Context {
    pub board: Board,
    pub flags: Flags,
    /// Set once a push has succeeded. It spares the search for unpublished changes, which is slow on a large board.
    has_published: Cell<bool>,
}

/// Who a command acts as: the name given with `--claim`, or else `KARR_CLAIM`.
pub fn caller(claim: &Option<String>) -> Caller {
    match claim {
        Some(name) => Caller::Claiming(name.clone()),
        None => variable("KARR_CLAIM").map_or(Caller::Nameless, Caller::Standing),
    }
}

/// [`caller`] without `KARR_CLAIM`, for a command that takes a card off the board.
pub fn named_caller(claim: &Option<String>) -> Caller {
    claim.clone().map_or(Caller::Nameless, Caller::Claiming)
}

/// The activity log takes a caller's name only if the command was given it.
pub fn actor(caller: &Caller) -> Actor {
    match caller {
        Caller::Claiming(name) => environment::actor(Some(name)),
        Caller::Standing(_) | Caller::Nameless => environment::actor(None),
    }
}

/// The name of the [`caller`], for a command that cannot do without one.
pub fn claimant(claim: &Option<String>) -> Result<String> {
    let advice =
        "a claim name is needed: pass --claim NAME, or set one with\nexport KARR_CLAIM=$(karr agent-name)";
    Ok(caller(claim).name().map(str::to_owned).ok_or_else(|| Usage(advice.to_owned()))?)
}

/// Whether the command was wrongly called, which exits with 2.
pub fn is_misuse(error: &anyhow::Error) -> bool {
    error.is::<Usage>() || error.is::<BadValue>()
}

impl Context {
    /// Runs a command, then says what the remote still lacks.
    pub fn run(dir: Option<&Path>, flags: Flags, work: &dyn Fn(&Context) -> Result<()>) -> Result<()> {
        let Some(board) = find_board(dir)? else {
            let place = dir.map_or("this".to_owned(), |dir| dir.display().to_string());
            bail!("{place} is not a git repository. Change to one, pass --dir PATH, or make one:\ngit init");
        };
        let context = Context { board, flags, has_published: Cell::new(false) };
        let outcome = work(&context);
        // Publishing is the supervisor's business, and not a run's.
        if serving::asker().is_none() && !outcome.as_ref().is_err_and(is_misuse) {
            context.note_sync_state();
        }
        outcome
    }

    /// What a reader does first.
    pub fn require_board(&self) -> Result<()> {
        if self.board.exists()? {
            return Ok(());
        }
        let may_fetch = !self.flags.local_only && variable("KARR_NO_AUTO_FETCH").is_none();
        match may_fetch.then(|| self.board.fetch_if_fresh_clone()) {
            Some(Ok(true)) => errln!("Fetched the board from the remote, since git clone does not bring it."),
            Some(Err(error)) => tracing::warn!("{error:#}"),
            Some(Ok(false)) | None => {}
        }
        if self.board.is_empty()? {
            return Err(self.no_board());
        }
        if !self.board.exists()? {
            errln!("Note: this board has no config, so the defaults are shown. `karr init` completes it.");
        }
        Ok(())
    }

    /// The whole board, for a reader.
    pub fn read(&self) -> Result<Snapshot> {
        self.require_board()?;
        self.snapshot()
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = self.board.snapshot()?;
        snapshot.unreadable.iter().for_each(|complaint| tracing::warn!("{complaint}"));
        Ok(snapshot)
    }

    /// A pull of its own, for a command that looks at the board before it knows whether it will write.
    pub fn pull(&self) -> Result<()> {
        if !self.flags.local_only && serving::asker().is_none() {
            self.board.pull_patiently()?;
        }
        if self.board.is_empty()? { Err(self.no_board()) } else { Ok(()) }
    }

    /// Pulls, runs `work` on an existing board, and pushes.
    pub fn write<T>(&self, work: impl FnMut() -> Result<T>) -> Result<Transacted<T>> {
        self.write_to_board(Subject::Named, work)
    }

    /// [`Context::write`] for work that can simply start over when another clone was faster.
    pub fn write_or_restart<T>(&self, work: impl FnMut() -> Result<T>) -> Result<Transacted<T>> {
        self.write_to_board(Subject::Chosen, work)
    }

    /// [`Context::write`] for work that needs no board to be there.
    pub fn write_refs<T>(&self, work: impl FnMut() -> Result<T>) -> Result<Transacted<T>> {
        self.transact(Subject::Named, work)
    }

    /// A remote that is away costs a run nothing: the write is made here, and published later.
    fn transact<T>(&self, subject: Subject, work: impl FnMut() -> Result<T>) -> Result<Transacted<T>> {
        let asker = serving::asker();
        let network = match &asker {
            _ if self.flags.local_only => Network::Unused,
            Some(asker) => asker.network(self.board.repo(), subject),
            None => Network::Required,
        };
        let Some(asker) = asker else {
            let written = self.board.transact(Transaction { network, subject }, work);
            return written.inspect(|written| {
                self.has_published.set(network == Network::Required && written.push_failure.is_none());
                self.board.repo().pack_if_due();
            });
        };
        self.board.owe_push();
        let written = self.board.transact(Transaction { network, subject }, work)?;
        if network == Network::Unused && asker.is_own(self.board.repo()) {
            asker.publish();
        }
        Ok(Transacted { push_failure: None, ..written })
    }

    /// The cards that this run's `pick` and `list` pass over.
    pub fn passed_over(&self) -> BTreeSet<CardId> {
        serving::asker().map(|asker| asker.passed_over(self.board.repo())).unwrap_or_default()
    }

    fn write_to_board<T>(
        &self,
        subject: Subject,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<Transacted<T>> {
        self.transact(subject, || {
            if self.board.exists()? {
                work()
            } else if self.board.is_empty()? {
                Err(self.no_board())
            } else {
                bail!("this board has no config, so nothing is written to it. Complete it with:\nkarr init")
            }
        })
    }

    pub fn no_board(&self) -> anyhow::Error {
        let repo = self.board.repo();
        let fetch = if repo.has_remote() { " If the remote has one, `karr sync` fetches it." } else { "" };
        anyhow!("No karr board in {}.{fetch} To create one, run:\nkarr init", repo.root().display())
    }

    /// Prints the result as JSON or as text.
    pub fn print(&self, json: Value, text: &str) {
        if self.flags.json { outln!("{json}") } else { outln!("{text}") }
    }

    /// Prints the result of a write that is not about a card, then fails if the push did.
    pub fn conclude<T>(&self, written: Transacted<T>, json: Value, text: &str) -> Result<()> {
        self.print(json, &format!("{text}{}", whereabouts(&written)));
        published(written)
    }

    fn note_sync_state(&self) {
        if self.has_published.get() {
            return;
        }
        // This is a courtesy after the real work, and its failure must not hide that work's outcome.
        let (cards, others) = self.board.unpublished().unwrap_or_default();
        let ids: Vec<String> = cards.iter().take(10).map(|id| format!("#{id}")).collect();
        let what = match cards.len() {
            0 if others == 0 => None,
            0 => Some(format!("{others} board ref(s)")),
            1..=10 => Some(ids.join(", ")),
            count => Some(format!("{} and {} more", ids.join(", "), count - ids.len())),
        };
        if let Some(what) = what {
            let failure =
                self.board.last_push_failure().map(|failure| format!(" Last push: {}.", one_line(&failure)));
            errln!(
                "Note: unpublished changes to {what}; `karr sync` publishes them.{}",
                failure.unwrap_or_default()
            );
        }
        if self.board.read_only_mode() == Some(ReadOnlyMode::Denied) {
            errln!("Note: {}", one_line(&self.board.read_only().unwrap_or_default()));
        }
    }
}

/// What a result says about a write that the remote does not have.
pub fn whereabouts<T>(written: &Transacted<T>) -> &'static str {
    if written.push_failure.is_some() { NOT_PUBLISHED } else { "" }
}

/// The exit of a writer whose result has been printed.
pub fn published<T>(written: Transacted<T>) -> Result<()> {
    written.push_failure.map_or(Ok(()), |failure| {
        bail!("{failure:#}\nNothing is lost. To publish the change, run:\nkarr sync")
    })
}
