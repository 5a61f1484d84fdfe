//! Pulls the boards side by side and hands those with work to a scheduler, the longest-waiting first. A slow remote
//! keeps its board's place in line for a moment only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::board_plan::{BoardPlan, Code};
use super::jobs::Jobs;
use super::mailbox::HubMailbox;
use crate::config::{Candidate, KarrFile};
use crate::git::Look;
use crate::run::{BoardFacts, Checkout, Hold, Looked, Machine, MachineFacts, Plan, enter_board};
use crate::supervisor::Limits;
use crate::{delivery, forge, git};

/// Pulls mostly wait for the network.
const PULLERS: usize = 32;
/// How long a board with work waits for the pulls of those ahead of it in line.
const COURTESY: Duration = Duration::from_millis(750);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A board with its place in line.
type Ranked = (usize, BoardPlan);

/// What the boards leave for the end of the tick.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Those that have work and no route, with what the assignment lacks.
    pub unrouted: Vec<(PathBuf, String)>,
    pub to_pack: Vec<Candidate>,
}

pub(super) fn work(machine: &Machine, force: bool, limits: Limits, mut boards: Vec<BoardPlan>) -> Leftovers {
    boards.sort_by_key(|board| board.last_run);
    let (to_pull, local): (Vec<Ranked>, Vec<Ranked>) = boards
        .into_iter()
        .enumerate()
        .partition(|(_, board)| board.wants_pull || board.wants_code || board.wants_forge);
    let mut pulling: BTreeSet<usize> = to_pull.iter().map(|(rank, _)| *rank).collect();
    let mut seen: BTreeMap<usize, BoardPlan> = local.into_iter().collect();
    let (machine_facts, to_pull) = (MachineFacts::take(machine), Mutex::new(to_pull.into_iter()));
    let (mut jobs, mut left, began) =
        (Jobs::new(machine, force, limits), Leftovers::default(), Instant::now());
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
        while !(pulling.is_empty() && seen.is_empty() && jobs.is_idle()) {
            let first_awaited = if began.elapsed() < COURTESY {
                pulling.first().copied().unwrap_or(usize::MAX)
            } else {
                usize::MAX
            };
            for (rank, board) in seen.extract_if(..first_awaited, |_, _| true) {
                if board.wants_packing {
                    left.to_pack.push(board.candidate.clone());
                }
                left.unrouted.extend(board.unrouted.clone().map(|gap| (board.candidate.path.clone(), gap)));
                jobs.add_board(rank, board);
            }
            jobs.poll(POLL_INTERVAL);
            if machine.stop.signal().is_some() {
                // Again and again, as a pull may have begun just after the signal.
                git::interrupt();
            }
            match pulled.recv_timeout(if jobs.is_idle() { POLL_INTERVAL } else { Duration::ZERO }) {
                Ok(first) => {
                    for (rank, board) in [first].into_iter().chain(pulled.try_iter()) {
                        pulling.remove(&rank);
                        seen.insert(rank, board);
                    }
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => pulling.clear(),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
        }
    });
    left
}

fn pull(machine_facts: &MachineFacts, board: BoardPlan, force: bool) -> BoardPlan {
    let _board = enter_board(&board.candidate.path);
    let checkout = Checkout::open(&machine_facts.machine.config, &board.candidate).map_err(Hold::broken);
    match checkout.and_then(|checkout| plan_afresh(machine_facts, &checkout, &board, force)) {
        Ok(Some(planned)) => planned,
        Ok(None) => board,
        Err(hold) => BoardPlan { next: Err(hold), chores: Vec::new(), passes: Vec::new(), ..board },
    }
}

/// `None` if the board has nothing to do, and the remote has nothing to say to that.
fn plan_afresh(
    machine_facts: &MachineFacts,
    checkout: &Checkout,
    board: &BoardPlan,
    force: bool,
) -> Result<Option<BoardPlan>, Hold> {
    let machine = machine_facts.machine;
    // What is unfinished is saved even without the network, and looks at the remote by itself.
    let mut pulled = if matches!(board.next, Ok(Plan::Resume)) { None } else { checkout.pull()? };
    if board.wants_forge {
        forge::poll(machine, checkout, &HubMailbox(&machine.config));
        // That may have taken minutes, and may have moved the base.
        pulled = None;
    }
    if board.next.is_err() && !board.wants_code && pulled.as_ref().is_some_and(|pulled| !pulled.has_news) {
        return Ok(None);
    }
    let look = pulled.map(|pulled| pulled.look);
    let plan = |code| BoardPlan::of(machine_facts, &board.candidate, Ok(checkout), force, code);
    // The pull may have brought the first card that calls for the code.
    let planned = if !board.wants_code
        && let planned = plan(Code::ToBeFetched)
        && !planned.wants_code
    {
        planned
    } else {
        fetch_code(machine, checkout, look.as_ref());
        plan(Code::Fresh)
    };
    // Chores run before the ticket and may change the remote, after which the look would be out of date.
    let is_for_a_ticket = planned.next.as_ref().is_ok_and(Plan::is_a_ticket) && planned.chores.is_empty();
    if !is_for_a_ticket {
        return Ok(Some(planned));
    }
    let looked = look.and_then(|look| {
        let (settings, _) = KarrFile::read(&checkout.path).ok()?.settings(&machine.config).ok()?;
        Some(Looked::after(&look, &machine.config, checkout, &settings))
    });
    Ok(Some(BoardPlan { looked, ..planned }))
}

/// Without the network, cards in review only wait a little longer, which is not worth a mail every minute.
fn fetch_code(machine: &Machine, checkout: &Checkout, look: Option<&Look>) {
    let Ok(facts) = BoardFacts::at(machine, checkout) else { return };
    match delivery::fetch_for((&machine.config, checkout, &facts), delivery::unmerged(&facts), look) {
        Err(error) if facts.waits.depend_on_the_base() => warn!("{error:#}"),
        Err(error) => info!("{error:#}"),
        Ok(()) => {}
    }
}
