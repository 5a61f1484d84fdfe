//! A supervisor's right to work: the board's lock and a slot. All are file locks, so they hold across
//! overlapping ticks and vanish with their holder.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Checkout, Halt, Reason};
use crate::base::lock::{Access, Lock};
use crate::base::{clock, files, text, waits};
use crate::board::CardId;
use crate::config::Config;

/// Fields are released in this order, so `.karr.lock` is gone before the next pass can want it.
pub struct BoardLock {
    _for_perl: Lock,
    _lane: Option<Lock>,
    _repository: Lock,
}

/// How much of a board a pass needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Occupancy {
    /// The checkout, for itself alone.
    Whole,
    /// One of this many places for passes that each keep to a card's own directory.
    OneOf(u32),
}

impl BoardLock {
    pub fn take(checkout: &Checkout, occupancy: Occupancy) -> Result<BoardLock, Halt> {
        let access = if occupancy == Occupancy::Whole { Access::Exclusive } else { Access::Shared };
        files::make_dir(&checkout.private)?;
        // This is the lock that counts among ourselves, and no probe ever touches it.
        let repository =
            Lock::attempt(&checkout.private.join("lock"), access)?.ok_or(Reason::Locked(None))?;
        let lane = match occupancy {
            Occupancy::Whole => None,
            Occupancy::OneOf(lanes) => {
                Some(Lock::one_of(&checkout.private, "lane", lanes)?.ok_or(Reason::Locked(None))?)
            }
        };
        checkout.exclude_own_files()?;
        Ok(BoardLock { _for_perl: lock_for_perl(checkout, access)?, _lane: lane, _repository: repository })
    }
}

/// `.karr.lock`, which Perl takes and probes. A probe holds it for a moment, so one refusal proves nothing.
fn lock_for_perl(checkout: &Checkout, access: Access) -> Result<Lock, Halt> {
    for _ in 0..100 {
        if let Some(lock) = Lock::attempt(&checkout.path.join(".karr.lock"), access)? {
            let holder = json!({"agent_pid": null, "pgid": null, "pid": std::process::id(), "started": clock::now().timestamp()});
            // The text is for people; the lock holds without it.
            let _ =
                lock.file().set_len(0).and_then(|()| lock.file().write_all(holder.to_string().as_bytes()));
            return Ok(lock.transient());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(Reason::Locked(None).into())
}

/// Whether the machine has a slot to spare, for work that takes preparing.
pub fn has_free_slot(config: &Config) -> bool {
    slot(config, None, config.concurrent).is_ok()
}

/// One of the machine's slots, or of this agent's.
pub fn slot(config: &Config, agent: Option<String>, limit: u32) -> Result<Lock, Halt> {
    let name =
        agent.as_ref().map_or_else(|| "machine".to_owned(), |name| format!("agent-{}", text::digest(name)));
    let slot = Lock::one_of(&config.state_dir.join("slots"), &name, limit)?;
    Ok(slot.ok_or(Reason::Busy(agent))?)
}

/// The right to one card in this repository, if no live pass has it.
pub fn card_lock(checkout: &Checkout, card: CardId) -> Result<Option<Lock>> {
    Ok(Lock::attempt(&checkout.private.join(format!("card-{card}.lock")), Access::Exclusive)?
        .map(Lock::transient))
}

/// The same, for a caller that can wait for that pass to end.
pub fn card_lock_within(checkout: &Checkout, card: CardId, patience: Duration) -> Result<Option<Lock>> {
    files::make_dir(&checkout.private)?;
    waits::within(patience, || card_lock(checkout, card).transpose()).transpose()
}
