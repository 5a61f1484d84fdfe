//! What keeps a workable card from getting a directory of its own just now. Only that card waits, unless it is the
//! base that fails.

use std::collections::BTreeMap;

use tracing::warn;

use super::{Hold, Reason};
use crate::base::clock::{self, Time};
use crate::base::waits;
use crate::board::{Card, CardId, Snapshot};
use crate::config::BoardSettings;
use crate::run::BoardState;
use crate::workspace::{Missing, Workspaces};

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
    /// The cards whose `setup` has failed lately. A change to `setup` or its sandbox ends such a wait.
    pub(super) fn after_failed_setups(state: &BoardState, settings: &BoardSettings, now: Time) -> CardWaits {
        let setup = settings.sandbox.digest_with(&[&settings.setup]);
        let mut cards = BTreeMap::new();
        for (card, failures) in &state.setup_failures {
            if failures.setup == setup && waits::is_pending(failures.until, settings.cooldown_max, now) {
                cards.insert(*card, CardWait::Setup { error: failures.error.clone(), until: failures.until });
            }
        }
        CardWaits { cards, red_base: None }
    }

    /// Adds what the base holds up, as this clone last fetched it: every card if it is known to fail its checks, and
    /// those of the `dependents` whose dependencies' code cannot be had.
    pub(super) fn add_those_on_the_base(
        &mut self,
        workspaces: &Workspaces,
        settings: &BoardSettings,
        state: &BoardState,
        board: &Snapshot,
        dependents: &[&Card],
    ) {
        let Some(base) = workspaces.known_base(settings.base.as_deref()) else { return };
        let checks = settings.sandbox.digest_with(&[&settings.setup, &settings.verify]);
        let red_base =
            state.red_base.as_ref().filter(|red| red.commit == base.commit && red.checks == checks);
        self.red_base = red_base.map(|red| red.failure.clone());
        for card in dependents {
            match workspaces.missing_for(card, &base, board) {
                Ok(Some(missing)) => _ = self.cards.insert(card.id, CardWait::Dependency(missing)),
                Ok(None) => {}
                Err(error) => {
                    warn!("cannot tell whether card #{} has its dependencies' code: {error:#}", card.id)
                }
            }
        }
    }

    /// Whether fetching the code could end one of them.
    pub fn depend_on_the_base(&self) -> bool {
        self.red_base.is_some() || self.cards.values().any(|wait| matches!(wait, CardWait::Dependency(_)))
    }
}
