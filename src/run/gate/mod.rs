//! The gate: gathers what is known of the machine and of a board, changing nothing, and asks [`decide`].

pub mod budget;
mod claimant;
mod decide;
mod hold;
mod outline;
pub mod pause;
mod route;
pub mod trust;
mod waits;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use tracing::{info, warn};

pub use claimant::Claimant;
use decide::Circumstances;
pub use decide::{Plan, cards_digest, ticket};
pub use hold::{Hold, Reason};
pub use route::Route;
pub use waits::wake;

use super::record::{self, Passes};
use super::{BoardState, Checkout, Job, Machine, Work, enter_board};
use crate::agent::Agent;
use crate::agent::health::{Health, HealthFile};
use crate::base::clock::{self, Time};
use crate::base::{lock, text};
use crate::board::{CardId, Snapshot};
use crate::config::{Assignment, BoardSettings, Event, KarrFile};
use crate::ledger::Ledger;

/// One board as it is now.
pub struct BoardFacts {
    pub is_board: bool,
    pub settings: BoardSettings,
    pub board: Snapshot,
    pub state: BoardState,
    pub claimant: Claimant,
    pub passes: Passes,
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
        BoardFacts::with(machine, checkout, || outline::read(checkout, false))
    }

    /// [`BoardFacts::at`] for a tick, which leaves a note that makes the next look quicker. It also drops the run
    /// counts of cards that a person has blocked, so that they start afresh when they are unblocked.
    pub fn at_and_remember(machine: &Machine, checkout: &Checkout) -> Result<BoardFacts> {
        let facts = BoardFacts::with(machine, checkout, || outline::read(checkout, !machine.dry_run))?;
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
        Ok(BoardFacts {
            is_board: checkout.is_board()?,
            claimant: Claimant::new(checkout.claim_name(), &settings),
            settings,
            board,
            state: BoardState::read(checkout)?,
            passes: record::passes(checkout),
            is_locked: lock::is_held(&checkout.path.join(".karr.lock")),
            read_only: read_only(checkout),
            distrust: trust::objection(&machine.config, checkout, &karr)?,
            warnings,
        })
    }

    /// Reads again what a run can change, and every card whole. The settings stay, so an agent cannot edit away its own checks.
    pub(super) fn refresh(&mut self, checkout: &Checkout) -> Result<()> {
        (self.board, self.state, self.read_only) =
            (checkout.snapshot()?, BoardState::read(checkout)?, read_only(checkout));
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        self.is_locked || !self.passes.running.is_empty()
    }
}

fn read_only(checkout: &Checkout) -> Option<String> {
    checkout.board.as_ref()?.read_only()
}

/// The machine as it is now, read once for any number of boards.
pub struct MachineFacts<'a> {
    pub machine: &'a Machine,
    pub pause: pause::Pause,
    pub health: Health,
    command_waits: Health,
    assignment: Result<Option<Assignment>, String>,
    /// Opened when a budget first needs it.
    ledger: Mutex<Option<Ledger>>,
    /// Agents that have had their turn in this pass.
    pub(super) spent: Vec<String>,
}

impl<'a> MachineFacts<'a> {
    pub fn take(machine: &'a Machine) -> MachineFacts<'a> {
        let (config, now) = (&machine.config, clock::now());
        MachineFacts {
            machine,
            pause: pause::Pause::read(config),
            health: HealthFile::of_agents(config).read(now),
            command_waits: HealthFile::of_commands(config).read(now),
            assignment: Assignment::load(config).map_err(|error| format!("{error:#}")),
            ledger: Mutex::default(),
            spent: Vec::new(),
        }
    }

    /// What is wrong with the assignment.
    pub fn warnings(&self) -> Vec<String> {
        match &self.assignment {
            Ok(assignment) => assignment.iter().flat_map(|assignment| assignment.warnings.clone()).collect(),
            Err(problem) => vec![problem.clone()],
        }
    }

    /// The board's agents, and what the assignment lacks if it was asked in vain.
    pub fn route(&self, checkout: &Checkout, settings: &BoardSettings) -> (Route, Option<String>) {
        Route::find(self.machine, settings, || match &self.assignment {
            Ok(Some(assignment)) => {
                assignment.preferences(&checkout.path).ok_or("not listed in the assignment".to_owned())
            }
            Ok(None) => Err("not listed, as there is no assignment yet".to_owned()),
            Err(problem) => Err(format!("the assignment is broken: {problem}")),
        })
    }

    /// What would run on this board now, or why nothing would.
    pub fn next(&self, checkout: &Checkout, facts: &BoardFacts, work: &Work) -> Result<Plan, Hold> {
        self.ask(checkout, facts, work, false, |around| decide::decide(facts, work, around))
    }

    /// [`MachineFacts::next`] once the agent's pass is over.
    pub(super) fn next_after_pass(
        &self,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
    ) -> Result<Plan, Hold> {
        self.ask(checkout, facts, work, true, |around| decide::decide(facts, work, around))
    }

    pub(super) fn may_go_on(
        &self,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
        agent: &Agent,
    ) -> Result<(), Hold> {
        self.ask(checkout, facts, work, false, |around| decide::may_go_on(facts, work, agent, around))
    }

    fn ask<T>(
        &self,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
        after_pass: bool,
        ask: impl FnOnce(&Circumstances) -> T,
    ) -> T {
        let route = match work {
            Work::Ticket { agent: Some(name), .. } | Work::Coordinator { agent: name, .. } => {
                Route::named(self.machine, std::slice::from_ref(name))
            }
            _ => self.route(checkout, &facts.settings).0,
        };
        let now = clock::now();
        let availability = |agent: &Agent| self.availability(checkout, &facts.settings, agent, now);
        let paused = self.pause.reason(work.is_triage());
        ask(&Circumstances { now, paused, route: &route, availability: &availability, after_pass })
    }

    fn availability(
        &self,
        checkout: &Checkout,
        settings: &BoardSettings,
        agent: &Agent,
        now: Time,
    ) -> Result<(), Hold> {
        if let Some(name) = &agent.name {
            if let Some(parked) = self.health.parked(name, now) {
                return Err(
                    Reason::AgentFailing { agent: name.clone(), error: parked.error }.until(parked.until)
                );
            }
            if self.spent.contains(name) {
                return Err(
                    Reason::AgentFailing { agent: name.clone(), error: "in this pass".to_owned() }.until(now)
                );
            }
        } else if let Some(parked) = self.command_waits.parked(&text::digest(&agent.definition.command), now)
        {
            return Err(Reason::CommandLimited(parked.error).until(parked.until));
        }
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        budget::Budgets::of(&self.machine.config, checkout, settings, agent).check(&mut ledger, now)
    }
}

/// What `job` would do now, judged by the local refs.
pub fn preview(machine: &Machine, job: &Job) -> Result<Plan, Hold> {
    let _board = enter_board(&job.board);
    let checkout =
        Checkout::open(&machine.config, &machine.config.candidate(&job.board)).map_err(Hold::broken)?;
    let facts = BoardFacts::at(machine, &checkout).map_err(Hold::broken)?;
    MachineFacts::take(machine).next(&checkout, &facts, &job.work)
}

impl Machine {
    /// Says why a board is skipped: aloud if it is trouble, else only to the verbose.
    pub fn report_skip(&self, board: &Path, hold: &Hold) {
        match &hold.reason {
            Reason::PullFailed(problem) => {
                warn!("pull error in {}: {problem}; try `karr sync` there", board.display())
            }
            _ if hold.is_trouble() => warn!("skip {} -- {hold}", board.display()),
            _ => info!("skip {} -- {hold}", board.display()),
        }
        self.announce(board, hold);
    }

    /// Sends the notification that a hold calls for, once.
    pub(super) fn announce(&self, board: &Path, hold: &Hold) {
        if let Reason::Budget { whose, .. } = &hold.reason {
            let _board = enter_board(board);
            self.notify(Event::Budget, board, None, hold.to_string(), Some(budget::notice_key(whose)));
        }
    }
}
