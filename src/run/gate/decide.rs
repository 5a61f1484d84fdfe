//! The one decision: given what is known of a board, what would run, or why nothing does. The tick, the
//! dry run, the status and the supervisor all ask here. Nothing in this file reads or writes anything.

use super::circumstances::Circumstances;
use super::staffing::{check_hours, staff, tagged_tickets};
use super::{BoardFacts, Hold, Plan, Reason, Route, idle};
use crate::agent::Agent;
use crate::base::clock::{self, Time};
use crate::base::text;
use crate::board::{CardId, Snapshot};
use crate::config::{Mode, OnIdle, Workspace};
use crate::run::{Handling, Occupancy, Ticket, Work};

/// The class of the cards that do not wait for a failing base to be mended.
const URGENT: &str = "expedite";

/// How far a supervisor has come with its job.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Start,
    /// What was unfinished has had its turn. A delivery that has to wait keeps no other card waiting.
    Resumed,
    /// The agent's pass is over, so only `on_drained` is still in question.
    AfterAgent,
}

pub fn decide(facts: &BoardFacts, work: &Work, phase: Phase, around: &Circumstances) -> Result<Plan, Hold> {
    let on_board = work.is_on_cards();
    if on_board && !facts.is_board {
        return Err(Reason::NoBoard.into());
    }
    check_allowed(facts, work, around.paused)?;
    let agents = match around.route {
        Route::Agents(agents) => Ok(agents.as_slice()),
        _ if matches!(work, Work::Shell { .. }) => Ok([].as_slice()),
        Route::Wait => Err(Reason::Waiting),
        Route::Broken(problem) => Err(Reason::Broken(problem.clone())),
        Route::Nobody => Err(Reason::NoAgent),
    };
    // A delivery goes on whatever became of the agent meanwhile.
    if phase == Phase::Start && facts.is_board && facts.has_unfinished_work() {
        return check_room(facts, facts.occupancy(work)).map(|()| Plan::Resume);
    }
    // A landing needs no agent either. But a board without any agent has not opted in, so nothing happens there.
    if matches!(work, Work::Settle) && !matches!(around.route, Route::Nobody) {
        check_room(facts, facts.occupancy(work))?;
        check_writable(facts)?;
        return Ok(Plan::Settle);
    }
    let agents = agents?;
    check_room(facts, facts.occupancy(work))?;
    check_checkout_free(facts)?;
    if on_board {
        check_ready(facts, around.now)?;
    }
    let cards = match work {
        Work::Resume | Work::Settle => return Err(Reason::NoWork(String::new()).into()),
        Work::Shell { .. } => return Ok(Plan::Shell),
        Work::Coordinator { .. } => Vec::new(),
        _ if phase == Phase::AfterAgent => {
            let force = matches!(work, Work::Board { force: true, .. });
            return hook(facts, force, around.now);
        }
        Work::Ticket(Ticket { card: None, .. }) => Vec::new(),
        Work::Ticket(Ticket { card: Some(id), .. }) if facts.is_in_hand(*id) => {
            return Err(Reason::Card(*id, "is with another run".to_owned()).into());
        }
        Work::Ticket(Ticket { card: Some(id), .. }) => {
            ticket(facts, *id, work, around.now)?;
            vec![*id]
        }
        Work::Board { first: Some(id), .. } if facts.settings.mode != Mode::Ticket => {
            if !tagged_tickets(facts, around.now).contains(id) {
                return Err(Reason::Card(*id, "is no longer workable".to_owned()).into());
            }
            vec![*id]
        }
        Work::Board { force, first } => {
            let tagged = tagged_tickets(facts, around.now);
            match trigger(facts, *force, *first, around.now) {
                Ok(Some(cards)) => cards,
                _ if !tagged.is_empty() => tagged,
                Err(hold) => return Err(hold),
                Ok(None) if *force && facts.settings.mode == Mode::Ticket => return Ok(Plan::NoTicket),
                Ok(None) => return hook(facts, false, around.now),
            }
        }
    };
    staff(facts, work, cards, agents, around)
}

/// Whether a drain may start its next run.
pub fn may_go_on(facts: &BoardFacts, work: &Work, agent: &Agent, around: &Circumstances) -> Result<(), Hold> {
    check_allowed(facts, work, around.paused)?;
    check_checkout_free(facts)?;
    check_ready(facts, around.now)?;
    check_hours(facts, around.now)?;
    (around.availability)(agent)
}

fn check_allowed(facts: &BoardFacts, work: &Work, paused: Option<&str>) -> Result<(), Reason> {
    if let Some(why) = &facts.distrust {
        return Err(Reason::Untrusted(why.clone()));
    }
    match (facts.board.config.disabled(), paused) {
        (Some(why), _) if !matches!(work, Work::Coordinator { .. }) => Err(Reason::Disabled(why.to_owned())),
        (_, Some(why)) => Err(Reason::Paused(why.to_owned())),
        _ => Ok(()),
    }
}

/// In the checkout, a check that is still to come needs the files as its run left them.
fn check_checkout_free(facts: &BoardFacts) -> Result<(), Reason> {
    match facts.submitted.first() {
        Some(card) if facts.settings.workspace == Workspace::Checkout => Err(Reason::Delivering(*card)),
        _ => Ok(()),
    }
}

fn check_room(facts: &BoardFacts, occupancy: Occupancy) -> Result<(), Hold> {
    let running = &facts.passes.running;
    let fits = match occupancy {
        Occupancy::Whole => false,
        Occupancy::OneOf(lanes) => running.iter().all(|pass| pass.shared) && running.len() < lanes as usize,
    };
    match running.first() {
        Some(pass) if !fits => Err(Reason::Locked(Some(format!(
            "process {}, since {}",
            pass.pid,
            clock::local_stamp(pass.started)
        )))
        .into()),
        _ if facts.is_locked => Err(Reason::Locked(None).into()),
        _ => Ok(()),
    }
}

fn check_ready(facts: &BoardFacts, now: Time) -> Result<(), Hold> {
    if let Some(wait) = facts.state.cooldown(&facts.settings, now) {
        return Err(Reason::Cooldown(wait.clone()).until(wait.until));
    }
    check_writable(facts)
}

fn check_writable(facts: &BoardFacts) -> Result<(), Hold> {
    match &facts.read_only {
        Some(why) => Err(Reason::ReadOnly(why.clone()).into()),
        None => Ok(()),
    }
}

/// `None` if no agent is called for. Otherwise the tickets to try, of which there are none outside ticket mode.
fn trigger(
    facts: &BoardFacts,
    force: bool,
    first: Option<CardId>,
    now: Time,
) -> Result<Option<Vec<CardId>>, Hold> {
    let settings = &facts.settings;
    let mut workable = if settings.mode == Mode::Ticket {
        facts.claimant.workable(&facts.board, now)
    } else {
        facts.untagged(now)
    };
    let has_changed = facts.state.hash.as_deref().unwrap_or_default() != facts.board.fingerprint;
    let regardless = force || settings.on_idle == OnIdle::AlwaysRun;
    let without_work = settings.mode != Mode::Ticket
        && (regardless || (settings.on_idle == OnIdle::OnChange && has_changed));
    if workable.is_empty() && !without_work {
        return Ok(None);
    }
    if settings.max_iterations == 0 {
        return Err(Reason::NoIterations.into());
    }
    if settings.mode == Mode::Ticket {
        // A dependency that is still in hand may yet turn out undelivered.
        let is_in_hand = |id: &CardId| facts.is_in_hand(*id);
        workable.retain(|id| !is_in_hand(id) && !facts.board.cards[id].depends_on.iter().any(is_in_hand));
        workable.sort_by_key(|id| (facts.state.gives_way_since(*id), Some(*id) != first));
        let wait = |id: &CardId| wait_of(facts, *id, Handling::ByTheBoard);
        let first_wait = workable.iter().find_map(wait);
        workable.retain(|id| wait(id).is_none());
        if workable.is_empty() {
            return Err(first_wait.unwrap_or_else(|| Reason::CardsTaken.into()));
        }
        return Ok(Some(workable));
    }
    match facts.state.resting_until(now) {
        Some(until) if !regardless && facts.state.rest_cards == Some(cards_digest(&facts.board)) => {
            Err(Reason::Resting.until(until))
        }
        _ => Ok(Some(Vec::new())),
    }
}

fn wait_of(facts: &BoardFacts, id: CardId, handling: Handling) -> Option<Hold> {
    let is_urgent = handling == Handling::ByTheCaller
        || facts.board.cards.get(&id).is_some_and(|card| card.class == URGENT);
    match &facts.waits.red_base {
        Some(failure) if !is_urgent => Some(Reason::RedBase(failure.clone()).into()),
        _ => facts.waits.cards.get(&id).map(|wait| wait.hold(id)),
    }
}

/// Whether this work may have the card. One that was asked for by name need not be workable, but a run on it must
/// be able to achieve something.
pub fn ticket(facts: &BoardFacts, id: CardId, work: &Work, now: Time) -> Result<(), Hold> {
    let (board, config) = (&facts.board, &facts.board.config);
    let why = match board.cards.get(&id) {
        None => "is not on the board".to_owned(),
        Some(card) if card.blocked => "is blocked".to_owned(),
        Some(card) if config.is_terminal(&card.status) => format!("is {}", card.status),
        Some(card) if card.awaits_merge(config, &facts.settings.skip_statuses) => {
            format!("waits in {}", card.status)
        }
        Some(card) => match card.live_claim(config, now) {
            Some(holder) if !facts.claimant.holds(card) => format!("is claimed by {holder}"),
            _ if matches!(work, Work::Board { .. }) && !facts.claimant.can_work(card, board, now) => {
                "is no longer workable".to_owned()
            }
            _ => return wait_of(facts, id, work.handling()).map_or(Ok(()), Err),
        },
    };
    Err(Reason::Card(id, why).into())
}

fn hook(facts: &BoardFacts, force: bool, now: Time) -> Result<Plan, Hold> {
    let (settings, state) = (&facts.settings, &facts.state);
    let (hash, cap) = (Some(&facts.board.fingerprint), settings.on_drained_max_rounds);
    let is_new = force || state.on_drained_hash.as_ref() != hash;
    let suppressed = !force && cap > 0 && state.on_drained_rounds.unwrap_or(0) >= cap;
    // The log hears of a suppression once for each state of the board, not once a minute.
    let is_noted = suppressed && state.on_drained_suppressed.as_ref() == hash;
    if settings.on_drained.is_none()
        || !is_new
        || is_noted
        || !facts.claimant.workable(&facts.board, now).is_empty()
    {
        return Err(Reason::NoWork(idle::open_cards(facts, now)).into());
    }
    check_room(facts, Occupancy::Whole)?;
    Ok(if suppressed { Plan::SuppressedHook } else { Plan::Hook })
}

/// Changes exactly when a card does; the fingerprint also changes with the activity log.
pub fn cards_digest(board: &Snapshot) -> String {
    text::digest(board.versions.iter().map(|(id, version)| format!("{id} {version}\n")).collect::<String>())
}

impl BoardFacts {
    /// Work that keeps to a card's own directory leaves the checkout alone.
    pub fn occupancy(&self, work: &Work) -> Occupancy {
        if self.settings.workspace == Workspace::Worktree
            && (work.is_on_cards() || matches!(work, Work::Resume))
        {
            Occupancy::OneOf(self.settings.parallel)
        } else {
            Occupancy::Whole
        }
    }
}
