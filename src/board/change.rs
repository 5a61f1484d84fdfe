//! What a person or an agent can ask to have done with a card, and what the rules make of it. Pure decisions;
//! `requests.rs` carries them out on a board.

use super::rules::{change_status, check_claim, claim_in};
use super::{ARCHIVED, Action, BadValue, BoardConfig, Card, Content, ExpiredClaim, Refusal};
use crate::base::clock::Time;

/// Who asks. A live claim keeps everybody but its holder from changing the card.
#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    Nameless,
    /// A name that the caller always goes by. It claims a card only where the status requires a claim.
    Standing(String),
    /// A name that was given with this request, and claims the card in any status.
    Claiming(String),
}

impl Caller {
    pub fn name(&self) -> Option<&str> {
        match self {
            Caller::Nameless => None,
            Caller::Standing(name) | Caller::Claiming(name) => Some(name),
        }
    }

    /// The claim that a card gets if this caller leaves it in `status`.
    fn claim_for(&self, config: &BoardConfig, status: &str) -> Option<&str> {
        match self {
            Caller::Standing(_) if !config.requires_claim(status) => None,
            _ => self.name(),
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Change {
    Move(Target),
    /// With `release` it may touch anybody's card, which is how an abandoned claim is broken.
    Edit {
        status: Option<String>,
        content: Content,
        release: bool,
    },
    HandOff {
        content: Content,
        release: bool,
    },
    Archive,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Status(String),
    Next,
    Previous,
}

/// What came of a change.
#[derive(Debug)]
pub struct Changed {
    pub card: Card,
    pub old_status: String,
    /// False if the card was already as asked, so that there is nothing to write.
    pub is_new: bool,
    /// Another's claim that the change has overridden.
    pub expired: Option<ExpiredClaim>,
}

impl Change {
    pub(super) fn action(&self) -> Action {
        match self {
            Change::Move(_) => Action::Move,
            Change::Edit { .. } => Action::Edit,
            Change::HandOff { .. } => Action::Handoff,
            Change::Archive => Action::Archive,
        }
    }

    pub(super) fn check(&self, config: &BoardConfig) -> Result<(), BadValue> {
        match self {
            Change::Move(Target::Status(status)) => config.check_statuses([status]),
            Change::Move(Target::Next | Target::Previous) => Ok(()),
            Change::Edit { status, content, .. } => config.check_statuses(status).and(content.check(config)),
            Change::HandOff { content, .. } => content.check(config),
            Change::Archive => config.check_statuses([ARCHIVED]),
        }
    }

    pub(super) fn applied_to(
        &self,
        found: &Card,
        config: &BoardConfig,
        caller: &Caller,
        now: Time,
    ) -> Result<Changed, Refusal> {
        let mut card = found.clone();
        let (caller, expired) = if matches!(self, Change::Edit { release: true, .. }) {
            card.release();
            (&Caller::Nameless, None)
        } else {
            (caller, check_claim(found, config, caller.name(), now)?)
        };
        let is_new = match self {
            Change::Move(target) => {
                let status = target.status_for(found, config)?;
                let claim = caller.claim_for(config, status);
                change_status(&mut card, config, status, claim, now)? || claim.is_some()
            }
            Change::Edit { status, content, .. } => {
                let claim = caller.claim_for(config, status.as_ref().unwrap_or(&found.status));
                if let Some(status) = status {
                    change_status(&mut card, config, status, claim, now)?;
                } else if let Some(name) = claim {
                    claim_in(&mut card, config, &found.status, name, now)?;
                }
                content.apply_to_stored(&mut card, now)?;
                true
            }
            Change::HandOff { content, release } => {
                let status = config.handoff_status().ok_or(Refusal::NowhereToHandOff)?;
                change_status(&mut card, config, status, caller.name(), now)?;
                content.apply_to_stored(&mut card, now)?;
                if *release {
                    card.release();
                }
                true
            }
            Change::Archive => change_status(&mut card, config, ARCHIVED, None, now)?,
        };
        let expired = if is_new { expired } else { None };
        Ok(Changed { card, old_status: found.status.clone(), is_new, expired })
    }
}

impl Target {
    fn status_for<'a>(&'a self, card: &Card, config: &'a BoardConfig) -> Result<&'a str, Refusal> {
        let (step, end) = match self {
            Target::Status(status) => return Ok(status),
            Target::Next => (1, "last"),
            Target::Previous => (-1, "first"),
        };
        let (id, status) = (card.id, card.status.clone());
        let Some(position) = config.position(&status) else { return Err(Refusal::InNoColumn { id, status }) };
        let neighbour = position.checked_add_signed(step).and_then(|position| config.statuses.get(position));
        neighbour.map(String::as_str).ok_or(Refusal::AtTheEnd { id, end, status })
    }
}

/// A card that somebody asks to have created.
pub struct NewCard {
    /// Without one it starts in the board's default status, which then needs no claim.
    pub status: Option<String>,
    pub content: Content,
}

impl NewCard {
    pub(super) fn check(&self, config: &BoardConfig) -> Result<(), BadValue> {
        config.check_statuses(&self.status).and(self.content.check(config))
    }

    pub(super) fn draft(&self, config: &BoardConfig, caller: &Caller, now: Time) -> Result<Card, Refusal> {
        let mut card = Card::draft("", config);
        self.content.apply(&mut card, now);
        let status = self.status.as_ref().unwrap_or(&config.default_status);
        card.status.clone_from(status);
        let needs_claim = self.status.is_some() && config.requires_claim(status);
        match caller {
            Caller::Nameless if needs_claim => {
                return Err(Refusal::ClaimRequired { id: card.id, status: card.status });
            }
            Caller::Standing(name) if needs_claim => claim_in(&mut card, config, status, name, now)?,
            Caller::Claiming(name) => claim_in(&mut card, config, status, name, now)?,
            Caller::Nameless | Caller::Standing(_) => {}
        }
        Ok(card)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::parse_time;

    fn noon() -> Time {
        parse_time("2026-02-03T12:00:00Z").unwrap()
    }

    fn card(status: &str) -> Card {
        Card { id: 1, status: status.to_owned(), ..Card::default() }
    }

    fn apply(change: Change, card: &Card, caller: &Caller) -> Result<Changed, Refusal> {
        change.applied_to(card, &BoardConfig::default(), caller, noon())
    }

    #[test]
    fn a_standing_name_claims_only_where_the_status_requires_it() {
        let (standing, claiming) = (Caller::Standing("ann".into()), Caller::Claiming("ann".into()));
        for (caller, status, claim) in
            [(&standing, "todo", None), (&standing, "review", Some("ann")), (&claiming, "todo", Some("ann"))]
        {
            let (content, named) = (Content::default(), Some(status.to_owned()));
            let edit = Change::Edit { status: named.clone(), content: content.clone(), release: false };
            let cards = [
                apply(Change::Move(Target::Status(status.into())), &card("backlog"), caller).unwrap().card,
                apply(edit, &card("backlog"), caller).unwrap().card,
                NewCard { status: named, content }.draft(&BoardConfig::default(), caller, noon()).unwrap(),
            ];
            assert_eq!(
                cards.each_ref().map(|card| card.claimed_by.as_deref()),
                [claim; 3],
                "{caller:?} {status}"
            );
        }
    }

    #[test]
    fn only_an_edit_that_releases_gets_past_a_live_claim() {
        let (mut held, bob) = (card("review"), Caller::Standing("bob".into()));
        held.claim("ann", noon());
        let edit = |release| Change::Edit { status: None, content: Content::default(), release };
        let handoff = Change::HandOff { content: Content::default(), release: true };
        for change in [edit(false), handoff, Change::Move(Target::Next), Change::Archive] {
            assert_eq!(
                apply(change, &held, &bob).unwrap_err(),
                Refusal::Claimed { id: 1, holder: "ann".into() }
            );
        }
        assert_eq!(apply(edit(true), &held, &bob).unwrap().card.claimed_by, None);
    }

    #[test]
    fn a_step_needs_a_column_to_start_from_and_one_to_end_in() {
        let step = |target, status| apply(Change::Move(target), &card(status), &Caller::Nameless);
        assert_eq!(step(Target::Previous, "todo").unwrap().card.status, "backlog");
        assert!(matches!(step(Target::Previous, "backlog"), Err(Refusal::AtTheEnd { end: "first", .. })));
        assert!(matches!(step(Target::Next, "archived"), Err(Refusal::AtTheEnd { end: "last", .. })));
        assert!(matches!(step(Target::Next, "limbo"), Err(Refusal::InNoColumn { .. })));
    }
}
