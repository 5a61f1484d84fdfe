//! Messages to people. Posting only writes to the ledger's outbox; [`deliver`] does the sending, later and
//! perhaps in another process. A message leaves the outbox when every channel that wants it has taken it, so
//! a crash can repeat one but not lose it. Nothing here fails its caller.

mod chat;
mod command;
mod delivery;
mod reply;

use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tracing::warn;

pub use crate::config::Event;
pub use command::EVENT_VARIABLE;
pub use delivery::{backlog, deliver, next_try};

use crate::base::clock::{self, DAY, Time};
use crate::base::{secrets, text};
use crate::config::Config;
use crate::ledger::outbox::Outbox;
use crate::ledger::{self, Ledger};

const LONGEST_TEXT: usize = 8 << 10;
/// No channel is left alone for longer, whatever its service asks for.
const LONGEST_WAIT: Duration = DAY;

#[derive(Clone, Debug)]
pub struct Notice {
    pub event: Event,
    /// The board's name. Every message shows it and the card, so the text need not.
    pub board: Option<String>,
    pub card: Option<u64>,
    /// Plain text; it may hold anything that a user or an agent wrote.
    pub text: String,
    /// Names a state. Of the notices with this key only the first is sent, until [`rearm`].
    pub once: Option<String>,
}

/// What a notice does to the messages before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Form {
    Message,
    /// Replaces the last status of this topic where a service can edit, and is a new message elsewhere.
    Status(String),
    /// The same, but only where a service can edit: a `Message` with the same news follows.
    Edit(String),
}

/// A notice as it waits in the outbox.
#[derive(Serialize, Deserialize)]
struct Letter {
    event: String,
    board: Option<String>,
    card: Option<u64>,
    text: String,
    time: Time,
    form: Form,
}

/// Queues a notice for the channels that want it. It opens the ledger, so within a transaction use [`queue`].
pub fn post(config: &Config, notice: Notice) {
    let event = notice.event;
    if !is_wanted(config, event) {
        return;
    }
    let posted = Ledger::open(&config.state_dir).and_then(|ledger| match &notice.once {
        Some(key) if Outbox(ledger.connection()).is_spent(key)? => Ok(()),
        _ => ledger.write(|transaction| queue(config, transaction, notice, Form::Message)),
    });
    if let Err(error) = posted {
        warn!("the {} notification is lost: {:#}", event.name(), ledger::explain(&config.state_dir, error));
    }
}

/// [`post`] as part of the caller's transaction, so that a change and its message are stored together.
pub fn queue(config: &Config, transaction: &Connection, notice: Notice, form: Form) -> Result<()> {
    let Notice { event, board, card, text, once } = notice;
    let (outbox, time) = (Outbox(transaction), clock::now());
    if !is_wanted(config, event) || !once.map_or(Ok(true), |key| outbox.spend(&key, time))? {
        return Ok(());
    }
    let text = text::head(&secrets::mask(&text), LONGEST_TEXT).to_owned();
    let letter = Letter { event: event.name().to_owned(), board, card, text, time, form };
    outbox.add(&serde_json::to_string(&letter)?, time)
}

/// Says that the state which `key` names is over, so that its next notice is sent again. Returns whether a
/// notice with this key had been posted.
pub fn rearm(config: &Config, key: &str) -> bool {
    let rearm = || match ledger_in_use(config)? {
        Some(ledger) if Outbox(ledger.connection()).is_spent(key)? => Outbox(ledger.connection()).rearm(key),
        _ => Ok(false),
    };
    rearm().unwrap_or_else(|error| {
        warn!("cannot update the outbox: {:#}", ledger::explain(&config.state_dir, error));
        false
    })
}

fn is_wanted(config: &Config, event: Event) -> bool {
    config.notify.iter().any(|channel| channel.events.contains(&event))
}

/// The ledger, unless there is no channel or nothing was ever recorded.
fn ledger_in_use(config: &Config) -> Result<Option<Ledger>> {
    if config.notify.is_empty() { Ok(None) } else { Ledger::open_existing(&config.state_dir) }
}

/// Why a channel did not take a letter. No variant's text holds a webhook's URL.
enum Failure {
    /// Nothing will get through for now.
    Down(String),
    /// Nothing will get through until a person mends the webhook or its URL.
    Refused(String),
    /// The service asks for this long a wait.
    Throttled(Duration),
    /// This letter failed; the next may not.
    Failed(String),
    /// This letter will never be accepted.
    Rejected(String),
}
