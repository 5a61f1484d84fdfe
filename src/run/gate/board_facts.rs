//! What is known of one board, gathered without changing anything.

use std::collections::BTreeSet;

use anyhow::Result;
use tracing::warn;

use super::card_waits::CardWaits;
use super::outline::Cache;
use super::{Claimant, outline};
use crate::base::clock::{self, Time};
use crate::base::{lock, text};
use crate::board::{Card, CardId, Snapshot};
use crate::config::{BoardSettings, Config, KarrFile, Workspace};
use crate::exec::Place;
use crate::run::record::{self, Passes};
use crate::run::trust::Trust;
use crate::run::{BoardState, Checkout, Machine};

/// One board as it is now.
pub struct BoardFacts {
    pub is_board: bool,
    pub settings: BoardSettings,
    pub board: Snapshot,
    pub state: BoardState,
    pub claimant: Claimant,
    pub passes: Passes,
    /// The cards whose deliveries are not over.
    pub submitted: BTreeSet<CardId>,
    pub waits: CardWaits,
    /// Whether `.karr.lock` is held, perhaps by Perl.
    pub is_locked: bool,
    pub read_only: Option<String>,
    /// Why nothing of this board may run until it is trusted.
    pub distrust: Option<String>,
    /// About its `.karr` and its unreadable cards.
    pub warnings: Vec<String>,
}

impl BoardFacts {
    /// For deciding and counting. Finished and backlog cards may have only their id and status.
    pub fn at(machine: &Machine, checkout: &Checkout) -> Result<BoardFacts> {
        BoardFacts::with(machine, checkout, || outline::read(checkout, Cache::LeaveAlone))
    }

    /// [`BoardFacts::at`] for a tick, which leaves a note that makes the next look quicker. It also drops the run
    /// counts of cards that a person has blocked, so that they start afresh when they are unblocked.
    pub fn at_and_remember(machine: &Machine, checkout: &Checkout) -> Result<BoardFacts> {
        let cache = if machine.dry_run { Cache::LeaveAlone } else { Cache::Update };
        let facts = BoardFacts::with(machine, checkout, || outline::read(checkout, cache))?;
        let is_blocked = |id: &CardId| facts.board.cards.get(id).is_some_and(|card| card.blocked);
        if !machine.dry_run && facts.state.card_runs.keys().any(is_blocked) {
            BoardState::update(checkout, |state| state.card_runs.retain(|id, _| !is_blocked(id)))
                .unwrap_or_else(|error| warn!("{error:#}"));
        }
        Ok(facts)
    }

    fn with(
        machine: &Machine,
        checkout: &Checkout,
        board: impl FnOnce() -> Result<Snapshot>,
    ) -> Result<BoardFacts> {
        let karr = KarrFile::read(&checkout.path)?;
        let (settings, mut warnings) = karr.settings(&machine.config)?;
        let board = board()?;
        warnings
            .extend(board.unreadable.iter().map(|problem| format!("{}: {problem}", checkout.path.display())));
        // What the config lists need not exist on every board, but a near miss is a slip wherever it stands.
        let is_no_column = |status: &&String| {
            let is_near =
                || text::nearest(status, board.config.statuses.iter().map(String::as_str)).is_some();
            let is_shared = machine.config.board_defaults.skip_statuses.contains(status);
            *status != "review" && board.config.position(status).is_none() && (!is_shared || is_near())
        };
        warnings.extend(settings.skip_statuses.iter().filter(is_no_column).map(|status| {
            let (path, columns) = (checkout.path.display(), board.config.statuses.join(", "));
            format!("{path}: skip_statuses: this board has no status '{status}'; choose from {columns}")
        }));
        let mut facts = BoardFacts {
            is_board: checkout.is_board()?,
            claimant: Claimant::new(checkout.claim_name(), &settings),
            settings,
            board,
            state: BoardState::read(checkout)?,
            passes: record::passes(checkout),
            submitted: checkout.submitted(),
            waits: CardWaits::default(),
            is_locked: lock::is_held(&checkout.path.join(".karr.lock")),
            read_only: read_only(checkout),
            distrust: distrust(machine, checkout, &karr)?,
            warnings,
        };
        // This may run git, which a stranger's settings could make start any program.
        if facts.distrust.is_none() {
            facts.waits = facts.find_waits(&machine.config, checkout, clock::now());
        }
        Ok(facts)
    }

    /// Reads again what a run can change, and every card whole. The settings stay, so an agent cannot edit away its
    /// own checks.
    pub fn refresh(&mut self, machine: &Machine, checkout: &Checkout) -> Result<()> {
        (self.board, self.state) = (checkout.snapshot()?, BoardState::read(checkout)?);
        (self.read_only, self.submitted) = (read_only(checkout), checkout.submitted());
        self.waits = self.find_waits(&machine.config, checkout, clock::now());
        // A doubt about the settings that are in use stays, even if the file has been put back.
        if self.distrust.is_none() {
            let found = KarrFile::read(&checkout.path).and_then(|karr| distrust(machine, checkout, &karr));
            self.distrust = found.unwrap_or_else(|error| Some(format!("{error:#}")));
        }
        Ok(())
    }

    fn find_waits(&self, config: &Config, checkout: &Checkout, now: Time) -> CardWaits {
        let BoardFacts { settings, state, board, claimant, .. } = self;
        if settings.workspace != Workspace::Worktree {
            return CardWaits::default();
        }
        let mut waits = CardWaits::after_failed_setups(state, settings, now);
        let is_dependent = |card: &&Card| !card.depends_on.is_empty() && claimant.can_work(card, board, now);
        let dependents: Vec<&Card> = board.cards.values().filter(is_dependent).collect();
        // Most boards have neither, and an idle tick then need not look up their base.
        if (state.red_base.is_some() || !dependents.is_empty())
            && let Some(workspaces) = checkout.workspaces(config, settings)
        {
            waits.add_those_on_the_base(&workspaces, settings, state, board, &dependents);
        }
        waits
    }

    /// The owner's checkout, as a place for a command.
    pub fn place(&self, checkout: &Checkout, card: Option<CardId>, variables: &[(String, String)]) -> Place {
        Place { dir: checkout.path.clone(), variables: variables.to_owned() }
            .with("KARR_CHECKOUT", checkout.path.display())
            .with("KARR_CLAIM", self.claimant.name_for(card))
            .with("KARR_TASK", card.map(|id| id.to_string()).unwrap_or_default())
            .with("KARR_SKIP_STATUSES", self.settings.skip_statuses.join(","))
    }

    /// Whether a pass or a delivery has this card, so that its status may yet change.
    pub fn is_in_hand(&self, card: CardId) -> bool {
        let mut passes = self.passes.running.iter().chain(&self.passes.unfinished);
        self.submitted.contains(&card) || passes.any(|pass| pass.card == Some(card))
    }

    pub fn is_in_review(&self, card: &Card) -> bool {
        card.is_in_review(&self.board.config, &self.settings.skip_statuses)
    }

    /// Whether a dead pass or a delivery has left something that no live pass is seeing to.
    pub fn has_unfinished_work(&self) -> bool {
        let is_seen_to = |card: &CardId| self.passes.running.iter().any(|pass| pass.card == Some(*card));
        !self.passes.unfinished.is_empty() || !self.submitted.iter().all(is_seen_to)
    }

    pub fn is_running(&self) -> bool {
        self.is_locked || !self.passes.running.is_empty()
    }
}

fn read_only(checkout: &Checkout) -> Option<String> {
    checkout.board.as_ref()?.read_only()
}

fn distrust(machine: &Machine, checkout: &Checkout, karr: &KarrFile) -> Result<Option<String>> {
    let doubt = Trust::of(&machine.config, checkout).doubt(karr)?;
    Ok(doubt.map(|doubt| doubt.explain(&machine.config, checkout)))
}
