//! The gate: gathers what is known of the machine and of a board, changing nothing, and asks [`decide`].

mod board_facts;
pub mod budget;
mod card_waits;
mod circumstances;
mod claimant;
mod decide;
mod hold;
mod idle;
mod outline;
pub mod pause;
mod plan;
mod route;
mod staffing;
mod wake;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tracing::{info, warn};

pub use board_facts::BoardFacts;
pub use card_waits::CardWait;
use circumstances::Circumstances;
pub use claimant::Claimant;
pub use decide::{Phase, cards_digest, ticket};
pub use hold::{Halt, Hold, Reason};
pub use plan::Plan;
pub use route::Route;
pub use wake::wake;

use super::{Checkout, Job, Machine, Ticket, Work, confinement, enter_board};
use crate::agent::Agent;
use crate::agent::health::{Health, HealthFile};
use crate::base::clock::{self, Time};
use crate::base::text;
use crate::config::{Assignment, BoardSettings, Event};
use crate::ledger::Ledger;

/// The machine as it is now, read once for any number of boards.
pub struct MachineFacts<'a> {
    pub machine: &'a Machine,
    /// The reason, if the machine is paused.
    pub paused: Option<String>,
    pub health: Health,
    command_waits: Health,
    assignment: Result<Option<Assignment>, String>,
    /// Opened when a budget first needs it.
    ledger: Mutex<Option<Ledger>>,
    /// The agents that have made way for the next one in this job.
    pub handed_over: Vec<String>,
}

impl<'a> MachineFacts<'a> {
    pub fn take(machine: &'a Machine) -> MachineFacts<'a> {
        let (config, now) = (&machine.config, clock::now());
        MachineFacts {
            machine,
            paused: machine.paused(),
            health: HealthFile::of_agents(config).read(now),
            command_waits: HealthFile::of_commands(config).read(now),
            assignment: Assignment::load(config).map_err(|error| format!("{error:#}")),
            ledger: Mutex::default(),
            handed_over: Vec::new(),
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
        self.next_in(Phase::Start, checkout, facts, work)
    }

    /// [`MachineFacts::next`] for a supervisor that has done part of the job.
    pub fn next_in(
        &self,
        phase: Phase,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
    ) -> Result<Plan, Hold> {
        self.ask(checkout, facts, work, |around| decide::decide(facts, work, phase, around))
    }

    pub fn may_go_on(
        &self,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
        agent: &Agent,
    ) -> Result<(), Hold> {
        self.ask(checkout, facts, work, |around| decide::may_go_on(facts, work, agent, around))
    }

    fn ask<T>(
        &self,
        checkout: &Checkout,
        facts: &BoardFacts,
        work: &Work,
        ask: impl FnOnce(&Circumstances) -> T,
    ) -> T {
        let route = match work {
            Work::Ticket(Ticket { agent: Some(name), .. }) | Work::Coordinator { agent: name, .. } => {
                Route::named(self.machine, std::slice::from_ref(name))
            }
            _ => self.route(checkout, &facts.settings).0,
        };
        let now = clock::now();
        let availability = |agent: &Agent| self.availability(checkout, &facts.settings, agent, now);
        let paused = self.paused.as_deref();
        let confinement = |agent: &Agent| {
            let site = checkout.site(&self.machine.config, &facts.settings);
            confinement::check(&site, &facts.settings, agent).map_err(Hold::broken)
        };
        let named = |name: &str| match &self.machine.command {
            Some(command) => Ok(Agent::plain(command)),
            None => self.machine.roster.get(name).cloned().map_err(|problem| problem.to_string()),
        };
        ask(&Circumstances {
            now,
            paused,
            route: &route,
            named: &named,
            availability: &availability,
            confinement: &confinement,
        })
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
                return Err(Reason::AgentFailing { agent: name.clone(), wait: parked.wait.clone() }
                    .until(parked.wait.until));
            }
            if self.handed_over.contains(name) {
                return Err(Reason::HandedOver(name.clone()).until(now));
            }
        } else if let Some(parked) = self.command_waits.parked(&text::digest(&agent.definition.command), now)
        {
            return Err(Reason::CommandLimited(parked.wait.clone()).until(parked.wait.until));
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
    pub fn announce(&self, board: &Path, hold: &Hold) {
        if let Reason::Budget { whose, .. } = &hold.reason {
            let _board = enter_board(board);
            self.notify(Event::Budget, board, None, hold.to_string(), Some(budget::notice_key(whose)));
        }
    }
}
