//! Taking in what the remote has: the fetch, the guards that come first, and the order of the merge.

use anyhow::{Result, bail};

use super::Board;
use super::names::{BOARD, BOARD_ID, CONFIG, Kind, NEXT_ID, describe, merges_freely};
use super::resolve::Resolver;
use super::write::highest_id;
use crate::base::files;
use crate::git::sync::{Fetched, Session, Step, Versions, View};
use crate::git::{Look, Oid, Refs, Tries};

/// The guards that a person has lifted.
#[derive(Clone, Copy, Default)]
pub struct PullOptions {
    pub prune: bool,
    pub accept_foreign: bool,
}

pub struct Pulled {
    pub look: Look,
    /// False if it has left the board as it was.
    pub has_news: bool,
    /// The board's refs on the remote, by their names within the board.
    pub(super) remote: Refs,
}

impl Board {
    /// Fetches once and merges. Without a remote it does nothing.
    pub fn pull(&self) -> Result<Option<Pulled>> {
        self.pull_trying(Tries::One)
    }

    /// [`Board::pull`] for a command that a person waits for, which tries the network three times.
    pub fn pull_patiently(&self) -> Result<()> {
        self.pull_trying(Tries::Three).map(drop)
    }

    fn pull_trying(&self, tries: Tries) -> Result<Option<Pulled>> {
        Session::open(&self.repo, BOARD)?.map(|session| self.pull_within(&session, tries)).transpose()
    }

    /// `git clone` does not bring the board, so a reader that finds none asks the remote. True if it fetched one.
    pub fn fetch_if_fresh_clone(&self) -> Result<bool> {
        let is_fresh =
            self.is_empty()? && self.repo.has_remote() && self.repo.list(BOARD.tombstones)?.is_empty();
        if !is_fresh || !self.remote_has_board()? {
            return Ok(false);
        }
        // The mark comes first, so that no kill can leave the board here without it.
        files::make_dir(&self.repo.private_dir())?;
        files::replace(&self.auto_fetch_mark(), "")?;
        self.pull().map(|_| true)
    }

    /// Whether the board came without anyone asking for it, and so from whoever controls the remote.
    pub fn arrived_by_auto_fetch(&self) -> bool {
        self.auto_fetch_mark().exists()
    }

    pub fn remote_has_board(&self) -> Result<bool> {
        self.repo.remote()?.map_or(Ok(false), |remote| remote.has(&BOARD.local("*")))
    }

    fn auto_fetch_mark(&self) -> std::path::PathBuf {
        self.repo.private_dir().join("auto-fetched")
    }

    pub(super) fn pull_within(&self, session: &Session, tries: Tries) -> Result<Pulled> {
        let (fetched, look) = fetch(session, tries)?;
        if fetched.brings_nothing() && self.exists()? {
            return Ok(Pulled { look, has_news: false, remote: fetched.remote });
        }
        Ok(Pulled { look, has_news: true, remote: self.absorb(session, fetched, PullOptions::default())? })
    }

    /// Merges a fetch into the board, unless a guard refuses; then nothing changes.
    pub(super) fn absorb(&self, session: &Session, fetched: Fetched, options: PullOptions) -> Result<Refs> {
        let mut view = session.view(fetched)?;
        if !options.accept_foreign {
            self.guard_identity(&view)?;
        }
        if !options.prune {
            guard_against_wipe(&view)?;
        }
        self.put_back_reverts(session, &mut view)?;
        if self.renumber_collisions(&view)? {
            view.local = self.repo.list_below(BOARD.prefix)?;
        }
        self.reconcile(session, &view, options, |_| true)?;
        if self.repo.target(NEXT_ID)?.is_some() {
            self.raise_counter(highest_id(&view.local).max(highest_id(view.remote())).saturating_add(1))?;
        }
        Ok(view.into_remote())
    }

    fn put_back_reverts(&self, session: &Session, view: &mut View) -> Result<()> {
        // Whoever publishes a destroyed board again has been asked to decide, so that is no revert.
        if !self.exists()? {
            return self.repo.forget_replaced(BOARD);
        }
        let put_back = session.put_back_reverts(view, |name| !merges_freely(name))?;
        if !put_back.is_empty() {
            self.owe_push();
        }
        for name in put_back {
            let newer = if view.local.contains_key(&name) { "the newer one" } else { "its deletion" };
            tracing::warn!(
                "the remote has a version of {} that was already replaced, so {newer} is put back. \
                 A peer may have reverted it with a force-push",
                describe(&name)
            );
        }
        Ok(())
    }

    pub(super) fn reconcile(
        &self,
        session: &Session,
        view: &View,
        options: PullOptions,
        wanted: fn(&str) -> bool,
    ) -> Result<()> {
        let resolver = Resolver::new(self, view, options.prune)?;
        session.reconcile(view, wanted, |versions, step| resolver.resolve(versions, step))
    }

    pub(super) fn guard_identity(&self, view: &View) -> Result<()> {
        let id = view.versions(BOARD.within(BOARD_ID));
        let read =
            |version: Option<Oid>| Some(self.repo.text(version?).ok()?.replace(char::is_whitespace, ""));
        // An id that was replaced here, by a restore, is an unpublished write like any other.
        if let (Some(ours), Some(theirs)) = (read(id.local), read(id.remote))
            && ours != theirs
            && id.step() != Step::Push
        {
            bail!(
                "the remote holds a different board (id {theirs}, here {ours}), so nothing was changed. \
                 Check `karr remote`. To merge the two boards anyway, run:\nkarr sync --accept-foreign-board"
            );
        }
        Ok(())
    }
}

pub(super) fn fetch(session: &Session, tries: Tries) -> Result<(Fetched, Look)> {
    tries.of(|| session.fetch(), |_| true)
}

fn guard_against_wipe(view: &View) -> Result<()> {
    let is_card = |name: &str| Kind::of(name).card().is_some();
    let is_deleted = |versions: &Versions| {
        versions.local.is_some() && versions.base.is_some() && versions.remote.is_none()
    };
    let deleted: Vec<&str> = view.all().filter(is_deleted).map(|versions| versions.name).collect();
    let cards = view.local.keys().filter(|name| is_card(name)).count();
    let deleted_cards = deleted.iter().filter(|name| is_card(name)).count();
    let is_everything = !deleted.is_empty() && deleted.len() == view.local.len() && view.remote().is_empty();
    let loss = if is_everything || deleted.contains(&BOARD.within(CONFIG)) {
        "the board".to_owned()
    } else if cards >= 10 && deleted_cards * 2 > cards {
        format!("{deleted_cards} of its {cards} cards")
    } else {
        return Ok(());
    };
    bail!(
        "the remote no longer has {loss}, and a pull would delete the same here, so nothing was changed. \
         If the board lives elsewhere, see `karr remote`. If it is an accident, publish this copy with `karr sync --push --force`. To accept the deletion, run:\n\
         karr sync --prune"
    )
}
