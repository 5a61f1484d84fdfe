//! The machine as it is now: what the status, the digest and the metrics all start from. Taking it pulls and
//! writes nothing, and of each board only a summary is kept.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use tracing::warn;

use super::runs::{LiveRun, live_runs};
use crate::agent::Agent;
use crate::agent::health::{Outage, Parked, Record};
use crate::base::clock::{self, Time};
use crate::base::waits::{Wait, WaitEnd};
use crate::base::{secrets, text};
use crate::board::{Card, CardId, Field, parse_time};
use crate::config::{Candidate, TRIAGE_TAG, board_name};
use crate::delivery::Store;
use crate::hub::{self, Question};
use crate::run::{BoardFacts, CardWait, Checkout, Hold, Machine, MachineFacts, Plan, Route, Work};
use crate::tick::each_board;
use crate::workspace::{Missing, Worktree};
use crate::{forge, triage};

/// Of a title or a reason, in bytes. The card has the rest.
const LONGEST_EXCERPT: usize = 300;

pub struct Overview {
    pub now: Time,
    pub pause: Pause,
    /// In discovery order.
    pub boards: Vec<BoardSummary>,
    /// By name.
    pub agents: Vec<AgentSummary>,
    pub questions: Vec<Question>,
}

/// The reason for each pause in force; it may be empty.
pub struct Pause {
    pub everything: Option<String>,
    pub triage: Option<String>,
}

pub struct BoardSummary {
    pub name: String,
    pub path: PathBuf,
    /// As the ledger knows the board.
    pub real_path: PathBuf,
    pub next: Result<Plan, Hold>,
    /// All empty if the board cannot be read; `next` then says why.
    pub contents: Contents,
}

#[derive(Default)]
pub struct Contents {
    pub is_known: bool,
    /// Cards by status.
    pub counts: BTreeMap<String, usize>,
    pub workable: usize,
    /// The earliest time at which one of those last changed.
    pub workable_since: Option<Time>,
    pub in_progress: Vec<CardId>,
    pub triage_cards: Vec<CardId>,
    pub blocked: Vec<CardNote>,
    /// How many cards the review column has.
    pub in_review: usize,
    /// The cards in the other columns that wait for a person.
    pub set_aside: Vec<CardNote>,
    /// The workable cards that are tagged for an agent which this machine lacks, each with that name.
    pub unstaffed: Vec<(CardNote, String)>,
    /// The workable cards that wait because they cannot have the code of a dependency.
    pub lacking_code: Vec<(CardNote, Missing)>,
    /// The cards whose deliveries cannot go on, each with the reason.
    pub stuck: Vec<(CardNote, String)>,
    /// The open cards that keep using up a budget, each with how often it has.
    pub hogs: Vec<(CardNote, u32)>,
    /// The open cards that runs have created.
    pub filed: Vec<Filed>,
    /// How the base fails the checks by itself.
    pub red_base: Option<String>,
    /// What keeps it from its forge.
    pub forge_troubles: Vec<String>,
    /// Where a reviewed card goes.
    pub final_status: String,
    pub worktrees: Vec<KeptWorktree>,
    pub disabled: Option<String>,
    pub running: bool,
    pub runs: Vec<LiveRun>,
    pub cooldown: Option<Wait>,
    /// What the end of its last cooldown stood for, even if that is over.
    pub last_wait: WaitEnd,
    /// The names under which `login` knows its confined CLIs.
    pub logins: Vec<String>,
    pub last_run: Option<Time>,
    pub staffing: Staffing,
    pub warnings: Vec<String>,
}

pub struct CardNote {
    pub id: CardId,
    pub title: String,
    pub status: String,
    pub claimed_by: Option<String>,
    pub block_reason: Option<String>,
}

pub struct Filed {
    pub card: CardNote,
    pub by: String,
    pub created: Option<Time>,
}

/// A card's worktree in which nothing is running.
pub struct KeptWorktree {
    pub worktree: Worktree,
    pub state: WorktreeState,
    /// Whether an agent will come back to it.
    pub is_workable: bool,
}

#[derive(Clone, Copy)]
pub enum WorktreeState {
    Clean,
    /// It holds changes or files that no commit does.
    Uncommitted,
    /// Git cannot read it, so it may hold anything.
    Unknown,
}

/// Who would work a board.
#[derive(Default)]
pub enum Staffing {
    #[default]
    Nobody,
    Command,
    Named {
        name: String,
        failing: bool,
    },
    /// The assignment says to wait, for this reason.
    Waiting(String),
    Broken(String),
}

pub struct AgentSummary {
    pub name: String,
    /// Or what is wrong with its definition.
    pub agent: Result<Agent, String>,
    pub failing: Option<Parked>,
    pub last_outage: Option<Outage>,
}

impl Overview {
    /// Fails if there is no board.
    pub fn take(machine: &Machine) -> Result<Overview> {
        let (machine_facts, now) = (MachineFacts::take(machine), clock::now());
        let boards = each_board(&machine.config, |candidate, checkout| {
            summarise(&machine_facts, candidate, checkout, now)
        })?;
        let about_boards = boards.iter().flat_map(|board| &board.contents.warnings);
        machine_facts.warnings().iter().chain(about_boards).for_each(|warning| warn!("{warning}"));
        let agent = |name: &String| AgentSummary {
            name: name.clone(),
            agent: machine.roster.get(name).cloned().map_err(|problem| problem.to_string()),
            failing: machine_facts.health.get(name).and_then(Record::failing),
            last_outage: machine_facts.health.get(name).and_then(Record::last_outage).cloned(),
        };
        let agents = machine.config.agents.keys().map(agent).collect();
        Ok(Overview {
            now,
            pause: Pause { everything: machine_facts.paused, triage: triage::PAUSE.reason(&machine.config) },
            boards,
            agents,
            questions: hub::open_questions(&machine.config),
        })
    }
}

fn summarise(
    machine_facts: &MachineFacts,
    candidate: &Candidate,
    checkout: Result<Checkout, Hold>,
    now: Time,
) -> BoardSummary {
    let seen = checkout.and_then(|checkout| {
        let facts = BoardFacts::at(machine_facts.machine, &checkout).map_err(Hold::broken)?;
        let next = machine_facts.next(&checkout, &facts, &Work::Board { force: false, first: None });
        Ok((next, contents(machine_facts, &checkout, facts, now)))
    });
    let (next, contents) = seen.unwrap_or_else(|hold| (Err(hold), Contents::default()));
    let path = candidate.path.clone();
    let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
    BoardSummary { name: board_name(&path), path, real_path, next, contents }
}

fn contents(machine_facts: &MachineFacts, checkout: &Checkout, facts: BoardFacts, now: Time) -> Contents {
    let (config, cards) = (&facts.board.config, || facts.board.cards.values());
    let mut counts = BTreeMap::new();
    cards().for_each(|card| *counts.entry(card.status.clone()).or_default() += 1);
    let note = |card: &Card| CardNote {
        id: card.id,
        title: excerpt(&card.title),
        status: card.status.clone(),
        claimed_by: card.live_claim(config, now).map(str::to_owned),
        block_reason: card.block_reason.as_deref().map(|reason| excerpt(&secrets::mask(reason))),
    };
    let is_in_review = |card: &&Card| card.is_in_review(config, &facts.settings.skip_statuses);
    let is_set_aside = |card: &&Card| {
        !card.blocked
            && !config.is_terminal(&card.status)
            && facts.settings.skip_statuses.contains(&card.status)
            && !is_in_review(card)
    };
    let lacking_code = facts.waits.cards.iter().filter_map(|(id, wait)| match wait {
        CardWait::Dependency(missing) => Some((note(facts.board.cards.get(id)?), missing.clone())),
        CardWait::Setup { .. } => None,
    });
    let stuck = facts.submitted.iter().filter_map(|id| {
        let obstacle = Store::of(checkout)
            .open(*id)
            .map_or_else(|error| Some(format!("{error:#}")), |open| open?.obstacle)?;
        Some((note(facts.board.cards.get(id)?), excerpt(&secrets::mask(&obstacle))))
    });
    let hogs = facts.state.budget_hogs().filter_map(|(id, count)| {
        let card = facts.board.cards.get(&id)?;
        let is_open =
            !card.blocked && !config.is_terminal(&card.status) && !config.is_held_back(&card.status);
        is_open.then(|| (note(card), count))
    });
    let filed = cards().filter(|card| !config.is_terminal(&card.status)).filter_map(|card| {
        Some(Filed {
            by: card.field(Field::FiledBy)?.to_owned(),
            created: parse_time(&card.created),
            card: note(card),
        })
    });
    let workable = || cards().filter(|card| facts.claimant.can_work(card, &facts.board, now));
    let unstaffed = workable().filter_map(|card| {
        let name =
            card.chosen_agent().filter(|name| !machine_facts.machine.config.agents.contains_key(*name))?;
        Some((note(card), name.to_owned()))
    });
    let route = machine_facts.route(checkout, &facts.settings).0;
    let reviewer =
        facts.settings.reviewer().map(|name| Route::named(machine_facts.machine, &[name.to_owned()]));
    Contents {
        is_known: true,
        counts,
        workable: workable().count(),
        workable_since: workable().filter_map(|card| parse_time(&card.updated)).min(),
        in_progress: cards().filter(|card| card.status == "in-progress").map(|card| card.id).collect(),
        triage_cards: cards().filter(|card| card.has_tag(TRIAGE_TAG)).map(|card| card.id).collect(),
        blocked: cards().filter(|card| card.blocked).map(note).collect(),
        in_review: cards().filter(is_in_review).count(),
        set_aside: cards().filter(is_set_aside).map(note).collect(),
        unstaffed: unstaffed.collect(),
        lacking_code: lacking_code.collect(),
        stuck: stuck.collect(),
        hogs: hogs.collect(),
        filed: filed.collect(),
        red_base: facts.waits.red_base.clone(),
        forge_troubles: if facts.settings.forge.is_some() {
            forge::trouble(checkout, now)
        } else {
            Vec::new()
        },
        final_status: config.final_status().to_owned(),
        worktrees: kept_worktrees(machine_facts.machine, checkout, &facts, now),
        disabled: config.disabled().map(str::to_owned),
        running: facts.is_running(),
        runs: live_runs(&machine_facts.machine.config, checkout, &facts, now),
        cooldown: facts.state.cooldown(&facts.settings, now),
        last_wait: facts.state.cooldown_end.unwrap_or_default(),
        logins: [&route]
            .into_iter()
            .chain(&reviewer)
            .flat_map(|route| route.confined_accounts(&facts.settings))
            .map(|account| account.name.to_owned())
            .collect(),
        last_run: facts.state.last_run_at(now),
        staffing: staffing(machine_facts, checkout, &facts, now),
        warnings: facts.warnings,
    }
}

fn kept_worktrees(
    machine: &Machine,
    checkout: &Checkout,
    facts: &BoardFacts,
    now: Time,
) -> Vec<KeptWorktree> {
    let is_workable =
        |id| facts.board.cards.get(&id).is_some_and(|card| facts.claimant.can_work(card, &facts.board, now));
    let is_in_use = |card| facts.passes.running.iter().any(|pass| pass.card == Some(card));
    let worktrees = checkout.workspaces(&machine.config, &facts.settings).map(|workspaces| workspaces.list());
    worktrees
        .into_iter()
        .flatten()
        .filter(|worktree| !is_in_use(worktree.card))
        .map(|worktree| KeptWorktree {
            state: match worktree.has_own_work() {
                Ok(false) => WorktreeState::Clean,
                Ok(true) => WorktreeState::Uncommitted,
                Err(_) => WorktreeState::Unknown,
            },
            is_workable: is_workable(worktree.card) && !worktree.is_set_aside(),
            worktree,
        })
        .collect()
}

fn staffing(machine_facts: &MachineFacts, checkout: &Checkout, facts: &BoardFacts, now: Time) -> Staffing {
    let (route, gap) = machine_facts.route(checkout, &facts.settings);
    let agents = match route {
        Route::Nobody => return Staffing::Nobody,
        Route::Wait => return Staffing::Waiting("the assignment says WAIT".to_owned()),
        Route::Broken(problem) => return Staffing::Broken(problem),
        Route::Agents(agents) => agents,
    };
    let names: Vec<&str> = agents.iter().filter_map(|agent| agent.name.as_deref()).collect();
    let is_assigned = gap.is_none() && facts.settings.agents.is_empty();
    match (names.iter().find(|name| machine_facts.health.parked(name, now).is_none()), names.first()) {
        (Some(name), _) => Staffing::Named { name: (*name).to_owned(), failing: false },
        (None, None) => Staffing::Command,
        (None, Some(_)) if is_assigned => {
            Staffing::Waiting(format!("every assigned agent is failing ({})", names.join(", ")))
        }
        (None, Some(name)) => Staffing::Named { name: (*name).to_owned(), failing: true },
    }
}

/// The start of a text that may be long, on one line.
pub fn excerpt(whole: &str) -> String {
    let start = text::head(whole, LONGEST_EXCERPT);
    text::one_line(start) + if start.len() < whole.len() { "…" } else { "" }
}
