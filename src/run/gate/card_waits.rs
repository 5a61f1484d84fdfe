//! What keeps a workable card from getting a directory of its own just now. Only that card waits, unless it is the
//! base that fails.

use std::collections::BTreeMap;

use tracing::warn;

use super::{BoardFacts, Hold, Reason};
use crate::base::clock::{self, Time};
use crate::base::waits;
use crate::board::CardId;
use crate::config::{Config, Workspace};
use crate::run::Checkout;
use crate::workspace::Missing;

#[derive(Clone, Debug)]
pub enum CardWait {
    Setup { error: String, until: Time },
    Dependency(Missing),
}

#[derive(Default)]
pub struct CardWaits {
    pub cards: BTreeMap<CardId, CardWait>,
    /// How the base fails, for as long as it has not moved.
    pub red_base: Option<String>,
}

impl CardWait {
    pub fn hold(&self, card: CardId) -> Hold {
        match self {
            CardWait::Setup { error, until } => {
                Reason::Card(card, format!("waits until {}, as {error}", clock::when(*until, clock::now())))
                    .until(*until)
            }
            CardWait::Dependency(missing) => Reason::Card(card, format!("waits, as {missing}")).into(),
        }
    }
}

impl CardWaits {
    /// Judged by the base as this clone last fetched it.
    pub(super) fn find(config: &Config, checkout: &Checkout, facts: &BoardFacts, now: Time) -> CardWaits {
        let (BoardFacts { settings, state, board, .. }, mut found) = (facts, CardWaits::default());
        if settings.workspace != Workspace::Worktree {
            return found;
        }
        let setup = settings.sandbox.digest_with(&[&settings.setup]);
        for (card, failures) in &state.setup_failures {
            if failures.setup == setup && waits::is_pending(failures.until, settings.cooldown_max, now) {
                found
                    .cards
                    .insert(*card, CardWait::Setup { error: failures.error.clone(), until: failures.until });
            }
        }
        let dependents = board.cards.values().filter(|card| !card.depends_on.is_empty());
        let dependents: Vec<_> =
            dependents.filter(|card| facts.claimant.can_work(card, board, now)).collect();
        if (state.red_base.is_some() || !dependents.is_empty())
            && let Some(workspaces) = checkout.workspaces(config, settings)
            && let Some(base) = workspaces.known_base(settings.base.as_deref())
        {
            let checks = settings.sandbox.digest_with(&[&settings.setup, &settings.verify]);
            let red_base =
                state.red_base.clone().filter(|red| red.commit == base.commit && red.checks == checks);
            found.red_base = red_base.map(|red| red.failure);
            for card in dependents {
                match workspaces.missing_for(card, &base, board) {
                    Ok(missing) => {
                        found.cards.extend(missing.map(|missing| (card.id, CardWait::Dependency(missing))))
                    }
                    Err(error) => {
                        warn!("cannot tell whether card #{} has its dependencies' code: {error:#}", card.id)
                    }
                }
            }
        }
        found
    }

    /// Whether fetching the code could end one of them.
    pub fn depend_on_the_base(&self) -> bool {
        self.red_base.is_some() || self.cards.values().any(|wait| matches!(wait, CardWait::Dependency(_)))
    }
}
