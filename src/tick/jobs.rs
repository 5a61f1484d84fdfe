//! The jobs that a tick gives its scheduler: each board's first ones, and those that the end of one gives rise to.
//! A board's cards in review are settled before its agent starts, which then builds on what has landed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use tracing::warn;

use super::board_plan::{BoardPlan, Code};
use crate::board::CardId;
use crate::config::Candidate;
use crate::run::{Checkout, Hold, Job, JobResult, Machine, MachineFacts, Work, enter_board};
use crate::supervisor::{Limits, Scheduler};

pub(super) struct Jobs<'a> {
    machine: &'a Machine,
    force: bool,
    scheduler: Scheduler<'a, (PathBuf, Then)>,
    /// The boards that are looked at again when one of their jobs ends.
    followed: BTreeMap<PathBuf, Followed>,
}

/// What may follow a job.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    /// The board's turn, which has yet to come.
    ItsTurn,
    /// Runs on the cards that have become workable.
    NewCards,
}

struct Followed {
    candidate: Candidate,
    rank: usize,
    /// The dependent cards that have been workable in this tick. Each gives rise to one job at most, so the tick ends.
    seen: BTreeSet<CardId>,
}

impl<'a> Jobs<'a> {
    pub fn new(machine: &'a Machine, force: bool, limits: Limits) -> Jobs<'a> {
        Jobs { machine, force, scheduler: Scheduler::new(machine, limits), followed: BTreeMap::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.scheduler.is_idle()
    }

    pub fn add_board(&mut self, rank: usize, board: BoardPlan) {
        if self.machine.stop.signal().is_some() {
            return;
        }
        board.warnings.iter().for_each(|warning| warn!("{warning}"));
        let path = &board.candidate.path;
        if board.stackable.is_some() || !board.chores.is_empty() {
            let followed = Followed {
                candidate: board.candidate.clone(),
                rank,
                seen: board.stackable.clone().unwrap_or_default(),
            };
            self.followed.insert(path.clone(), followed);
        }
        if board.chores.is_empty() {
            self.give_turn(rank, &board);
        } else {
            self.scheduler.add_ranked(rank, (path.clone(), Then::ItsTurn), Job::new(path, Work::Settle));
        }
    }

    /// Waits at most `patience` for a job to end, and deals with that.
    pub fn poll(&mut self, patience: Duration) {
        let Some(((path, then), result)) = self.scheduler.poll(patience) else { return };
        // A job that was held may still have finished an earlier delivery first, and so have made cards workable.
        let is_sound = matches!(result, JobResult::Ran(_) | JobResult::Held(_));
        match result {
            // The board's turn meets the same hold, and tells of it.
            JobResult::Held(_) if then == Then::ItsTurn => {}
            JobResult::Held(hold) => self.machine.report_skip(&path, &hold),
            JobResult::Failed(problem) => warn!("error in {}: {problem}", path.display()),
            JobResult::Killed => warn!(
                "error in {}: its supervisor was killed; the run was ended, and the next tick goes on",
                path.display()
            ),
            JobResult::Ran(_) | JobResult::NeverStarted | JobResult::Interrupted => {}
        }
        if (is_sound || then == Then::ItsTurn) && self.machine.stop.signal().is_none() {
            self.follow(path, then);
        }
    }

    fn give_turn(&mut self, rank: usize, board: &BoardPlan) {
        let path = &board.candidate.path;
        if let Err(hold) = &board.next {
            self.machine.report_skip(path, hold);
        }
        // Every board gets its first card started before any gets a second.
        for (lane, first) in board.passes.iter().copied().enumerate() {
            let job = Job {
                looked: board.looked.clone(),
                ..Job::new(path, Work::Board { force: self.force, first })
            };
            self.scheduler.add_ranked((lane << 24) + rank, (path.clone(), Then::NewCards), job);
        }
    }

    fn follow(&mut self, path: PathBuf, then: Then) {
        let Some(Followed { candidate, rank, seen }) = self.followed.get_mut(&path) else { return };
        let _board = enter_board(&path);
        let checkout = Checkout::open(&self.machine.config, candidate).map_err(Hold::broken);
        let (machine_facts, force) = (MachineFacts::take(self.machine), self.force && then == Then::ItsTurn);
        let board = BoardPlan::of(
            &machine_facts,
            candidate,
            checkout.as_ref().map_err(Clone::clone),
            force,
            Code::Fresh,
        );
        let new_cards =
            Vec::from_iter(board.stackable.iter().flatten().copied().filter(|card| seen.insert(*card)));
        if then == Then::ItsTurn {
            let rank = *rank;
            return self.give_turn(rank, &board);
        }
        // These queue behind the other boards, so that one long feature keeps none of them from its turn.
        for card in new_cards {
            let job = Job::new(&path, Work::Board { force: false, first: Some(card) });
            self.scheduler.add((path.clone(), Then::NewCards), job);
        }
    }
}
