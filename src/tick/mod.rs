//! One tick: discover the boards, pull them, sweep triage, work the boards in fair order, coordinate, notify
//! and pack. A board's trouble is reported and never keeps another from its turn.

mod boards;
mod line;
mod mailbox;
mod schedule;
mod upkeep;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use tracing::{info, warn};

pub use boards::{each_board, find_board};
use schedule::Leftovers;

use crate::agent::Walls;
use crate::base::clock::{self, Time};
use crate::board::{Card, CardId};
use crate::config::{Candidate, Mode, Workspace, board_name};
use crate::delivery::{self, Chore};
use crate::run::trust::{self, Trust};
use crate::run::{self, BoardFacts, Checkout, Hold, Looked, Machine, MachineFacts, Plan, Route, Work};
use crate::supervisor::Limits;
use crate::{forge, hub, notify, triage};

pub struct Tick<'a> {
    machine: &'a Machine,
    force: bool,
    limits: Limits,
    hub_pull: hub::HubPull,
    /// In discovery order.
    boards: Vec<BoardPlan>,
}

/// What a tick keeps of a board. Its cards are dropped at once, so memory stays flat over any number of boards.
struct BoardPlan {
    candidate: Candidate,
    next: Result<Plan, Hold>,
    last_run: Option<Time>,
    has_agent: bool,
    /// Whether the agent that would run is confined.
    confines: bool,
    wants_pull: bool,
    /// Whether a card waits for something that only a fetch of the code can show.
    wants_code: bool,
    wants_forge: bool,
    wants_packing: bool,
    /// What its cards in review call for, if it may be done now.
    chores: Vec<Chore>,
    /// If cards may be stacked, the workable ones that depend on others.
    stackable: Option<BTreeSet<CardId>>,
    /// One entry for each pass to start: the card that it should try first.
    passes: Vec<Option<CardId>>,
    /// What the assignment lacks for it, if it has work.
    unrouted: Option<String>,
    warnings: Vec<String>,
    /// For the passes that are to take a ticket.
    looked: Option<Looked>,
}

/// Whether a board's code is as fresh as this tick will make it.
#[derive(Clone, Copy, PartialEq)]
enum Code {
    ToBeFetched,
    Fresh,
}

impl<'a> Tick<'a> {
    /// Looks at every board, after ending whatever killed runs left behind. Fails if there is no board.
    pub fn begin(machine: &'a Machine, force: bool) -> Result<Tick<'a>> {
        machine.stop.catch_signals()?;
        let (limits, hub_pull) = hub::before_tick(machine);
        let machine_facts = MachineFacts::take(machine);
        machine_facts.warnings().iter().for_each(|warning| warn!("{warning}"));
        let code = if machine.dry_run { Code::Fresh } else { Code::ToBeFetched };
        let boards = each_board(&machine.config, |candidate, checkout| {
            if let Ok(checkout) = &checkout
                && !machine.dry_run
                && let trust = Trust::of(&machine.config, checkout)
                && !trust.is_stranger()
            {
                run::end_orphans(checkout);
                trust.end_dead_watches();
                trust.remember();
            }
            BoardPlan::of(&machine_facts, candidate, checkout.as_ref().map_err(Clone::clone), (force, code))
        });
        if !machine.dry_run {
            trust::note_first_tick(&machine.config);
        }
        Ok(Tick { machine, force, limits, hub_pull, boards: boards? })
    }

    /// Execution is opt-in; without any agent a tick only shows the boards.
    pub fn has_agent(&self) -> bool {
        let for_triage = self
            .machine
            .config
            .triage
            .as_ref()
            .is_some_and(|triage| triage.agent.is_some() || self.boards.is_empty());
        for_triage || self.boards.iter().any(|board| board.has_agent)
    }

    pub fn run(self) {
        let Tick { machine, force, limits, hub_pull, boards } = self;
        triage::sweep_in_tick(machine);
        let left = if machine.dry_run {
            Leftovers { unrouted: rehearse(machine, boards), to_pack: Vec::new() }
        } else {
            schedule::work(machine, force, limits, boards)
        };
        hub::after_tick(machine, hub_pull, left.unrouted);
        if machine.stop.signal().is_none() && !machine.dry_run {
            notify::deliver(&machine.config);
            upkeep::pack(machine, left.to_pack);
        }
    }
}

/// Says what each board would do. Returns the unrouted ones.
fn rehearse(machine: &Machine, boards: Vec<BoardPlan>) -> Vec<(PathBuf, String)> {
    for board in &boards {
        board.warnings.iter().for_each(|warning| warn!("{warning}"));
        let name = board_name(&board.candidate.path);
        if board.wants_forge {
            machine.say(format!("{name}: would ask its forge for news"));
        }
        board
            .chores
            .iter()
            .filter(|chore| !matches!(chore, Chore::Tidy(_)))
            .for_each(|chore| machine.say(format!("{name}: would {chore}")));
        match &board.next {
            Ok(plan) => machine.say(format!("{name}: would run {plan}")),
            Err(hold) => machine.say(format!("{name}: skip -- {hold}")),
        }
        if let Ok(Plan::Agent { agent, .. }) = &board.next {
            let named = agent.name.as_ref().map(|name| format!("agent={name} ")).unwrap_or_default();
            let walls = if board.confines { Walls::Ours } else { Walls::ItsOwn(&[]) };
            info!("START {named}command={}\nDRY-RUN (skipped)", agent.command_line(walls, None));
        }
    }
    boards.into_iter().filter_map(|board| Some((board.candidate.path, board.unrouted?))).collect()
}

impl BoardPlan {
    fn of(
        machine_facts: &MachineFacts,
        candidate: &Candidate,
        checkout: Result<&Checkout, Hold>,
        (force, code): (bool, Code),
    ) -> BoardPlan {
        let unseen = |hold, wants_pull| BoardPlan {
            candidate: candidate.clone(),
            next: Err(hold),
            last_run: None,
            // Whether it has one cannot be told, and its warning says more than an overview would.
            has_agent: true,
            confines: false,
            wants_pull,
            wants_code: false,
            wants_forge: false,
            chores: Vec::new(),
            stackable: None,
            passes: Vec::new(),
            unrouted: None,
            warnings: Vec::new(),
            looked: None,
            wants_packing: false,
        };
        let checkout = match checkout {
            Ok(checkout) => checkout,
            Err(hold) => return unseen(hold, false),
        };
        let facts = match BoardFacts::at_and_remember(machine_facts.machine, checkout) {
            Ok(facts) => facts,
            // The remote may have the repair for a broken board config.
            Err(error) => {
                let is_stranger = Trust::of(&machine_facts.machine.config, checkout).is_stranger();
                let wants_pull = !is_stranger && checkout.has_remote() && checkout.snapshot().is_err();
                return unseen(Hold::broken(error), wants_pull);
            }
        };
        let next = machine_facts.next(checkout, &facts, &Work::Board { force, first: None });
        let (route, gap) = machine_facts.route(checkout, &facts.settings);
        let is_open = facts.is_board && facts.distrust.is_none() && facts.board.config.disabled().is_none();
        let has_work = || is_open && !facts.claimant.workable(&facts.board, clock::now()).is_empty();
        // The coordinator may give a board its first agent, and hears only of boards that have work.
        let may_get_agent = is_open && gap.is_some() && machine_facts.machine.roster.coordinator().is_some();
        let is_worth_a_pull = next
            .as_ref()
            .err()
            .is_none_or(|hold| hold.is_worth_a_pull() || (may_get_agent && !facts.is_running()));
        let (config, settings) = (&machine_facts.machine.config, &facts.settings);
        let may_settle =
            || matches!(machine_facts.next(checkout, &facts, &Work::Settle), Ok(Plan::Settle | Plan::Resume));
        let watches_the_base = delivery::unmerged(&facts).next().is_some() && may_settle();
        let is_too_early = watches_the_base && code == Code::ToBeFetched;
        let mut chores = if is_too_early { Vec::new() } else { delivery::chores(config, checkout, &facts) };
        if !chores.is_empty() && !may_settle() {
            chores.clear();
        }
        let stacks = settings.workspace == Workspace::Worktree && settings.stack > 0;
        let dependents = || {
            let workable = facts.claimant.workable(&facts.board, clock::now()).into_iter();
            workable.filter(|id| !facts.board.cards[id].depends_on.is_empty()).collect()
        };
        let can_start = |first| machine_facts.next(checkout, &facts, &Work::Board { force, first }).is_ok();
        let has_agent = facts.is_board && (!matches!(route, Route::Nobody) || facts.distrust.is_some());
        BoardPlan {
            wants_forge: has_agent && forge::is_due(machine_facts.machine, checkout, &facts),
            chores,
            stackable: stacks.then(dependents),
            passes: passes(&next, &facts, &can_start),
            candidate: candidate.clone(),
            last_run: facts.state.last_run_at(clock::now()),
            has_agent,
            confines: matches!(&next, Ok(Plan::Agent { agent, .. }) if facts.settings.confines(agent)),
            wants_pull: (is_worth_a_pull || watches_the_base) && checkout.has_remote(),
            wants_code: watches_the_base || (is_worth_a_pull && facts.waits.depend_on_the_base()),
            unrouted: if may_get_agent && has_work() { gap } else { None },
            // Git may run any program that a stranger's settings name.
            wants_packing: facts.is_board
                && facts.distrust.is_none()
                && checkout.repo().is_some_and(|repo| next.is_ok() || repo.is_untidy()),
            looked: None,
            warnings: facts.warnings,
            next,
        }
    }
}

/// `can_start` asks the gate about a pass that begins with this card.
fn passes(
    next: &Result<Plan, Hold>,
    facts: &BoardFacts,
    can_start: &dyn Fn(Option<CardId>) -> bool,
) -> Vec<Option<CardId>> {
    let settings = &facts.settings;
    let is_tagged = |card: &Card| card.chosen_agent().is_some();
    match next {
        Ok(Plan::Agent { cards, others, .. })
            if settings.workspace == Workspace::Worktree && settings.parallel > 1 =>
        {
            cards.iter().chain(others).take(settings.parallel as usize).copied().map(Some).collect()
        }
        // An agent that picks its own cards has one pass for all of them, and each tagged card has one beside that.
        Ok(Plan::Agent { .. }) | Err(_)
            if settings.mode != Mode::Ticket && facts.board.cards.values().any(is_tagged) =>
        {
            let workable = facts.claimant.workable(&facts.board, clock::now());
            let mut seen = BTreeSet::new();
            let firsts = workable.iter().map(|id| is_tagged(&facts.board.cards[id]).then_some(*id));
            let is_called_for = matches!(next, Ok(Plan::Agent { cards, .. }) if cards.is_empty());
            let firsts =
                firsts.filter(|first| first.is_some() || is_called_for).chain(is_called_for.then_some(None));
            let most = if settings.mode == Mode::Drain { settings.max_iterations as usize } else { 1 };
            firsts.filter(|first| seen.insert(*first) && can_start(*first)).take(most).collect()
        }
        Ok(_) => vec![None],
        Err(_) => Vec::new(),
    }
}
