//! What a pull makes of each ref that the remote has changed: it is taken, merged, or parked first.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use anyhow::Result;

use super::activity::Entry;
use super::legacy::Encoding;
use super::merge::{Merged, merge_cards, merge_configs, merge_lines};
use super::names::{BOARD, CONFIG, ENCODING, Kind, describe};
use super::repair::mend_segment;
use super::{Board, Card, CardId, parse_time};
use crate::git::Oid;
use crate::git::sync::{Outcome, Step, Versions, View};

pub(super) struct Resolver<'a> {
    board: &'a Board,
    view: &'a View,
    /// Whether a card that has left the remote without a word in its log is deleted here too.
    prune: bool,
    encoding: Encoding,
    /// The cards that the remote's log says somebody deleted.
    deletions: OnceCell<BTreeSet<CardId>>,
}

impl<'a> Resolver<'a> {
    pub fn new(board: &'a Board, view: &'a View, prune: bool) -> Result<Resolver<'a>> {
        Ok(Resolver { board, view, prune, encoding: board.encoding()?, deletions: OnceCell::new() })
    }

    pub fn resolve(&self, versions: &Versions, step: Step) -> Result<Outcome> {
        let (board, kind) = (self.board, Kind::of(versions.name));
        let take = Outcome::Become(versions.remote);
        let Some(local) = versions.local else {
            if step == Step::Conflict {
                tracing::warn!(
                    "{} was deleted here but changed on the remote, so it is back",
                    describe(versions.name)
                );
            }
            return Ok(take);
        };
        let keep = Outcome::Become(Some(local));
        let Some(remote) = versions.remote else {
            let board_remains = self.view.remote().contains_key(BOARD.within(CONFIG));
            return match kind {
                Kind::BoardId if !self.view.remote().is_empty() => Ok(keep),
                Kind::NextId if board_remains => Ok(keep),
                Kind::Log if board_remains && step == Step::Conflict => Ok(keep),
                Kind::NextId => Ok(take),
                _ if step == Step::Conflict => {
                    self.give_way(versions, "was changed here but deleted on the remote")
                }
                Kind::Card(id) if self.deletions().contains(&id) => Ok(Outcome::Delete),
                Kind::Card(_) if !self.prune => self.give_way(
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
            return Ok(self.take(versions, local));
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
        match (read(versions.base), read(Some(local)), read(Some(remote))) {
            (_, Ok(_), Err(error)) => self.refuse_malformed(versions, step, &error),
            _ if step == Step::Pull => Ok(self.take(versions, local)),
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

    /// Takes the remote's version over an unchanged one. An earlier date proves nothing, but is worth a word.
    fn take(&self, versions: &Versions, local: Oid) -> Outcome {
        if versions.goes_back_in_time(&self.board.repo) {
            tracing::warn!(
                "{} is replaced by a version from the remote that is dated earlier. Either a clock is wrong, or a \
                 peer has reverted it with a force-push. `git show {local}:data` prints what it was",
                describe(versions.name)
            );
        }
        Outcome::Become(versions.remote)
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
                describe(versions.name)
            );
        }
        Ok(Outcome::Become(versions.remote))
    }

    /// A version that cannot be read never replaces one that can. The next local write replaces it instead.
    fn refuse_malformed(&self, versions: &Versions, step: Step, error: &anyhow::Error) -> Result<Outcome> {
        let (Some(remote), Step::Conflict) = (versions.remote, step) else {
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
        let is_repaired = self.view.remote().contains_key(BOARD.within(ENCODING));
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
                text.lines().filter_map(|line| Entry::parse(line, self.encoding)?.deleted_card()).collect()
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
