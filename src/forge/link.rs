//! What has been done about a card on the forge. It is a field of the card, so that it changes in the same write as
//! the card does, and reaches other machines with it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::api::Remark;
use crate::base::stored;
use crate::board::{Card, Field};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The id of the repository in which the numbers below hold.
    pub repository: u64,
    /// Until it is closed.
    pub issue: Option<u64>,
    pub pull: Option<u64>,
    /// The remarks and the failures of CI that have been passed on. A review that was drafted long ago appears with its
    /// old id and date, so the highest of those would not do.
    pub heard: BTreeSet<String>,
    pub ci_returns: u32,
    /// How often remarks have sent it back from review, since a writer last said that this is wanted.
    pub returns: u32,
    /// The id of our first comment on its issue. What follows that counts, until it has a pull request.
    pub first_on_issue: Option<u64>,
    /// How many notices it has had.
    pub notices: u32,
    pub notice: Option<Notice>,
}

/// A comment of ours that says why the card waits for a person. A writer's reply to it goes to the agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Stands for the block or the delivery that it is about.
    pub topic: String,
    /// What has been said about that, in this comment and in earlier ones.
    pub concerns: BTreeSet<Concern>,
    pub comment: u64,
    /// The reviews and the comments on lines that were there before it, which their ids do not show.
    pub earlier: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Concern {
    Block,
    Obstacle,
    ManyReturns,
    CiFiles,
    RedCi,
    NoChange,
}

impl Notice {
    pub fn precedes(&self, remark: &Remark) -> bool {
        remark.comment_id().map_or(!self.earlier.contains(&remark.id), |id| id > self.comment)
    }
}

impl Link {
    pub fn to(repository: u64) -> Link {
        Link { repository, ..Link::default() }
    }

    /// `None` also if the owner has since given the board another repository.
    pub fn of(card: &Card, repository: u64) -> Result<Option<Link>> {
        let link: Option<Link> = card
            .field(Field::Forge)
            .map(stored::from_text)
            .transpose()
            .context("its field `forge` cannot be read")?;
        Ok(link.filter(|link| link.repository == repository))
    }

    pub fn write_to(&self, card: &mut Card) -> Result<()> {
        card.set_field(Field::Forge, Some(stored::to_text(self)?));
        Ok(())
    }

    /// The same after these have been passed on to the agent, which answers any notice.
    pub fn having_heard(&self, ids: impl IntoIterator<Item = String>) -> Link {
        Link { heard: self.heard.iter().cloned().chain(ids).collect(), notice: None, ..self.clone() }
    }
}

/// The number at the end of the address of an issue or a pull request.
pub fn number_in(url: &str) -> Option<u64> {
    url.rsplit('/').next()?.parse().ok()
}
