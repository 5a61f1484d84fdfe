//! The cards that wait for cards on other boards, and the end of that wait.

use anyhow::Result;

use super::links::{Directory, ESCALATED_FROM, Finding, Link, LinkState, NEEDS};
use super::{Action, Actor, Board, Card, CardId, NotFound, Snapshot};

/// One card, with what is at the far end of each of its links.
pub struct Waiting {
    pub card: Card,
    pub needs: Vec<(Link, Finding)>,
    /// The card before [`Waiting::resolve`] changed it.
    pub before: Option<Card>,
}

impl Waiting {
    /// These cards, or without `ids` all that wait.
    pub fn survey(board: &Snapshot, ids: Option<&[CardId]>, directory: &Directory) -> Result<Vec<Waiting>> {
        let cards: Vec<&Card> = match ids {
            Some(ids) => {
                ids.iter().map(|id| board.cards.get(id).ok_or(NotFound(*id))).collect::<Result<_, _>>()?
            }
            None => board.cards.values().filter(|card| !card.links(NEEDS).is_empty()).collect(),
        };
        let follow = |link: Link| {
            let finding = directory.follow(&link);
            (link, finding)
        };
        let waiting = |card: &Card| Waiting {
            card: card.clone(),
            needs: card.links(NEEDS).into_iter().map(follow).collect(),
            before: None,
        };
        Ok(cards.into_iter().map(waiting).collect())
    }

    pub fn settled(&self) -> impl Iterator<Item = &Link> {
        self.needs.iter().filter(|(_, finding)| finding.state == LinkState::Settled).map(|(link, _)| link)
    }

    /// Removes the settled links, and unblocks the card if that was its last.
    pub fn resolve(self, board: &Board, actor: &Actor) -> Result<Waiting> {
        let settled = Vec::from_iter(self.settled().cloned());
        let resolved = board.amend(self.card.id, actor, Action::Needs, |card, _| {
            let has_changed = card.drop_needs(&settled);
            if card.links(NEEDS).is_empty() {
                card.unblock();
            }
            Ok(has_changed)
        })?;
        Ok(match resolved {
            Some(card) => Waiting { card, needs: self.needs, before: Some(self.card) },
            None => self,
        })
    }

    /// The card as it was blocked, if the resolution unblocked it.
    pub fn unblocked(&self) -> Option<&Card> {
        self.before.as_ref().filter(|before| before.blocked && !self.card.blocked)
    }

    /// Whether the far card names this one in return. `own_name` is that of this board.
    pub fn is_verified(&self, finding: &Finding, own_name: &str) -> bool {
        let this = Link { board: own_name.to_owned(), card: self.card.id };
        finding.card.as_ref().is_some_and(|far| far.links(ESCALATED_FROM).contains(&this))
    }
}
