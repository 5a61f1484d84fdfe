//! The code of the cards that a card depends on, as far as the base lacks it.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;

use super::{Base, Note, Workspaces, branch};
use crate::board::{ARCHIVED, Card, CardId, Field, Snapshot};
use crate::git::Commit;

/// Why a card cannot have the code of one that it depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    dependency: CardId,
    /// The card's own dependency, which is that one or leads to it.
    pub through: CardId,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
enum Cause {
    /// This machine alone has that code.
    OnlyOn(String),
    Archived,
    /// It waits in review, and contains what must not land.
    CannotLand,
}

/// The commits of a card's dependencies.
#[derive(Default)]
pub(super) struct Needed {
    pub in_the_base: Vec<Commit>,
    pub apart: Vec<(CardId, Commit)>,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it depends on #{}, ", self.dependency)?;
        match &self.cause {
            Cause::OnlyOn(machine) => write!(f, "whose work only {machine} has"),
            Cause::Archived => f.write_str("which was archived with its work unmerged"),
            Cause::CannotLand => f.write_str("which cannot land as it is"),
        }
    }
}

impl Workspaces<'_> {
    /// Why this card has to wait although its dependencies are closed or delivered.
    pub fn missing_for(&self, card: &Card, base: &Base, board: &Snapshot) -> Result<Option<Missing>> {
        for &through in &card.depends_on {
            for (dependency, commit) in self.dependencies_with_work(card.id, &[through], base.commit)? {
                let is_archived = dependency.status == ARCHIVED;
                let cause = match commit {
                    Some(commit) if is_archived && !self.repo().has_work(base.commit, commit)? => {
                        Cause::Archived
                    }
                    None if is_archived => Cause::Archived,
                    None => {
                        Cause::OnlyOn(dependency.field(Field::WorkOn).unwrap_or("another machine").to_owned())
                    }
                    Some(commit) if self.is_doomed(&dependency, commit, base, board) => Cause::CannotLand,
                    Some(_) => continue,
                };
                return Ok(Some(Missing { dependency: dependency.id, through, cause }));
            }
        }
        Ok(None)
    }

    /// Whether a card in review has to be done again, so that a run on top of it would be wasted.
    fn is_doomed(&self, card: &Card, commit: Commit, base: &Base, board: &Snapshot) -> bool {
        if board.config.is_terminal(&card.status) {
            return false;
        }
        // `review` says what is wrong with one that cannot even be judged.
        let offer =
            self.base_of(card, Some(&base.name)).and_then(|base| self.offer(card, commit, base, board));
        let Ok(offer) = offer else { return true };
        let is_current = |&(id, work): &(CardId, Commit)| {
            let other = board.cards.get(&id).filter(|other| other.status != ARCHIVED);
            other.is_some_and(|other| board.config.is_terminal(&other.status) || self.still_has(other, work))
        };
        offer.has_dropped_base || !offer.beneath.iter().all(is_current)
    }

    pub(super) fn needed_by(&self, card: &Card, base: Commit) -> Result<Needed> {
        let mut needed = Needed::default();
        for (dependency, commit) in self.dependencies_with_work(card.id, &card.depends_on, base)? {
            match commit {
                Some(commit) if self.repo().has_work(base, commit)? => needed.in_the_base.push(commit),
                Some(commit) => needed.apart.push((dependency.id, commit)),
                None => {}
            }
        }
        Ok(needed)
    }

    /// Each with its commit, or with `None` if another machine alone has that. A card that has no work of its own,
    /// such as one that only gathers others, stands for the cards that it depends on.
    fn dependencies_with_work(
        &self,
        card: CardId,
        ids: &[CardId],
        base: Commit,
    ) -> Result<Vec<(Card, Option<Commit>)>> {
        let (mut found, mut seen, mut queue) = (Vec::new(), BTreeSet::from([card]), ids.to_owned());
        while let Some(id) = queue.pop() {
            if !seen.insert(id) {
                continue;
            }
            let Some(dependency) = self.board.card(id)? else { continue };
            match self.work_of(&dependency, base)? {
                // What was to be built on it is in doubt, even if it had no commit yet.
                None if dependency.is_rejected() => found.push((dependency, None)),
                None if dependency.field(Field::WorkOn).or(delivered(&dependency)).is_none() => {
                    queue.extend(&dependency.depends_on)
                }
                commit => found.push((dependency, commit)),
            }
        }
        found.sort_by_key(|(dependency, _)| dependency.id);
        Ok(found)
    }

    /// The commit that it delivered, as people have added to it or rewritten it since. For a card that was closed
    /// by hand, its branch.
    fn work_of(&self, card: &Card, base: Commit) -> Result<Option<Commit>> {
        // After a squash, its own commit may be nowhere any more.
        if let Some(landed) =
            self.named(card, Field::Landed).filter(|landed| self.repo().leads_to(*landed, base))
        {
            return Ok(Some(landed));
        }
        let (repo, identity) = (self.repo(), self.board.identity(card));
        let (ours, theirs) =
            (self.note(card.id)?.unwrap_or_default(), self.shared_note(card.id).unwrap_or_default());
        let of_this_card =
            |tip: Option<Commit>, note: &Note| if note.card.matches(&identity) { tip } else { None };
        let local = of_this_card(self.local_tip(card.id), &ours);
        let origin = of_this_card(self.origin_tip(card.id), &ours);
        let shared = of_this_card(self.shared_tip(card.id), &theirs);
        let furthest = |start, tips: [Option<Commit>; 2]| {
            tips.into_iter().flatten().fold(start, |far, tip| if repo.leads_to(far, tip) { tip } else { far })
        };
        let Some(commit) = delivered(card) else {
            return Ok(local.or(origin).or(shared).map(|start| furthest(start, [local, origin])));
        };
        // A later run may have rewritten it, so that it never came here.
        let Some(commit) = repo.commit(commit) else {
            return Ok(if theirs.dropped.is_empty() { None } else { shared });
        };
        // Whichever later version the owner merged is the one that counts.
        let is_later = |tip: &Commit| !repo.leads_to(*tip, commit) && Some(*tip) != ours.given;
        for tip in [local, origin, shared].into_iter().flatten().filter(is_later) {
            if repo.has_work(base, tip)? {
                return Ok(Some(tip));
            }
        }
        let had_it = |was: &Commit| repo.leads_to(commit, *was);
        let lacks_it = |now: &Commit| !repo.leads_to(commit, *now);
        let is_dropped = ours.dropped.iter().any(had_it) && !repo.has_work(base, commit)?;
        let rewritten =
            if is_dropped || ours.branch_at.iter().any(had_it) { local.filter(lacks_it) } else { None };
        let was_pushed = ours.origin_at.iter().chain(&theirs.origin_at).any(had_it);
        let rewritten = rewritten.or(if was_pushed { origin.filter(lacks_it) } else { None });
        // What we put on top of the delivery has passed no check.
        let added = if local == ours.branch_at { None } else { local };
        Ok(Some(rewritten.unwrap_or_else(|| furthest(commit, [added, origin]))))
    }
}

fn delivered(card: &Card) -> Option<&str> {
    if card.field(Field::Branch) == Some(&branch(card.id)) { card.field(Field::Commit) } else { None }
}
