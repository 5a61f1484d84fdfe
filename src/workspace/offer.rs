//! The work that a finished card offers for landing: its commit, the base that it was cut from, and the work of other
//! cards that lies beneath it. It is read from what this clone has, so any clone can tell.

use anyhow::{Context, Result};

use super::{Base, Note, Workspaces, branch, branch_ref};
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

impl Whereabouts {
    /// The commit, if it is here.
    pub fn commit(&self) -> Option<Commit> {
        if let Whereabouts::Here(commit) = self { Some(*commit) } else { None }
    }
}

impl Offer {
    pub fn is_empty(&self) -> bool {
        self.start == self.tree
    }

    /// The cards that have to land before it.
    pub fn cards_beneath(&self) -> Vec<CardId> {
        let mut cards = Vec::from_iter(self.beneath.iter().map(|(id, _)| *id));
        cards.dedup();
        cards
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
        let cut_at =
            note.base.or_else(|| self.first_tip(card.id)).filter(|cut_at| repo.leads_to(*cut_at, commit));
        // Once it is merged, the base's history no longer tells where it began.
        let mut shared = match repo.leads_to(commit, base.commit) {
            true => vec![cut_at.unwrap_or(commit)],
            false => repo.fork_points(base.commit, commit),
        };
        anyhow::ensure!(
            !shared.is_empty(),
            "it shares no history with {} here; run `git fetch --unshallow` if this clone is shallow, \
             or else start it again",
            base.name
        );
        let (forks, mut beneath) = (shared.len(), Vec::new());
        let has_dropped_base = self.dropped_base(&note, commit, base.commit)?.is_some();
        // A base that was only rebased or reworded has the same work under other ids.
        let is_rebased = |was: &Commit| {
            !has_dropped_base && repo.leads_to(*was, commit) && !repo.leads_to(*was, base.commit)
        };
        shared.extend(note.base.filter(is_rebased));
        let others = self.work_of_others((card, &note), (commit, base.commit), board)?;
        let start = repo
            .combine(&Vec::from_iter(shared.iter().copied().chain(others.iter().map(|(_, work)| *work))))?;
        let rewritten = self.rewritten_work(&note, commit, start)?;
        for &(id, work) in
            others.iter().chain(&rewritten).filter(|(_, work)| !repo.leads_to(*work, base.commit))
        {
            if !self.is_squashed((id, work), base.commit, board)? {
                beneath.push((id, work));
            } else if repo.leads_to(work, commit) {
                shared.push(work);
            }
        }
        beneath.sort_by_key(|(id, _)| *id);
        let common = (shared.len() > forks).then(|| repo.combine(&shared)).transpose()?;
        Ok(Offer { commit, tree: repo.tree_of(commit)?, base, start, beneath, has_dropped_base, common })
    }

    /// A commit of the base which `tip` was built on, and which has been taken off the base since.
    pub(super) fn dropped_base(&self, note: &Note, tip: Commit, base: Commit) -> Result<Option<Commit>> {
        for was in [note.dropped_base, note.base].into_iter().flatten() {
            if self.repo().leads_to(was, tip) && !self.repo().has_work(base, was)? {
                return Ok(Some(was));
            }
        }
        Ok(None)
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

    /// Whether the branch that we made in this clone is gone, which is how an owner throws work away by hand.
    pub fn is_branch_deleted(&self, card: CardId) -> Result<bool> {
        Ok(self.local_tip(card).is_none() && self.note(card)?.is_some_and(|note| note.branch_at.is_some()))
    }

    /// Where the card's branch began, by its reflog. It is for a card of format 1, which has no note.
    fn first_tip(&self, card: CardId) -> Option<Commit> {
        let log = self.repo().raw().reflog(&branch_ref(card)).ok()?;
        log.iter().next_back().map(|entry| Commit(entry.id_new()))
    }

    /// The note that tells of the card's delivery, whichever machine made that.
    fn note_of(&self, card: &Card) -> Result<Note> {
        let (identity, commit) = (self.board.identity(card), self.named(card, Field::Commit));
        let notes = [self.note(card.id)?, self.shared_note(card.id)].into_iter().flatten();
        let notes = notes.filter(|note| note.card.matches(&identity));
        Ok(notes.min_by_key(|note| commit.is_none() || note.tip != commit).unwrap_or_default())
    }
}
