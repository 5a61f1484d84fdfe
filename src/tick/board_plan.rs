//! What a tick is to do about one board: what to fetch first, and which passes to start.

use std::collections::BTreeSet;

use crate::base::clock::{self, Time};
use crate::board::{Card, CardId};
use crate::config::{Candidate, Mode, Workspace};
use crate::delivery::{self, Chore};
use crate::forge;
use crate::run::trust::Trust;
use crate::run::{BoardFacts, Checkout, Hold, Looked, MachineFacts, Plan, Route, Work};

/// What a tick keeps of a board. Its cards are dropped at once, so memory stays flat over any number of boards.
pub(super) struct BoardPlan {
    pub candidate: Candidate,
    pub next: Result<Plan, Hold>,
    pub last_run: Option<Time>,
    pub has_agent: bool,
    /// Whether the agent that would run is confined.
    pub confines: bool,
    pub wants_pull: bool,
    /// Whether a card waits for something that only a fetch of the code can show.
    pub wants_code: bool,
    pub wants_forge: bool,
    pub wants_packing: bool,
    /// What its cards in review call for, if it may be done now.
    pub chores: Vec<Chore>,
    /// If cards may be stacked, the workable ones that depend on others.
    pub stackable: Option<BTreeSet<CardId>>,
    /// One entry for each pass to start: the card that it should try first.
    pub passes: Vec<Option<CardId>>,
    /// What the assignment lacks for it, if it has work.
    pub unrouted: Option<String>,
    pub warnings: Vec<String>,
    /// For the passes that are to take a ticket.
    pub looked: Option<Looked>,
}

/// Whether a board's code is as fresh as this tick will make it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Code {
    ToBeFetched,
    Fresh,
}

impl BoardPlan {
    /// For a board that cannot be opened or read.
    fn unreadable(candidate: &Candidate, hold: Hold) -> BoardPlan {
        BoardPlan {
            candidate: candidate.clone(),
            next: Err(hold),
            last_run: None,
            // Whether it has one cannot be told, and its warning says more than an overview would.
            has_agent: true,
            confines: false,
            wants_pull: false,
            wants_code: false,
            wants_forge: false,
            chores: Vec::new(),
            stackable: None,
            passes: Vec::new(),
            unrouted: None,
            warnings: Vec::new(),
            looked: None,
            wants_packing: false,
        }
    }

    pub fn of(
        machine_facts: &MachineFacts,
        candidate: &Candidate,
        checkout: Result<&Checkout, Hold>,
        force: bool,
        code: Code,
    ) -> BoardPlan {
        let checkout = match checkout {
            Ok(checkout) => checkout,
            Err(hold) => return BoardPlan::unreadable(candidate, hold),
        };
        let facts = match BoardFacts::at_and_remember(machine_facts.machine, checkout) {
            Ok(facts) => facts,
            // The remote may have the repair for a broken board config.
            Err(error) => {
                let is_stranger = Trust::of(&machine_facts.machine.config, checkout).is_stranger();
                let wants_pull = !is_stranger && checkout.has_remote() && checkout.snapshot().is_err();
                return BoardPlan { wants_pull, ..BoardPlan::unreadable(candidate, Hold::broken(error)) };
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
