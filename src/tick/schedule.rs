//! Pulls the boards side by side and hands those with work to a scheduler, the longest-waiting first. A slow remote
//! keeps its board's place in line for a moment only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::BoardPlan;
use crate::config::{Config, KarrFile};
use crate::git;
use crate::run::{Checkout, Hold, Job, JobResult, Machine, MachineFacts, Plan, Work, enter_board};
use crate::supervisor::{Limits, Scheduler};

/// Pulls mostly wait for the network.
const PULLERS: usize = 32;
/// How long a board with work waits for the pulls of those ahead of it in line.
const COURTESY: Duration = Duration::from_millis(750);
const BEAT: Duration = Duration::from_millis(20);

/// A board with its place in line.
type Ranked = (usize, BoardPlan);

/// Works the boards. Returns those that have work and no route.
pub(super) fn work(
    machine: &Machine,
    force: bool,
    limits: Limits,
    mut boards: Vec<BoardPlan>,
) -> Vec<(PathBuf, String)> {
    boards.sort_by_key(|board| board.last_run);
    let (to_pull, local): (Vec<Ranked>, Vec<Ranked>) =
        boards.into_iter().enumerate().partition(|(_, board)| board.wants_pull || board.wants_code);
    let mut pulling: BTreeSet<usize> = to_pull.iter().map(|(rank, _)| *rank).collect();
    let mut seen: BTreeMap<usize, BoardPlan> = local.into_iter().collect();
    let (machine_facts, to_pull) = (MachineFacts::take(machine), Mutex::new(to_pull.into_iter()));
    let (mut scheduler, mut unrouted, began) =
        (Scheduler::with_limits(machine, limits), Vec::new(), Instant::now());
    std::thread::scope(|scope| {
        let (done, pulled) = mpsc::channel();
        for _ in 0..PULLERS.min(pulling.len()) {
            let (done, machine_facts, to_pull) = (done.clone(), &machine_facts, &to_pull);
            scope.spawn(move || {
                let next =
                    || if machine.stop.signal().is_some() { None } else { to_pull.lock().ok()?.next() };
                while let Some((rank, board)) = next() {
                    let _ = done.send((rank, pull(machine_facts, board, force)));
                }
            });
        }
        drop(done);
        while !(pulling.is_empty() && seen.is_empty() && scheduler.is_idle()) {
            let first_awaited = if began.elapsed() < COURTESY {
                pulling.first().copied().unwrap_or(usize::MAX)
            } else {
                usize::MAX
            };
            for (rank, board) in seen.extract_if(..first_awaited, |_, _| true) {
                unrouted.extend(board.unrouted.clone().map(|gap| (board.candidate.path.clone(), gap)));
                enlist(machine, &mut scheduler, rank, board, force);
            }
            if let Some((board, result)) = scheduler.poll(BEAT) {
                report(machine, &board, result);
            }
            if machine.stop.signal().is_some() {
                // Again and again, as a pull may have begun just after the signal.
                git::interrupt();
            }
            match pulled.recv_timeout(if scheduler.is_idle() { BEAT } else { Duration::ZERO }) {
                Ok(first) => seen.extend(
                    [first]
                        .into_iter()
                        .chain(pulled.try_iter())
                        .inspect(|(rank, _)| _ = pulling.remove(rank)),
                ),
                Err(mpsc::RecvTimeoutError::Disconnected) => pulling.clear(),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        }
    });
    unrouted
}

fn pull(machine_facts: &MachineFacts, board: BoardPlan, force: bool) -> BoardPlan {
    let _board = enter_board(&board.candidate.path);
    let checkout = Checkout::open(&machine_facts.machine.config, &board.candidate).map_err(Hold::broken);
    let pulled = checkout.and_then(|checkout| {
        // What is unfinished is saved even without the network, and looks at the remote by itself.
        if !matches!(board.next, Ok(Plan::Resume)) {
            checkout.pull()?;
        }
        if board.wants_code {
            fetch_code(&machine_facts.machine.config, &checkout).unwrap_or_else(|error| warn!("{error:#}"));
        }
        Ok(checkout)
    });
    match pulled {
        Ok(checkout) => BoardPlan::of(machine_facts, &board.candidate, Ok(&checkout), force),
        Err(hold) => BoardPlan { next: Err(hold), ..board },
    }
}

fn fetch_code(config: &Config, checkout: &Checkout) -> Result<()> {
    let (settings, _) = KarrFile::read(&checkout.path)?.settings(config)?;
    checkout
        .workspaces(config, &settings)
        .map_or(Ok(()), |workspaces| workspaces.fetch(settings.base.as_deref()).map(drop))
}

fn enlist(machine: &Machine, scheduler: &mut Scheduler<PathBuf>, rank: usize, board: BoardPlan, force: bool) {
    if machine.stop.signal().is_some() {
        return;
    }
    let path = &board.candidate.path;
    board.warnings.iter().for_each(|warning| warn!("{warning}"));
    if let Err(hold) = &board.next {
        machine.report_skip(path, hold);
    }
    // Every board gets its first card started before any gets a second.
    for (lane, first) in board.passes().into_iter().enumerate() {
        scheduler.add_ranked((lane << 24) + rank, path.clone(), Job::new(path, Work::Board { force, first }));
    }
}

fn report(machine: &Machine, board: &std::path::Path, result: JobResult) {
    match result {
        JobResult::Held(hold) => machine.report_skip(board, &hold),
        JobResult::Failed(problem) => warn!("error in {}: {problem}", board.display()),
        JobResult::Killed => warn!(
            "error in {}: its supervisor was killed; the run was ended, and the next tick goes on",
            board.display()
        ),
        JobResult::Ran(_) | JobResult::NeverStarted | JobResult::Interrupted => {}
    }
}
