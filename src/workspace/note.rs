//! What is remembered of a card's branch. The note is a ref, and travels with the card's work.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::Workspaces;
use crate::base::stored;
use crate::board::{CardId, Identity};
use crate::git::Commit;

const OWN: &str = "refs/karr-local/work/";
/// The notes that the remote had at the last fetch or push.
pub(super) const NOTE_COPIES: &str = "refs/karr-local/shared-notes/";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub(super) card: Identity,
    /// The branch that it was cut from, and the newest commit of that branch which it has.
    pub base_branch: String,
    pub base: Option<Commit>,
    /// The work of other cards that it was given, because the base lacked it then.
    pub dependencies: Vec<(CardId, Commit)>,
    /// What it needs but could not be merged without a conflict, each with where it comes from.
    pub unmerged: Vec<(String, Commit)>,
    /// The worktree's last saved commit.
    pub tip: Option<Commit>,
    /// What we put together for it to start from, for as long as it has no commit of its own.
    pub(super) given: Option<Commit>,
    /// Where we last put the branch, and where we last saw it on `origin` and in the shared ref. One that no
    /// longer has that commit was rewritten on purpose.
    pub(super) branch_at: Option<Commit>,
    pub(super) origin_at: Option<Commit>,
    pub(super) shared_at: Option<Commit>,
    /// Tips that were discarded or rewritten. No run starts from one, whichever copy of it turns up.
    pub(super) dropped: Vec<Commit>,
    /// The tips that came from its own runs. Another card that contains one of them contains its work.
    #[serde(default)]
    pub(super) made: Vec<Commit>,
    /// A commit of the base that it has, and that was taken off the base.
    pub dropped_base: Option<Commit>,
}

impl Note {
    /// Takes over what another machine knows of where the card's commits come from.
    pub(super) fn learn_from(&mut self, theirs: &Note) {
        fn add<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
            let news = Vec::from_iter(more.iter().filter(|each| !known.contains(each)).cloned());
            known.extend(news);
        }
        add(&mut self.made, &theirs.made);
        add(&mut self.dependencies, &theirs.dependencies);
        self.dropped_base = self.dropped_base.or(theirs.dropped_base);
        if self.base_branch.is_empty() {
            (self.base_branch, self.base) = (theirs.base_branch.clone(), theirs.base);
        }
    }
}

/// Refs that keep a card's note, and the commits that its worktree borrows.
pub(super) fn own_ref(card: CardId, part: &str) -> String {
    format!("{OWN}{card}/{part}")
}

impl Workspaces<'_> {
    pub fn note(&self, card: CardId) -> Result<Option<Note>> {
        self.note_at(&own_ref(card, "note"))
    }

    /// The cards that have a note of this clone or one from the remote.
    pub(super) fn cards_with_notes(&self) -> Result<BTreeSet<CardId>> {
        let (own, shared) = (self.repo().list_below(OWN)?, self.repo().list_below(NOTE_COPIES)?);
        Ok(own.keys().chain(shared.keys()).filter_map(|name| name.split('/').next()?.parse().ok()).collect())
    }

    pub(super) fn note_at(&self, name: &str) -> Result<Option<Note>> {
        let note = self.repo().read(name)?.map(|stored| stored::from_text(stored.text));
        note.transpose().with_context(|| format!("cannot read {name}"))
    }

    pub(super) fn write_note(&self, card: CardId, note: &Note) -> Result<()> {
        let repo = self.repo();
        repo.set(&own_ref(card, "tip"), note.tip.map(|tip| tip.0))?;
        repo.set(&own_ref(card, "base"), note.base.map(|base| base.0))?;
        let text = stored::to_text(note)?;
        repo.update(&own_ref(card, "note"), |old| Ok((old != Some(&text)).then(|| text.clone()))).map(drop)
    }

    /// Keeps a commit that is about to lose its last name. Returns the ref.
    pub(super) fn keep(&self, card: CardId, commit: Commit) -> Result<String> {
        let name = kept_ref(card, commit);
        self.repo().set(&name, Some(commit.0))?;
        info!("an earlier tip of card #{card} is kept as {name}");
        Ok(name)
    }

    /// Keeps a tip, and notes that no run is to start from it.
    pub(super) fn discard(&self, card: CardId, note: &mut Note, tip: Commit) -> Result<()> {
        if !note.dropped.contains(&tip) {
            note.dropped.push(tip);
        }
        // One that git has pruned already cannot be kept.
        if self.repo().commit(&tip.to_string()).is_some() {
            self.keep(card, tip)?;
        }
        Ok(())
    }
}

pub(super) fn kept_ref(card: CardId, commit: Commit) -> String {
    format!("refs/karr-local/kept/{card}/{}", commit.short())
}
