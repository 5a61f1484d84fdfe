//! Two clones that create a card without syncing give it the same id. The one that reached the remote
//! keeps it, and the other gets the next free one.
//!
//! The card is written under its new id before it leaves the old, so a kill in between loses nothing.

use anyhow::{Result, bail};

use super::activity::Entry;
use super::legacy::Encoding;
use super::names::{BOARD, Kind, NEXT_ID, card_ref};
use super::resolve::are_created_together;
use super::store::Moves;
use super::write::highest_id;
use super::{Board, Card, CardId, parse_time};
use crate::git::sync::{Step, Versions, View};
use crate::git::{Oid, contend};

impl Board {
    /// Moves every local card whose id the remote has given to another. True if there was one.
    pub(super) fn renumber_collisions(&self, view: &View) -> Result<bool> {
        let encoding = self.encoding()?;
        let mut collisions: Vec<_> =
            view.all().filter_map(|versions| self.collision(view, versions, encoding)).collect();
        if collisions.is_empty() {
            return Ok(false);
        }
        collisions.sort_by_key(|(_, card)| card.id);
        let remote_counter = self.number_at(view.versions(BOARD.within(NEXT_ID)).remote);
        let floor =
            remote_counter.max(highest_id(&view.local).max(highest_id(view.remote())).saturating_add(1));
        let mut moves = Moves::new();
        for (versions, card) in &collisions {
            moves.insert(card.id, self.new_id_for(versions, view, floor)?);
        }
        for versions in
            view.all().filter(|versions| versions.local != versions.base && versions.local != versions.remote)
        {
            match Kind::of(versions.name) {
                Kind::Card(id) if !moves.contains_key(&id) => {
                    self.redirect_card(&versions, id, &moves, encoding)?
                }
                Kind::Log => self.redirect_entries(&versions, &moves)?,
                _ => {}
            }
        }
        for (versions, card) in &collisions {
            self.move_aside(versions, card.id, &moves, encoding)?;
            self.repo.set(&plan_ref(versions), None)?;
            let (old, new) = (card.id, moves[&card.id]);
            tracing::warn!("another clone created a card {old} first, so {:?} is now card {new}", card.title);
        }
        self.renumbered.borrow_mut().extend(moves);
        Ok(true)
    }

    /// Fails if this process has just given the id to another card, which is then not the one that was meant.
    pub fn ensure_not_renumbered(&self, id: CardId) -> Result<()> {
        match self.renumbered.borrow().get(&id) {
            Some(new) => bail!(
                "Task {id} has just become task {new}, and {id} is now another clone's card\nkarr show {id},{new}"
            ),
            None => Ok(()),
        }
    }

    /// Recorded first, so that a sync that is killed goes on with the same id instead of making a second copy.
    fn new_id_for(&self, versions: &Versions, view: &View, floor: CardId) -> Result<CardId> {
        let plan = plan_ref(versions);
        if let planned @ 1.. = self.number_at(self.repo.target(&plan)?)
            && !view.remote().contains_key(BOARD.within(&card_ref(planned)))
        {
            return Ok(planned);
        }
        let id = self.allocate_id(floor)?;
        self.repo.set(&plan, Some(self.repo.store(&id.to_string())?)).map(|()| id)
    }

    /// The local card, if the remote has a different one under its id.
    fn collision<'a>(
        &self,
        view: &View,
        versions: Versions<'a>,
        encoding: Encoding,
    ) -> Option<(Versions<'a>, Card)> {
        if versions.base.is_some() || versions.step() != Step::Conflict {
            return None;
        }
        let id = Kind::of(versions.name).card()?;
        let read = |version: Option<Oid>| self.card_at(id, version?, encoding).ok()?;
        let ours = read(versions.local)?;
        // Without a mirror entry they may still be one card. A clone with no mirror at all got its refs by other
        // means, and `created` decides. In any other, two people may have created a card in the same second, so
        // more must agree. In doubt they are two, which loses nothing.
        let is_untouched = |card: &Card| card.updated == card.created;
        let is_same = read(versions.remote).is_some_and(|theirs| {
            let could_descend =
                view.was_sent_unanswered(versions.name) || !is_untouched(&ours) || !is_untouched(&theirs);
            let is_dated = [&ours, &theirs].iter().all(|card| parse_time(&card.created).is_some());
            let is_convincing =
                (!view.had_mirror() && is_dated) || (ours.title == theirs.title && could_descend);
            theirs == ours || (are_created_together(&ours, &theirs) && is_convincing)
        });
        (!is_same).then_some((versions, ours))
    }

    /// Copies the card to its new id and gives the old one to the remote's card, again if it is edited meanwhile.
    fn move_aside(&self, versions: &Versions, id: CardId, moves: &Moves, encoding: Encoding) -> Result<()> {
        let (old, new) = (card_ref(id), card_ref(moves[&id]));
        contend(&old, || {
            let version = self.repo.target(&old)?;
            if let Some(mut card) =
                version.map(|version| self.card_at(id, version, encoding)).transpose()?.flatten()
                // A copy that a killed sync made may have been edited since.
                && (version != versions.local || self.repo.target(&new)?.is_none())
            {
                redirect(&mut card, &Card::default(), moves);
                self.repo.set(&new, Some(self.store_card(&Card { id: moves[&id], ..card })?))?;
            }
            Ok(self.repo.point(&old, version, versions.remote)?.then_some(()))
        })
    }

    fn redirect_card(
        &self,
        versions: &Versions,
        id: CardId,
        moves: &Moves,
        encoding: Encoding,
    ) -> Result<()> {
        let published =
            versions.base.and_then(|base| self.card_at(id, base, encoding).ok()?).unwrap_or_default();
        let rewrite = |text: Option<&str>| {
            let Some(mut card) = text.and_then(|text| Card::parse(text, encoding).ok()) else {
                return Ok(None);
            };
            redirect(&mut card, &published, moves).then(|| card.to_text()).transpose()
        };
        self.repo.update(&card_ref(id), rewrite).map(drop)
    }

    /// The entries that the remote has not seen are about this clone's cards.
    fn redirect_entries(&self, versions: &Versions, moves: &Moves) -> Result<()> {
        let published = versions.base.and_then(|base| self.repo.text(base).ok()).unwrap_or_default();
        let redirected = |line: &str| {
            if published.contains(line) {
                return None;
            }
            let entry = Entry::parse(line, Encoding::Single)?;
            serde_json::to_string(&Entry { task_id: *moves.get(&entry.task_id)?, ..entry }).ok()
        };
        let rewrite = |text: &str| {
            let lines: Vec<String> =
                text.lines().map(|line| redirected(line).unwrap_or_else(|| line.to_owned())).collect();
            Some(lines.join("\n")).filter(|rewritten| rewritten != text)
        };
        self.repo.update(&BOARD.local(versions.name), |text| Ok(text.and_then(rewrite))).map(drop)
    }
}

/// Points the references that were added since `published` at the new ids. True if there were any.
pub(super) fn redirect(card: &mut Card, published: &Card, moves: &Moves) -> bool {
    let dependencies = card.depends_on.iter_mut().filter(|id| !published.depends_on.contains(id));
    let parent = card.parent.as_mut().filter(|id| published.parent != Some(**id));
    let moved = dependencies.chain(parent).filter_map(|id| moves.get(id).map(|new| *id = *new));
    moved.count() > 0
}

fn plan_ref(versions: &Versions) -> String {
    format!(
        "refs/karr-local/renumbering/{}",
        versions.local.map(|version| version.to_string()).unwrap_or_default()
    )
}
