//! A look at the remote that was taken for a ticket's sake, mostly by the tick. While it is fresh, the pass that takes
//! the ticket needs none of its own: the push of the lease fails if the card has changed by the time git connects.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::info;

use super::{Checkout, lease};
use crate::base::clock::Time;
use crate::board::CardId;
use crate::config::{BoardSettings, Config, Workspace};
use crate::git::Look;

/// Too short for another machine to take a card, run an agent on it and let it go.
const FRESH: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Looked {
    at: Time,
    /// The cards that had a lease. Their runs may have ended since, and have left work that the look does not show.
    leased: BTreeSet<CardId>,
    /// The name of the base, if that and the cards' work were brought up to date.
    base: Option<String>,
}

impl Looked {
    /// Fetches the code that the `look` shows to be new.
    pub fn after(look: &Look, config: &Config, checkout: &Checkout, settings: &BoardSettings) -> Looked {
        let workspaces = match settings.workspace {
            Workspace::Worktree => checkout.workspaces(config, settings),
            Workspace::Checkout => None,
        };
        // If this fetch fails, the pass tries again, and holds the board if it fails too.
        let base = workspaces.and_then(|workspaces| {
            workspaces
                .fetch_after(Some(look), settings.base.as_deref())
                .inspect_err(|error| info!("{error:#}"))
                .ok()
        });
        Looked { at: look.taken, leased: lease::cards_in(look), base: base.map(|base| base.name) }
    }

    pub fn is_fresh(&self, now: Time) -> bool {
        self.at <= now && now < self.at + FRESH
    }

    /// Whether it still says all there is to know of the card, provided that the card itself is unchanged.
    pub fn covers(&self, card: CardId, now: Time) -> bool {
        self.is_fresh(now) && !self.leased.contains(&card)
    }

    /// `None` if the owner has changed the `setting` to another base since.
    pub fn base(&self, setting: Option<&str>) -> Option<&str> {
        self.base.as_deref().filter(|base| setting.is_none_or(|setting| setting == *base))
    }
}
