//! Getting hold of one card before an agent is started on it: its lock here, its lease on the remote, and its
//! worktree. Nothing in this file costs an agent run, and a card that cannot be had is passed over for the next.

use anyhow::Result;
use tracing::{info, warn};

use super::worktrees::{self, Ready};
use crate::base::lock::Lock;
use crate::base::{clock, secrets, text};
use crate::board::CardId;
use crate::config::Workspace;
use crate::exec::Interrupted;
use crate::git::Look;
use crate::run::lease::Lease;
use crate::run::{self, AfterFailedSetup, Halt, Handling, Hold, Looked, Pass, Reason, Work, record};
use crate::workspace::{self, Base};

/// If this many cards in a row cannot be set up, the trouble is hardly theirs, and the others can wait a tick.
const MOST_FAILURES: usize = 3;

/// A card that is the pass's for as long as this lives.
pub struct Taken {
    pub card: CardId,
    pub worktree: Option<Ready>,
    _lock: Lock,
}

enum Try {
    Taken(Box<Taken>),
    PassedOver(Hold),
    Failed(Hold),
}

/// What came of asking for a card's lease.
#[derive(Clone, Copy, PartialEq)]
enum Leased {
    /// It is ours, and the card is as the last look found it.
    AsLastSeen,
    /// It is ours, or none is needed, but the card may have changed since the last look.
    NeedsPull,
    ToAnother,
}

/// Takes the first of the cards that can be had.
pub fn take(pass: &mut Pass, work: &Work, cards: &[CardId], looked: Option<&Looked>) -> Result<Taken, Halt> {
    let (mut obstacle, mut failures) = (Hold::from(Reason::CardsTaken), 0);
    for &card in cards {
        let tried = try_card(pass, work, card, looked);
        if !matches!(tried, Ok(Try::Taken(_))) {
            let_go(pass)?;
        }
        let hold = match tried? {
            Try::Taken(taken) => {
                report(&obstacle);
                pass.event(format!("TICKET task#{card}"));
                return Ok(*taken);
            }
            Try::PassedOver(hold) => hold,
            Try::Failed(hold) => {
                failures += 1;
                hold
            }
        };
        // The caller hears of the last obstacle, unless an earlier one is trouble and this one is not.
        if hold.is_trouble() || !obstacle.is_trouble() {
            report(&std::mem::replace(&mut obstacle, hold));
        }
        if failures == MOST_FAILURES {
            break;
        }
    }
    Err(obstacle.into())
}

fn report(obstacle: &Hold) {
    if obstacle.is_trouble() {
        warn!("{obstacle}");
    }
}

fn try_card(pass: &mut Pass, work: &Work, id: CardId, looked: Option<&Looked>) -> Result<Try, Halt> {
    let (checkout, taken_by_others) = (pass.checkout, || Ok(Try::PassedOver(Reason::CardsTaken.into())));
    let Some(lock) = run::card_lock(checkout, id)? else { return taken_by_others() };
    // A killed supervisor loses its lock, but may have left work to save or a delivery to finish.
    if record::is_with_another(checkout, id, &pass.record) || checkout.submitted().contains(&id) {
        return taken_by_others();
    }
    let uses_worktree = pass.facts.settings.workspace == Workspace::Worktree;
    if uses_worktree
        && let Some(repo) = checkout.repo()
        && let Some(place) = repo.place_of(&workspace::branch(id))?
        && !pass.workspaces()?.worktree(id).is_at(&place)
    {
        return Ok(Try::PassedOver(Reason::Unprepared(format!(
            "card #{id} in {}: its branch {} is checked out in {place}; switch to another branch there, or run \
             `git worktree prune` if that is gone",
            checkout.path.display(),
            workspace::branch(id)
        )).into()));
    }
    let (looked, pulled) = match win_lease(pass, id, looked)? {
        Leased::ToAnother => {
            info!("card #{id} in {} is leased to another machine", checkout.path.display());
            return taken_by_others();
        }
        Leased::AsLastSeen => (looked, None),
        // Whoever had the card before may have finished or claimed it.
        Leased::NeedsPull => (None, checkout.pull()?),
    };
    let look = pulled.as_ref().map(|pulled| &pulled.look);
    let base = if uses_worktree { Some(fetch_base(pass, id, looked, look)?) } else { None };
    pass.refresh()?;
    if let Err(hold) = run::ticket(&pass.facts, id, work, clock::now()) {
        return Ok(Try::PassedOver(hold));
    }
    pass.record.notes.running.card = Some(id);
    let Some(base) = base else {
        pass.record.save()?;
        return Ok(Try::Taken(Box::new(Taken { card: id, worktree: None, _lock: lock })));
    };
    pass.record.notes.unsaved = Some(pass.workspaces()?.worktree(id).dir().to_owned());
    pass.record.save()?;
    pass.log_apart(Some(id))?;
    let (card, place) = (pass.facts.board.cards[&id].clone(), pass.place(Some(id), work.variables()));
    match worktrees::prepare(pass, &card, &base, place) {
        Ok(ready) => {
            pass.remember(|state| state.setup_failures.remove(&id));
            Ok(Try::Taken(Box::new(Taken { card: id, worktree: Some(ready), _lock: lock })))
        }
        Err(_) if pass.machine.stop.signal().is_some() => Err(Halt::Failed(Interrupted.into())),
        Err(error) => Ok(Try::Failed(put_off(pass, id, work.handling(), &error)?)),
    }
}

fn win_lease(pass: &Pass, card: CardId, looked: Option<&Looked>) -> Result<Leased, Halt> {
    let Some(board) = pass.checkout.shared_board() else { return Ok(Leased::NeedsPull) };
    let claim = pass.facts.claimant.name_for(Some(card));
    let lease = Lease::new(card, &pass.record.id, &claim, &pass.facts.settings);
    let is_covered = || looked.is_some_and(|looked| looked.covers(card, clock::now()));
    let leased = match board.pins_for(card)? {
        Some(pins) if is_covered() && lease.win_if_unchanged(board.repo(), &pins, clock::now())? => {
            // The push itself may have taken long.
            if is_covered() { Leased::AsLastSeen } else { Leased::NeedsPull }
        }
        _ if lease.win(board.repo(), clock::now())? => Leased::NeedsPull,
        _ => Leased::ToAnother,
    };
    pass.remote.hold((leased != Leased::ToAnother).then_some(lease));
    Ok(leased)
}

/// No card has a base if this fails, so it holds the whole board. One that has a worktree can go on without it.
fn fetch_base(pass: &Pass, card: CardId, looked: Option<&Looked>, look: Option<&Look>) -> Result<Base, Halt> {
    let unprepared = |error| Reason::Unprepared(format!("no worktree for card #{card}: {error:#}"));
    let (workspaces, setting) = (pass.workspaces().map_err(unprepared)?, pass.facts.settings.base.as_deref());
    if let Some(base) = looked.and_then(|looked| workspaces.known_base(Some(looked.base(setting)?))) {
        return Ok(base);
    }
    workspaces.fetch_after(look, setting).or_else(|error| match workspaces.known_base(setting) {
        Some(base) if workspaces.worktree(card).exists() => Ok(base),
        _ => Err(unprepared(error).into()),
    })
}

/// Gives up the card that the pass has in hand, if any. Its lease is freed now, unless the remote lacks something.
fn let_go(pass: &mut Pass) -> Result<()> {
    let (card, lease) = (pass.record.notes.running.card.take(), pass.remote.lease());
    pass.record.notes.unsaved = None;
    pass.remote.hold(None);
    pass.log_apart(None)?;
    if card.is_some() {
        pass.record.save_if_possible();
    } else if let (Some(lease), Some(repo)) = (lease, pass.checkout.repo())
        && pass.machine.stop.signal().is_none()
    {
        // The end of the pass tries again.
        lease.free(repo).unwrap_or_else(|error| info!("{error:#}"));
    }
    Ok(())
}

/// Has a card whose worktree cannot be made ready wait, and blocks it once that has happened too often.
fn put_off(pass: &mut Pass, id: CardId, handling: Handling, error: &anyhow::Error) -> Result<Hold> {
    let why = text::one_line(&secrets::mask(&format!("{error:#}")));
    let next = pass.remember(|state| Some(state.fail_setup(id, &why, &pass.facts.settings, clock::now())));
    let then = match (next, handling) {
        (Some(AfterFailedSetup::WaitUntil(until)), _) => {
            format!("it is tried again at {}, or after `wake`", clock::local_stamp(until))
        }
        (Some(AfterFailedSetup::GiveUp), Handling::ByTheBoard) => {
            run::auto_block(pass, vec![(id, format!("auto-block: {why} (foundation)"))])?;
            "that has happened too often, so it is blocked".to_owned()
        }
        _ => "it is tried again".to_owned(),
    };
    pass.event(format!("UNPREPARED task#{id} -- {why}; {then}"));
    Ok(Reason::Unprepared(format!("no worktree for card #{id}: {why}; {then}")).into())
}
