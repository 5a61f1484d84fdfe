//! Taking in what the remote has: the guards that come first, and what becomes of each ref it changed.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};

use super::activity::Entry;
use super::legacy::Encoding;
use super::merge::{Merged, merge_cards, merge_configs, merge_lines};
use super::names::{BOARD, BOARD_ID, CONFIG, ENCODING, Kind, NEXT_ID, within_board};
use super::repair::mend_segment;
use super::write::highest_id;
use super::{Action, Board, Card, CardId, parse_time};
use crate::base::files;
use crate::git::sync::{Fetched, Outcome, Session, Step, Versions, View};
use crate::git::{Oid, Refs};

/// The guards that a person has lifted.
#[derive(Clone, Copy, Default)]
pub struct PullOptions {
    pub prune: bool,
    pub accept_foreign: bool,
}

/// How often a command that a person waits for tries the network, and the pause between tries.
pub(super) const ATTEMPTS: u32 = 3;
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(1);

impl Board {
    /// Fetches once and merges. Without a remote it does nothing.
    pub fn pull(&self) -> Result<()> {
        self.pull_trying(1)
    }

    /// [`Board::pull`] for a command that a person waits for, which tries the network three times.
    pub fn pull_patiently(&self) -> Result<()> {
        self.pull_trying(ATTEMPTS)
    }

    fn pull_trying(&self, attempts: u32) -> Result<()> {
        let Some(session) = Session::open(&self.repo, BOARD)? else { return Ok(()) };
        self.pull_within(&session, attempts).map(drop)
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
        self.pull().map(|()| true)
    }

    /// Whether the board came without anyone asking for it, and so from whoever controls the remote.
    pub fn arrived_by_auto_fetch(&self) -> bool {
        self.auto_fetch_mark().exists()
    }

    pub fn remote_has_board(&self) -> Result<bool> {
        Ok(self.repo.has_remote() && self.repo.remote_has(&BOARD.local("*"))?)
    }

    fn auto_fetch_mark(&self) -> std::path::PathBuf {
        self.repo.private_dir().join("auto-fetched")
    }

    /// Returns what the remote holds.
    pub(super) fn pull_within(&self, session: &Session, attempts: u32) -> Result<Refs> {
        let fetched = fetch(session, attempts)?;
        if fetched.brings_nothing() && self.exists()? {
            return Ok(fetched.remote);
        }
        self.absorb(session, fetched, PullOptions::default())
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
        if self.renumber_collisions(&view)? {
            view.local = self.repo.list_below(BOARD.prefix)?;
        }
        self.reconcile(session, &view, options, |_| true)?;
        if self.repo.target(NEXT_ID)?.is_some() {
            self.raise_counter(highest_id(&view.local).max(highest_id(view.remote())).saturating_add(1))?;
        }
        Ok(view.into_remote())
    }

    pub(super) fn reconcile(
        &self,
        session: &Session,
        view: &View,
        options: PullOptions,
        wanted: fn(&str) -> bool,
    ) -> Result<()> {
        let resolver =
            Resolver { board: self, view, options, encoding: self.encoding()?, deletions: OnceCell::new() };
        session.reconcile(view, wanted, |versions, step| resolver.resolve(versions, step))
    }

    pub(super) fn guard_identity(&self, view: &View) -> Result<()> {
        let id = view.versions(within_board(BOARD_ID));
        let read =
            |version: Option<Oid>| Some(self.repo.text(version?).ok()?.replace(char::is_whitespace, ""));
        // An id that was replaced here, by a restore, is an unpublished write like any other.
        if let (Some(ours), Some(theirs)) = (read(id.local), read(id.remote))
            && ours != theirs
            && id.step() != Step::Push
        {
            bail!(
                "the remote holds a different board (id {theirs}, here {ours}), so nothing was changed. \
                 Check the remote's URL. To merge the two boards anyway, run:\nkarr sync --accept-foreign-board"
            );
        }
        Ok(())
    }
}

pub(super) fn fetch(session: &Session, attempts: u32) -> Result<Fetched> {
    for _ in 1..attempts {
        match session.fetch() {
            Ok(fetched) => return Ok(fetched),
            Err(error) => tracing::info!("{error:#}; trying again"),
        }
        std::thread::sleep(RETRY_PAUSE);
    }
    session.fetch()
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
    let loss = if is_everything || deleted.contains(&within_board(CONFIG)) {
        "the board".to_owned()
    } else if cards >= 10 && deleted_cards * 2 > cards {
        format!("{deleted_cards} of its {cards} cards")
    } else {
        return Ok(());
    };
    bail!(
        "the remote no longer has {loss}, and a pull would delete the same here, so nothing was changed. \
         If that is an accident, publish this copy with `karr sync --push --force`. To accept the deletion, run:\n\
         karr sync --prune"
    )
}

struct Resolver<'a> {
    board: &'a Board,
    view: &'a View,
    options: PullOptions,
    encoding: Encoding,
    /// The cards that the remote's log says somebody deleted.
    deletions: OnceCell<BTreeSet<CardId>>,
}

impl Resolver<'_> {
    fn resolve(&self, versions: &Versions, step: Step) -> Result<Outcome> {
        let (board, kind) = (self.board, Kind::of(versions.name));
        let take = Outcome::Become(versions.remote);
        let Some(local) = versions.local else {
            if step == Step::Conflict {
                tracing::warn!(
                    "{} was deleted here but changed on the remote, so it is back",
                    describe(versions)
                );
            }
            return Ok(take);
        };
        let keep = Outcome::Become(Some(local));
        let Some(remote) = versions.remote else {
            let board_remains = self.view.remote().contains_key(within_board(CONFIG));
            return match kind {
                Kind::BoardId if !self.view.remote().is_empty() => Ok(keep),
                Kind::NextId if board_remains => Ok(keep),
                Kind::Log if board_remains && step == Step::Conflict => Ok(keep),
                Kind::NextId => Ok(take),
                _ if step == Step::Conflict => {
                    self.give_way(versions, "was changed here but deleted on the remote")
                }
                Kind::Card(id) if !self.options.prune && !self.deletions().contains(&id) => self.give_way(
                    versions,
                    "is gone from the remote, and its log does not say that it was deleted",
                ),
                _ => Ok(take),
            };
        };
        let texts = (board.repo.text(local), board.repo.text(remote));
        match (kind, texts) {
            (_, (Ok(ours), Ok(theirs))) if ours == theirs => Ok(take),
            (Kind::NextId, _) => {
                Ok(if board.number_at(Some(remote)) >= board.number_at(Some(local)) { take } else { keep })
            }
            (Kind::Log, (Ok(ours), Ok(theirs))) => {
                match merge_lines(&self.as_the_remote_encodes(ours), &theirs) {
                    Some(merged) => self.adopt(versions, Ok(Merged { value: merged, lost: Vec::new() })),
                    None => Ok(take),
                }
            }
            (Kind::Card(id), _) => self.resolve_card(versions, step, id, [local, remote]),
            (Kind::Config, _) => self.resolve_config(versions, step, [local, remote]),
            _ if step == Step::Conflict => self.give_way(versions, "was changed here and on the remote"),
            _ => Ok(take),
        }
    }

    fn resolve_card(
        &self,
        versions: &Versions,
        step: Step,
        id: CardId,
        [local, remote]: [Oid; 2],
    ) -> Result<Outcome> {
        let read = |version| self.board.card_at(id, version, self.encoding);
        let (ours, theirs) = match (read(local), read(remote)) {
            (Ok(Some(ours)), Ok(Some(theirs))) => (ours, theirs),
            (Ok(Some(_)), Err(error)) => return self.refuse_malformed(versions, step, &error),
            (Ok(Some(_)), Ok(None)) => return self.give_way(versions, "is empty on the remote"),
            _ if step == Step::Pull => return Ok(Outcome::Become(Some(remote))),
            _ => return self.give_way(versions, "was changed here and on the remote"),
        };
        if !are_created_together(&ours, &theirs) {
            return self.give_way(versions, "is another card on the remote");
        }
        if step == Step::Pull {
            let age = |card: &Card, version| {
                Ok::<_, anyhow::Error>((parse_time(&card.updated), self.board.repo.written_at(version)?))
            };
            return if age(&theirs, remote)? < age(&ours, local)? && theirs != ours {
                self.give_way(versions, "is older on the remote than here, so a peer may have reverted it")
            } else {
                Ok(Outcome::Become(Some(remote)))
            };
        }
        let Some(base) = versions.base.and_then(|base| read(base).ok()?) else {
            return self.give_way(versions, "differs here and on the remote");
        };
        let Merged { value, lost } = merge_cards(&base, &ours, &theirs);
        if value == theirs && lost.is_empty() {
            return Ok(Outcome::Become(Some(remote)));
        }
        self.adopt(versions, value.to_text().map(|value| Merged { value, lost }))
    }

    fn resolve_config(&self, versions: &Versions, step: Step, [local, remote]: [Oid; 2]) -> Result<Outcome> {
        let read = |version| self.board.config_at(version, self.encoding);
        let repo = &self.board.repo;
        match (read(versions.base), read(Some(local)), read(Some(remote))) {
            (_, Ok(_), Err(error)) => self.refuse_malformed(versions, step, &error),
            (_, Ok(_), _) if step == Step::Pull && repo.written_at(remote)? < repo.written_at(local)? => {
                self.give_way(versions, "is older on the remote than here, so a peer may have reverted it")
            }
            _ if step == Step::Pull => Ok(Outcome::Become(Some(remote))),
            (Ok(base), Ok(ours), Ok(theirs)) => {
                let merged = merge_configs([&base, &ours, &theirs]);
                self.adopt(
                    versions,
                    merged.and_then(|Merged { value, lost }| Ok(Merged { value: value.to_text()?, lost })),
                )
            }
            _ => self.give_way(versions, "was changed here and on the remote"),
        }
    }

    /// Stores a merge. The local version is parked if it lost a field, or if the two do not fit together.
    fn adopt(&self, versions: &Versions, merged: Result<Merged<String>>) -> Result<Outcome> {
        let repo = &self.board.repo;
        let stored = merged.and_then(|Merged { value, lost }| {
            let is_theirs =
                |remote: &Oid| repo.text(*remote).is_ok_and(|text| text == value.trim_end_matches('\n'));
            Ok((versions.remote.filter(is_theirs).map_or_else(|| repo.store(&value), Ok)?, lost))
        });
        let (version, lost) = match stored {
            Ok(stored) => stored,
            Err(error) => return self.give_way(versions, &format!("cannot be merged ({error:#})")),
        };
        if !lost.is_empty() {
            self.give_way(
                versions,
                &format!("was changed here and on the remote, and the remote's {} won", lost.join(", ")),
            )?;
        }
        Ok(Outcome::Become(Some(version)))
    }

    /// Parks the local version so that the remote's can take its place.
    fn give_way(&self, versions: &Versions, why: &str) -> Result<Outcome> {
        if let Some(local) = versions.local {
            self.board.park(versions.name, local)?;
            tracing::warn!(
                "{} {why}. This clone's version is parked; see `karr conflicts`",
                describe(versions)
            );
        }
        Ok(Outcome::Become(versions.remote))
    }

    /// A version that cannot be read never replaces one that can. The next local write replaces it instead.
    fn refuse_malformed(&self, versions: &Versions, step: Step, error: &anyhow::Error) -> Result<Outcome> {
        let Some(remote) = versions.remote.filter(|_| step == Step::Conflict) else {
            tracing::warn!(
                "on the remote, {error:#}. This clone keeps its version, and publishes it with its next change"
            );
            return Ok(Outcome::Postpone);
        };
        self.board.park(versions.name, remote)?;
        tracing::warn!("on the remote, {error:#}. That version is parked and replaced; see `karr conflicts`");
        Ok(Outcome::Become(versions.local))
    }

    /// After a repair on the remote, the old spelling of a line must not pass for another line.
    fn as_the_remote_encodes(&self, segment: String) -> String {
        let is_repaired = self.view.remote().contains_key(within_board(ENCODING));
        if is_repaired && self.encoding == Encoding::MaybeDouble {
            mend_segment(&segment, self.encoding)
        } else {
            segment
        }
    }

    fn deletions(&self) -> &BTreeSet<CardId> {
        self.deletions.get_or_init(|| {
            let segments = self.view.remote().iter().filter(|(name, _)| Kind::of(name) == Kind::Log);
            let deleted_in = |text: String| -> Vec<CardId> {
                let entries = text.lines().filter_map(|line| Entry::parse(line, self.encoding));
                entries
                    .filter(|entry| entry.action == Action::Delete.name())
                    .map(|entry| entry.task_id)
                    .collect()
            };
            segments
                .filter_map(|(_, version)| self.board.repo.text(*version).ok())
                .flat_map(deleted_in)
                .collect()
        })
    }
}

/// A card's `created` never changes, so two that differ in it are not versions of each other.
pub(super) fn are_created_together(a: &Card, b: &Card) -> bool {
    parse_time(&a.created).zip(parse_time(&b.created)).is_none_or(|(a, b)| a == b)
}

fn describe(versions: &Versions) -> String {
    Kind::of(versions.name).card().map_or_else(|| BOARD.local(versions.name), |id| format!("card {id}"))
}
