//! A person's word beats a run's. This decides whether what happened to a card means that its work must stop. Pure.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::{ARCHIVED, BoardConfig, Card, Field, parse_time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Veto {
    Deleted,
    Archived,
    Finished,
    Blocked,
    /// It was moved to this status, in which no agent works it.
    Shelved(String),
    Claimed(String),
    /// With the machine that has the lease now, if one does.
    LeaseLost(Option<String>),
    /// Its branch is no longer what the run went on from.
    BranchChanged,
    /// It names another commit than the one that is being landed.
    Redelivered,
}

/// A card as its run found it or last left it. Any change from this is somebody else's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub status: String,
    created: Option<Time>,
    is_blocked: bool,
    holder: Option<String>,
    /// The run's own claim name.
    claim: String,
    /// While it is being landed, the commit that it names. That is empty if it names none.
    #[serde(default)]
    landing: Option<String>,
}

impl Standing {
    pub fn of(card: &Card, config: &BoardConfig, claim: &str, now: Time) -> Standing {
        Standing {
            status: card.status.clone(),
            created: parse_time(&card.created),
            is_blocked: card.blocked,
            holder: card.live_claim(config, now).map(str::to_owned),
            claim: claim.to_owned(),
            landing: None,
        }
    }

    /// The same card, moved to `status` and released.
    pub fn released_in(&self, status: &str) -> Standing {
        Standing { status: status.to_owned(), holder: None, ..self.clone() }
    }

    /// The same for a card that is being landed, which any move takes back, and so does another delivery.
    pub fn for_landing(self, card: &Card) -> Standing {
        Standing { landing: Some(card.field(Field::Commit).unwrap_or_default().to_owned()), ..self }
    }

    /// Whether the card still names the commit that it named when its landing began.
    pub fn is_landing(&self, card: &Card) -> bool {
        self.landing.as_deref() == Some(card.field(Field::Commit).unwrap_or_default())
    }

    pub fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    pub fn claim(&self) -> &str {
        &self.claim
    }

    pub fn holder(&self) -> Option<&str> {
        self.holder.as_deref()
    }

    /// `card` is the card with that id now.
    pub fn veto(
        &self,
        card: Option<&Card>,
        config: &BoardConfig,
        skip_statuses: &[String],
        now: Time,
    ) -> Option<Veto> {
        let Some(card) =
            card.filter(|card| self.created.is_none() || parse_time(&card.created) == self.created)
        else {
            return Some(Veto::Deleted);
        };
        let (status, has_moved) = (&card.status, card.status != self.status);
        let is_anothers = |holder: &&str| *holder != self.claim && Some(*holder) != self.holder.as_deref();
        if has_moved && status == ARCHIVED {
            Some(Veto::Archived)
        } else if card.blocked && !self.is_blocked {
            Some(Veto::Blocked)
        } else if has_moved && config.is_terminal(status) {
            Some(Veto::Finished)
        } else if has_moved
            && (self.landing.is_some()
                || config.is_held_back(status)
                || skip_statuses.contains(status)
                || card.awaits_merge(config, skip_statuses))
        {
            Some(Veto::Shelved(status.clone()))
        } else if self.landing.is_some() && !self.is_landing(card) {
            Some(Veto::Redelivered)
        } else {
            card.live_claim(config, now).filter(is_anothers).map(|holder| Veto::Claimed(holder.to_owned()))
        }
    }
}

impl Veto {
    /// What on the card says that nobody is to work it, whoever put it there.
    pub(super) fn shown_by(card: &Card, config: &BoardConfig) -> Option<Veto> {
        if card.status == ARCHIVED {
            Some(Veto::Archived)
        } else if card.blocked {
            Some(Veto::Blocked)
        } else {
            config.is_held_back(&card.status).then(|| Veto::Shelved(card.status.clone()))
        }
    }

    /// Whether the card is now another's to work, or gone, so that nothing more of ours may be published for it.
    pub fn takes_the_card(&self) -> bool {
        matches!(self, Veto::Deleted | Veto::Claimed(_) | Veto::LeaseLost(_))
    }
}

impl fmt::Display for Veto {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Veto::Deleted => f.write_str("somebody deleted the card"),
            Veto::Archived => f.write_str("somebody archived the card"),
            Veto::Finished => f.write_str("somebody finished the card"),
            Veto::Blocked => f.write_str("somebody blocked the card"),
            Veto::Shelved(status) => write!(f, "somebody moved the card to {status}"),
            Veto::Claimed(holder) => write!(f, "{holder} claimed the card"),
            Veto::LeaseLost(Some(host)) => write!(f, "a run on {host} took the card's lease"),
            Veto::BranchChanged => f.write_str("somebody changed the card's branch"),
            Veto::Redelivered => f.write_str("the card was delivered again"),
            Veto::LeaseLost(None) => f.write_str("the card's lease is gone"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::DAY;

    #[test]
    fn only_somebody_elses_stop_is_a_veto() {
        let (config, skipped, now) =
            (BoardConfig::default(), ["review".to_owned()], Time::UNIX_EPOCH + 2 * DAY);
        let mut start = Card { status: "todo".into(), created: "2026-02-03".into(), ..Card::default() };
        start.claim("ann", now - DAY);
        let standing = Standing::of(&start, &config, "me", now);
        type Change<'a> = &'a dyn Fn(&mut Card);
        let cases: [(Change, _); 11] = [
            (&|card| card.append_note("a hint"), None),
            (&|card| card.status = "in-progress".into(), None),
            (&|card| card.claim("me", now), None),
            (&|card| card.release(), None),
            (&|card| card.claim("ann", now), Some(Veto::Claimed("ann".into()))),
            (&|card| card.block("no"), Some(Veto::Blocked)),
            (&|card| card.status = "archived".into(), Some(Veto::Archived)),
            (&|card| card.status = "done".into(), Some(Veto::Finished)),
            (&|card| card.status = "backlog".into(), Some(Veto::Shelved("backlog".into()))),
            (&|card| card.status = "review".into(), Some(Veto::Shelved("review".into()))),
            (&|card| card.created = "2026-02-04".into(), Some(Veto::Deleted)),
        ];
        for (change, expected) in cases {
            let mut card = start.clone();
            change(&mut card);
            assert_eq!(standing.veto(Some(&card), &config, &skipped, now), expected);
            let own = Standing::of(&card, &config, "me", now);
            assert_eq!(own.veto(Some(&card), &config, &skipped, now), None, "the run's own change");
        }
        assert_eq!(standing.veto(None, &config, &skipped, now), Some(Veto::Deleted));
    }
}
