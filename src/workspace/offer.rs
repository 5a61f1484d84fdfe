//! The work that a finished card offers for landing: its commit, the base that it was cut from, and the work of other
//! cards that lies beneath it. It is read from what this clone has, so any clone can tell.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::{Base, Note, Workspaces, branch};
use crate::board::{Card, CardId, Field, Snapshot};
use crate::git::{Commit, Merge, ORIGIN, Tree};

pub struct Offer {
    pub commit: Commit,
    pub tree: Tree,
    /// As this clone last fetched it.
    pub base: Base,
    /// The base and the other cards' work, as it has them. What differs from this is the card's own change.
    pub start: Tree,
    /// The work of other cards that it contains and the base lacks, by card.
    pub beneath: Vec<(CardId, Commit)>,
    /// Whether it contains commits that have been taken off the base since.
    pub has_dropped_base: bool,
    /// What it shares with the base, if a squash has hidden that from their history.
    common: Option<Tree>,
}

pub enum Whereabouts {
    Here(Commit),
    /// The card names this commit, which this clone lacks.
    Elsewhere(String),
    Nowhere,
}

/// A branch of the card that somebody has changed since the delivery.
#[derive(Clone, Debug, PartialEq)]
pub struct MovedBranch {
    pub name: String,
    pub tip: Commit,
}

impl Offer {
    pub fn is_empty(&self) -> bool {
        self.start == self.tree
    }
}

impl Workspaces<'_> {
    /// The commit that the card names, or else the tip of its branch.
    pub fn whereabouts(&self, card: &Card) -> Result<Whereabouts> {
        if let Some(named) = card.field(Field::Commit) {
            return Ok(self
                .named(card, Field::Commit)
                .map_or(Whereabouts::Elsewhere(named.to_owned()), Whereabouts::Here));
        }
        let identity = self.board.identity(card);
        for tip in [self.local_tip(card.id), self.origin_tip(card.id), self.shared_tip(card.id)]
            .into_iter()
            .flatten()
        {
            let is_its_own = match self.note(card.id)? {
                Some(note) if !note.card.matches(&identity) => false,
                Some(note) if note.tip == Some(tip) => true,
                _ => !self.is_older(tip, &identity)?,
            };
            if is_its_own {
                return Ok(Whereabouts::Here(tip));
            }
        }
        Ok(Whereabouts::Nowhere)
    }

    /// The commit in this field, if this clone has it. Anybody can write a card, so only a whole id counts.
    pub(super) fn named(&self, card: &Card, field: Field) -> Option<Commit> {
        let text = card.field(field)?;
        self.repo().commit(text).filter(|commit| commit.to_string() == text)
    }

    /// The branch that the card was cut from, if that is known here.
    pub fn base_branch_of(&self, card: &Card) -> Result<Option<String>> {
        Ok(Some(self.note_of(card)?.base_branch).filter(|name| !name.is_empty()))
    }

    /// `setting` is the board's `base`, for a card of which nothing else is known.
    pub fn base_of(&self, card: &Card, setting: Option<&str>) -> Result<Base> {
        match self.base_branch_of(card)? {
            Some(name) => self.known_base(Some(&name)).with_context(|| {
                format!("its base, {name}, is not in this clone; fetch that branch, or create it again")
            }),
            None => self.known_base(setting).context("the board has no base; correct `base` in .karr"),
        }
    }

    /// `commit` is the card's own, or a later tip of its branch.
    pub fn offer(&self, card: &Card, commit: Commit, base: Base, board: &Snapshot) -> Result<Offer> {
        let (repo, note) = (self.repo(), self.note_of(card)?);
        anyhow::ensure!(
            base.name != branch(card.id),
            "its own branch is checked out; switch to the base first"
        );
        let cut_at = note.base.filter(|cut_at| repo.leads_to(*cut_at, commit));
        // Once it is merged, the base's history no longer tells where it began.
        let mut shared = match repo.leads_to(commit, base.commit) {
            true => vec![cut_at.unwrap_or(commit)],
            false => repo.fork_points(base.commit, commit),
        };
        anyhow::ensure!(!shared.is_empty(), "it shares no history with {}; start it again", base.name);
        let (forks, mut beneath) = (shared.len(), Vec::new());
        let others = self.work_of_others(card, &note, (commit, base.commit), board)?;
        for &(id, work) in others.iter().filter(|(_, work)| !repo.leads_to(*work, base.commit)) {
            if self.is_squashed(id, work, base.commit, board)? {
                shared.push(work);
            } else if !beneath.iter().any(|(known, _)| *known == id) {
                beneath.push((id, work));
            }
        }
        let everything = Vec::from_iter(shared.iter().copied().chain(others.iter().map(|(_, work)| *work)));
        Ok(Offer {
            commit,
            tree: repo.tree_of(commit)?,
            start: repo.combine(&everything)?,
            common: (shared.len() > forks).then(|| repo.combine(&shared)).transpose()?,
            has_dropped_base: cut_at.map(|cut_at| repo.has_work(base.commit, cut_at)).transpose()?
                == Some(false),
            base,
            beneath,
        })
    }

    pub fn merge_of(&self, offer: &Offer) -> Result<Merge> {
        [offer.base.commit, offer.commit]
            .into_iter()
            .try_for_each(|commit| self.complete_partial_clone(commit))?;
        self.repo().merge(offer.base.commit, offer.commit, offer.common)
    }

    /// Whether the base has it already: merged, squashed or rebased.
    pub fn is_in_base(&self, offer: &Offer) -> Result<bool> {
        let adds_nothing =
            || Ok(self.merge_of(offer)? == Merge::Clean(self.repo().tree_of(offer.base.commit)?));
        match self.repo().has_work(offer.base.commit, offer.commit)? {
            false if offer.common.is_some() && !offer.is_empty() => adds_nothing(),
            answer => Ok(answer),
        }
    }

    /// The card's branch here and on `origin`, where they have something else than `commit` by a person's doing.
    pub fn moved_branches(&self, card: &Card, commit: Commit) -> Result<Vec<MovedBranch>> {
        let (repo, ours) = (self.repo(), self.note(card.id)?.unwrap_or_default());
        let dropped = [ours.dropped, self.shared_note(card.id).unwrap_or_default().dropped].concat();
        let is_moved = |tip: Commit, was: Option<Commit>| {
            // A copy that merely lags behind another machine's work is nobody's change.
            let is_stale = Some(tip) == was || dropped.iter().any(|dropped| repo.leads_to(tip, *dropped));
            let is_behind = repo.leads_to(tip, commit) && !was.is_some_and(|was| repo.leads_to(commit, was));
            tip != commit && (repo.leads_to(commit, tip) || !(is_stale || is_behind))
        };
        let branches = [
            (branch(card.id), self.local_tip(card.id), ours.branch_at),
            (format!("{ORIGIN}/{}", branch(card.id)), self.origin_tip(card.id), ours.origin_at),
        ];
        let moved = branches.into_iter().filter_map(|(name, tip, was)| Some((name, tip?, was)));
        Ok(moved
            .filter(|(_, tip, was)| is_moved(*tip, *was))
            .map(|(name, tip, _)| MovedBranch { name, tip })
            .collect())
    }

    /// The note that tells of the card's delivery, whichever machine made that.
    fn note_of(&self, card: &Card) -> Result<Note> {
        let (identity, commit) = (self.board.identity(card), self.named(card, Field::Commit));
        let notes = [self.note(card.id)?, self.shared_note(card.id)].into_iter().flatten();
        let notes = notes.filter(|note| note.card.matches(&identity));
        Ok(notes.min_by_key(|note| commit.is_none() || note.tip != commit).unwrap_or_default())
    }

    /// What it was given of other cards, and what its agent or a person has merged of theirs unasked.
    fn work_of_others(
        &self,
        card: &Card,
        note: &Note,
        (commit, base): (Commit, Commit),
        board: &Snapshot,
    ) -> Result<Vec<(CardId, Commit)>> {
        let repo = self.repo();
        let unlanded: HashSet<String> =
            repo.commits_between(base, commit)?.iter().map(Commit::to_string).collect();
        let inside = board
            .cards
            .values()
            .filter(|other| other.field(Field::Commit).is_some_and(|id| unlanded.contains(id)));
        let inside = Vec::from_iter(inside);
        // A card that delivered nothing names the commit of the one that it was stacked on.
        let is_its_own = |other: &Card| {
            let is_source = |third: &&Card| {
                other.depends_on.contains(&third.id)
                    && third.field(Field::Commit) == other.field(Field::Commit)
            };
            !inside.iter().any(is_source)
        };
        let merged = inside.iter().filter(|other| other.id != card.id && is_its_own(other));
        let merged = merged.filter_map(|other| Some((other.id, self.named(other, Field::Commit)?)));
        let given = note.dependencies.iter().copied().filter(|(_, work)| repo.leads_to(*work, commit));
        let mut found = Vec::from_iter(merged.chain(given));
        found.sort_by_key(|(id, _)| *id);
        found.dedup();
        Ok(found)
    }

    fn is_squashed(&self, id: CardId, work: Commit, base: Commit, board: &Snapshot) -> Result<bool> {
        let (repo, Some(card)) = (self.repo(), self.board.card(id)?) else {
            return self.repo().has_work(base, work);
        };
        let is_delivered = self.named(&card, Field::Commit).is_some_and(|commit| repo.leads_to(work, commit));
        match self.named(&card, Field::Landed) {
            Some(landed) if is_delivered && repo.leads_to(landed, base) => Ok(true),
            // If the base has it, the next tick closes that card. Asking git here would make `review` slow.
            _ if is_delivered && !board.config.is_terminal(&card.status) => Ok(false),
            _ => repo.has_work(base, work),
        }
    }
}
