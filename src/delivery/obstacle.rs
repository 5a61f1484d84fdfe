//! What keeps a card in review from landing, whoever wants it to, and the way past each. Pure.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::board::{ARCHIVED, BoardConfig, Card, CardId};
use crate::config::{Config, own_command};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    /// With the reason.
    Blocked(String),
    NoWork,
    /// This clone lacks its commit. With the machine that has it, if the card says.
    Elsewhere {
        commit: String,
        machine: Option<String>,
    },
    /// It contains work of this card, which is archived or deleted.
    Rejected(CardId),
    /// It contains work that this card no longer has.
    Outdated(CardId),
    /// It contains work of this card, which was closed without being merged.
    Unmerged(CardId),
    /// It contains work of this card, which has been sent back.
    Reworked(CardId),
    DroppedBase,
    /// With the commits that are new there, one line each.
    Moved {
        branch: String,
        added: Vec<String>,
    },
    /// Somebody has pushed to this branch during its run, so each has commits that the other lacks.
    Diverged(String),
    /// The name of the variable whose value is in a commit.
    Secret(String),
    Trouble(String),
}

/// Whether the commit that a card names contains the part of its work that another card was built on.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Current,
    Replaced,
}

impl Obstacle {
    /// For the work of card `id` that lies beneath another and is not on the base. `None` if it only has to land first.
    pub(super) fn beneath(
        (id, card): (CardId, Option<&Card>),
        version: Version,
        (config, skip_statuses): (&BoardConfig, &[String]),
    ) -> Option<Obstacle> {
        match card {
            None => Some(Obstacle::Rejected(id)),
            Some(card) if card.status == ARCHIVED => Some(Obstacle::Rejected(id)),
            Some(_) if version == Version::Replaced => Some(Obstacle::Outdated(id)),
            Some(card) if config.is_terminal(&card.status) => Some(Obstacle::Unmerged(id)),
            Some(card) if !card.is_in_review(config, skip_statuses) => Some(Obstacle::Reworked(id)),
            Some(_) => None,
        }
    }

    /// The arguments of the command that gets past it, for the card at `address`.
    pub fn remedy(&self, address: &str) -> String {
        match self {
            Obstacle::Blocked(_) | Obstacle::NoWork | Obstacle::DroppedBase | Obstacle::Diverged(_) => {
                format!("revise {address} -m TEXT")
            }
            Obstacle::Elsewhere { machine: None, .. } | Obstacle::Reworked(_) => format!("review {address}"),
            Obstacle::Elsewhere { .. }
            | Obstacle::Rejected(_)
            | Obstacle::Outdated(_)
            | Obstacle::Secret(_) => format!("revise {address} --fresh -m TEXT"),
            Obstacle::Moved { .. } => format!("accept {address} --tip"),
            Obstacle::Unmerged(_) | Obstacle::Trouble(_) => {
                format!("accept {address}")
            }
        }
    }
}

/// Why a card does not land, with the command to type. `board` is the address of its board.
pub(super) fn refusal(
    config: &Config,
    board: &str,
    id: CardId,
    obstacle: Option<&Obstacle>,
    beneath: &[CardId],
) -> Option<String> {
    let list = |ids: &[CardId], start: &str| Vec::from_iter(ids.iter().map(|id| format!("{start}#{id}")));
    let (why, arguments) = match obstacle {
        Some(obstacle) => (obstacle.to_string(), obstacle.remedy(&format!("{board}#{id}"))),
        None if beneath.is_empty() => return None,
        None => (
            format!("it is built on {}, which must land first", list(beneath, "").join(", ")),
            format!("accept {}", list(&[beneath, &[id]].concat(), board).join(" ")),
        ),
    };
    Some(format!("{why}: {}", own_command(config, &arguments)))
}

/// It ends where the command of [`Obstacle::remedy`] can follow.
impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Obstacle::Blocked(reason) => {
                write!(f, "it is blocked ({reason}); unblock it with `karr edit`, or send it back")
            }
            Obstacle::NoWork => f.write_str(
                "it has no commit and no branch in this clone; close it with `karr move`, or have it worked",
            ),
            Obstacle::Elsewhere { commit, machine: Some(machine) } => write!(
                f,
                "its commit {} is not in this clone; accept it on {machine}, or have it done again",
                text::head(commit, 10)
            ),
            Obstacle::Elsewhere { commit, machine: None } => write!(
                f,
                "its commit {} is not in this clone. If the remote lacks it too, accept it where it was made, or \
                 `revise --fresh`. A look at the card fetches it",
                text::head(commit, 10)
            ),
            Obstacle::Rejected(id) => write!(
                f,
                "it contains the work of #{id}, which was rejected; take that dependency off it with \
                 `karr edit` and `--remove-depends-on {id}`, and have it done again"
            ),
            Obstacle::Outdated(id) => {
                write!(f, "it contains work that #{id} has dropped since; have it done again")
            }
            Obstacle::Unmerged(id) => {
                write!(
                    f,
                    "it is built on #{id}, which is closed but not on the base; merge that card's commit first"
                )
            }
            Obstacle::Reworked(id) => {
                write!(f, "it is built on #{id}, which is being worked again and has to land first")
            }
            Obstacle::DroppedBase => f.write_str(
                "it would bring back commits that were taken off the base; rebase its branch, or send it \
                 back for its agent to do that",
            ),
            Obstacle::Moved { branch, added } if added.is_empty() => {
                write!(f, "{branch} has been reset since the delivery; put it back, or land it as it is now")
            }
            Obstacle::Moved { branch, added } => {
                write!(
                    f,
                    "{branch} has gained {} since the delivery; land it as it is now",
                    text::some_of(added, 10)
                )
            }
            Obstacle::Diverged(branch) => {
                write!(
                    f,
                    "{branch} has moved during its run, and lacks that run's work; send it back to have both"
                )
            }
            Obstacle::Secret(name) => write!(
                f,
                "a commit contains the value of {name}, which landing would publish; rewrite its branch \
                 and accept that with {name} set, or have it done again"
            ),
            Obstacle::Trouble(problem) => f.write_str(problem),
        }
    }
}
