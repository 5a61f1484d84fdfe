//! The code of the cards that a card depends on, as far as the base lacks it.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;

use super::Workspaces;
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
                    Some(commit) if is_archived && !self.has_landed(dependency.id, commit, base)? => None,
                    None => dependency.field(Field::WorkOn).map(str::to_owned),
                    Some(_) => continue,
                };
                return Ok(Some(Missing { dependency: dependency.id, through, machine }));
            }
        }
        Ok(None)
    }

    /// The commits to merge into the card's start.
    pub(super) fn needed_by(&self, card: &Card, base: Commit) -> Result<Vec<(CardId, Commit)>> {
        let mut needed = Vec::new();
        for (dependency, commit) in self.dependencies_with_work(card.id, &card.depends_on)? {
            if let Some(commit) = commit
                && !self.has_landed(dependency.id, commit, base)?
            {
                needed.push((dependency.id, commit));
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
                None if dependency.field(Field::WorkOn).is_none() => queue.extend(&dependency.depends_on),
                commit => found.push((dependency, commit)),
            }
        }
        found.sort_by_key(|(dependency, _)| dependency.id);
        Ok(found)
    }

    /// The commit that it delivered, with whatever a person has added to its branch since. For a card that was
    /// closed by hand, its branch.
    fn work_of(&self, card: &Card) -> Result<Option<Commit>> {
        let (repo, tips) = (self.repo(), self.branch_tips(card.id));
        let start = match card.field(Field::Commit) {
            Some(commit) if commit.parse::<crate::git::Oid>().is_ok() => repo.commit(commit),
            _ => {
                let note = self.note(card.id)?.or_else(|| self.shared_note(card.id));
                let is_its_own = note.is_none_or(|note| note.card.matches(&self.board.identity(card)));
                if is_its_own { tips.first().copied().or(self.shared_tip(card.id)) } else { None }
            }
        };
        let furthest =
            |start| tips.iter().fold(start, |far, tip| if repo.leads_to(far, *tip) { *tip } else { far });
        Ok(start.map(furthest))
    }

    /// Also true if a person rewrote the branch and merged that.
    fn has_landed(&self, card: CardId, commit: Commit, base: Commit) -> Result<bool> {
        let rewritten = self.branch_tips(card).into_iter().filter(|tip| !self.repo().leads_to(*tip, commit));
        for tip in [commit].into_iter().chain(rewritten) {
            if self.repo().has_work(base, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn branch_tips(&self, card: CardId) -> Vec<Commit> {
        self.local_tip(card).into_iter().chain(self.origin_tip(card)).collect()
    }
}
