//! The code of the cards that a card depends on, as far as the base lacks it.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;

use super::{Workspaces, branch};
use crate::board::{ARCHIVED, Card, CardId, Field};
use crate::git::Commit;

/// Why a card cannot have the code of one that it depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    dependency: CardId,
    /// The card's own dependency, which is that one or leads to it.
    pub through: CardId,
    /// The machine that alone has that code. Without one, the dependency was archived with its work unmerged.
    machine: Option<String>,
}

/// The commits of a card's dependencies.
#[derive(Default)]
pub(super) struct Needed {
    pub in_the_base: Vec<Commit>,
    pub apart: Vec<(CardId, Commit)>,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.machine {
            Some(machine) => write!(f, "it depends on #{}, whose work only {machine} has", self.dependency),
            None => {
                write!(f, "it depends on #{}, which was archived with its work unmerged", self.dependency)
            }
        }
    }
}

impl Workspaces<'_> {
    /// Why this card has to wait although its dependencies are closed.
    pub fn missing_for(&self, card: &Card, base: Commit) -> Result<Option<Missing>> {
        for &through in &card.depends_on {
            for (dependency, commit) in self.dependencies_with_work(card.id, &[through])? {
                let is_archived = dependency.status == ARCHIVED;
                let machine = match commit {
                    Some(commit) if is_archived && !self.repo().has_work(base, commit)? => None,
                    None => Some(dependency.field(Field::WorkOn).unwrap_or("another machine").to_owned()),
                    Some(_) => continue,
                };
                return Ok(Some(Missing { dependency: dependency.id, through, machine }));
            }
        }
        Ok(None)
    }

    pub(super) fn needed_by(&self, card: &Card, base: Commit) -> Result<Needed> {
        let mut needed = Needed::default();
        for (dependency, commit) in self.dependencies_with_work(card.id, &card.depends_on)? {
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
    fn dependencies_with_work(&self, card: CardId, ids: &[CardId]) -> Result<Vec<(Card, Option<Commit>)>> {
        let (mut found, mut seen, mut queue) = (Vec::new(), BTreeSet::from([card]), ids.to_owned());
        while let Some(id) = queue.pop() {
            if !seen.insert(id) {
                continue;
            }
            let Some(dependency) = self.board.card(id)? else { continue };
            match self.work_of(&dependency)? {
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
    fn work_of(&self, card: &Card) -> Result<Option<Commit>> {
        let (repo, local, origin) = (self.repo(), self.local_tip(card.id), self.origin_tip(card.id));
        let (ours, theirs) = (self.note(card.id)?, self.shared_note(card.id));
        let furthest = |start, tips: [Option<Commit>; 2]| {
            tips.into_iter().flatten().fold(start, |far, tip| if repo.leads_to(far, tip) { tip } else { far })
        };
        let Some(commit) = delivered(card) else {
            let is_its_own = ours.or(theirs).is_none_or(|note| note.card.matches(&self.board.identity(card)));
            let start = if is_its_own { local.or(origin).or(self.shared_tip(card.id)) } else { None };
            return Ok(start.map(|start| furthest(start, [local, origin])));
        };
        let Some(commit) = repo.commit(commit) else { return Ok(None) };
        let (ours, theirs) = (ours.unwrap_or_default(), theirs.unwrap_or_default());
        let rewritten = |now: Option<Commit>, was: Option<Commit>| {
            now.filter(|now| {
                was.is_some_and(|was| repo.leads_to(commit, was)) && !repo.leads_to(commit, *now)
            })
        };
        // What we put on the branch after the delivery has passed no check.
        let local = if local == ours.branch_at { None } else { local };
        let start = rewritten(local, ours.branch_at)
            .or(rewritten(origin, ours.origin_at))
            .or(rewritten(origin, theirs.origin_at));
        Ok(Some(start.unwrap_or_else(|| furthest(commit, [local, origin]))))
    }
}

fn delivered(card: &Card) -> Option<&str> {
    if card.field(Field::Branch) == Some(&branch(card.id)) { card.field(Field::Commit) } else { None }
}
