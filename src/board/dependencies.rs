//! What a writer is told about the cards that a card waits for, and about those that wait for it.

use anyhow::{Result, bail};

use super::links::{ESCALATED_FROM, NEEDS};
use super::{BadValue, Board, BoardConfig, Card, CardId, Snapshot};

impl Board {
    /// Fails unless each of these cards exists.
    pub(super) fn check_dependencies(&self, ids: &[CardId]) -> Result<()> {
        ids.iter().try_for_each(|&id| self.ensure_not_renumbered(id))?;
        // A card that cannot be read exists all the same.
        match ids.iter().find(|&&id| matches!(self.card(id), Ok(None))) {
            Some(id) => bail!(BadValue(format!("dependency task {id} does not exist on this board"))),
            None => Ok(()),
        }
    }

    /// A sentence for each thing that an open card still waits for. None of them blocks it.
    pub fn dependency_warnings(&self, card: &Card, config: &BoardConfig) -> Vec<String> {
        if config.is_terminal(&card.status) {
            return Vec::new();
        }
        let unfinished = card.depends_on.iter().filter_map(|&id| {
            let state = match self.card(id) {
                Ok(Some(other)) if config.is_terminal(&other.status) => return None,
                Ok(Some(other)) => format!("is still {}", other.status),
                Ok(None) => "does not exist on this board".to_owned(),
                Err(_) => "cannot be read".to_owned(),
            };
            Some(format!("task {} depends on task {id}, which {state}", card.id))
        });
        let links = card.links(NEEDS).into_iter();
        unfinished
            .chain(links.map(|link| format!("task {} needs {link} on another board", card.id)))
            .collect()
    }
}

impl Snapshot {
    /// A sentence for each card that would refer to nothing if card `id` were deleted.
    pub fn dependent_warnings(&self, id: CardId) -> Vec<String> {
        let warning = |other: &Card| {
            if other.depends_on.contains(&id) {
                Some(format!("task {} ({}) depends on task {id}", other.id, other.title))
            } else if other.parent == Some(id) {
                Some(format!("task {} ({}) has task {id} as its parent", other.id, other.title))
            } else {
                None
            }
        };
        self.cards.values().filter(|other| other.id != id).filter_map(warning).collect()
    }
}

impl Card {
    /// A sentence for each link to another board that deleting this card would break.
    pub fn link_warnings(&self) -> Vec<String> {
        let id = self.id;
        let awaited = self
            .links(ESCALATED_FROM)
            .into_iter()
            .map(|link| format!("{link} waits for task {id}, and a deleted card never settles"));
        let waiting = self
            .links(NEEDS)
            .into_iter()
            .map(|link| format!("task {id} needs {link}, which may be wanted for nothing else"));
        awaited.chain(waiting).collect()
    }
}
