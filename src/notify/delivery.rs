//! Empties the outbox. One process delivers at a time, oldest letter first, and a channel that is down holds
//! up no other. Letters belong to no channel, so those that wait for a mistyped URL go to the corrected one.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use tracing::{info, warn};

use super::{Failure, Form, LONGEST_WAIT, Letter, chat, command, ledger_in_use};
use crate::base::clock::{self, DAY, HOUR, SECOND, Time};
use crate::base::lock::{Access, Lock};
use crate::base::{text, waits};
use crate::config::{Channel, Config, Destination, Webhook};
use crate::ledger;
use crate::ledger::outbox::{Outbox, Trouble};

const KEPT_DAYS: u32 = 7;
const MOST_LETTERS: u32 = 1000;
const REMEMBERED_DAYS: u32 = 365;
/// After this long a channel's remaining letters wait for the next tick.
const TIME_PER_CHANNEL: Duration = Duration::from_secs(10);
/// A service that asks for no longer a wait than this gets it at once, instead of at the next tick.
const SHORT_WAIT: Duration = SECOND;
/// How long a webhook that refuses everything is left alone. It is asked again at all because some causes, such
/// as an archived channel, are mended at the service and leave the URL as it is.
const AFTER_REFUSAL: Duration = HOUR;

/// Sends what is due.
pub fn deliver(config: &Config) {
    // A channel's trouble is not that of the board which the caller is dealing with.
    let _span = tracing::warn_span!("notify").entered();
    if let Err(error) = try_deliver(config) {
        warn!("cannot deliver notifications: {:#}", ledger::explain(&config.state_dir, error));
    }
}

/// A channel that has not taken its messages.
#[derive(Debug, Serialize)]
pub struct Backlog {
    /// Like `notify.2 (slack)`.
    pub channel: String,
    pub waiting: usize,
    pub error: String,
    /// Until when its webhook is left alone. Without this, every tick tries again.
    pub resting_until: Option<Time>,
}

/// When a channel that is left alone until then is asked again, in words.
pub fn next_try(resting_until: Option<Time>) -> String {
    match resting_until {
        Some(until) => {
            format!("it is tried again after {}, or at once with another URL", clock::local_stamp(until))
        }
        None => "the next tick tries again".to_owned(),
    }
}

/// The channels whose last delivery failed. Changes nothing.
pub fn backlog(config: &Config) -> Result<Vec<Backlog>> {
    let Some(ledger) = ledger_in_use(config)? else { return Ok(Vec::new()) };
    let outbox = Outbox(ledger.connection());
    let (letters, mut backlog) = (outbox.after::<Letter>(0)?, Vec::new());
    for sender in senders(config, &outbox) {
        let waiting = letters.iter().map(|(id, letter)| sender.awaits(*id, letter).map(usize::from));
        let waiting = waiting.sum::<Result<usize>>()?;
        if waiting > 0
            && let Some(trouble) = outbox.trouble(&sender.key)?
        {
            // A variable that only the timer has says nothing about a change of the URL.
            let is_same_url = sender.address.is_empty() || sender.address == trouble.address;
            let resting_until = if is_same_url { resting_until(&trouble, clock::now()) } else { None };
            backlog.push(Backlog { channel: sender.name, waiting, error: trouble.error, resting_until });
        }
    }
    Ok(backlog)
}

fn resting_until(trouble: &Trouble, now: Time) -> Option<Time> {
    waits::is_pending(trouble.not_before, LONGEST_WAIT, now).then_some(trouble.not_before)
}

fn try_deliver(config: &Config) -> Result<()> {
    let Some(ledger) = ledger_in_use(config)? else { return Ok(()) };
    let outbox = Outbox(ledger.connection());
    let (mut senders, mut newest) = (senders(config, &outbox), 0);
    // A process that finds the lock taken leaves its letters to the holder, who looks again after letting go.
    while !outbox.after::<Letter>(newest)?.is_empty() {
        let Some(_lock) = Lock::attempt(&config.state_dir.join("outbox.lock"), Access::Exclusive)? else {
            break;
        };
        drop_overdue(&outbox)?;
        let letters = outbox.after::<Letter>(newest)?;
        for sender in &mut senders {
            sender.send_all(&letters)?;
        }
        for (id, letter) in &letters {
            let awaited =
                senders.iter().map(|sender| sender.awaits(*id, letter)).collect::<Result<Vec<_>>>()?;
            if !awaited.contains(&true) {
                ledger.write(|transaction| Outbox(transaction).remove(*id))?;
            }
            newest = *id;
        }
    }
    Ok(())
}

fn drop_overdue(outbox: &Outbox) -> Result<()> {
    let now = clock::now();
    let overdue = outbox.overdue(now - DAY * KEPT_DAYS, MOST_LETTERS)?;
    if !overdue.is_empty() {
        warn!(
            "dropped {} undelivered notification(s): the outbox keeps {MOST_LETTERS}, for {KEPT_DAYS} days",
            overdue.len()
        );
    }
    overdue.into_iter().try_for_each(|id| outbox.remove(id))?;
    outbox.forget(now - DAY * REMEMBERED_DAYS)
}

/// Sends to one channel, during one delivery.
struct Sender<'a> {
    config: &'a Config,
    outbox: &'a Outbox<'a>,
    channel: &'a Channel,
    name: String,
    key: String,
    /// See [`Trouble::address`].
    address: String,
    time_left: Duration,
}

fn senders<'a>(config: &'a Config, outbox: &'a Outbox) -> Vec<Sender<'a>> {
    let sender = |(number, channel): (u32, &'a Channel)| {
        let as_written = |webhook: &'a Webhook| match webhook {
            Webhook::Url(url) => (url, String::new()),
            Webhook::Variable { variable, .. } => {
                (variable, chat::url(webhook).map(text::digest).unwrap_or_default())
            }
        };
        let (kind, (written, address)) = match &channel.destination {
            Destination::Discord(webhook) => ("discord", as_written(webhook)),
            Destination::Slack(webhook) => ("slack", as_written(webhook)),
            Destination::Command(command) => ("command", (command, String::new())),
        };
        let key = text::digest(format!("{kind} {written}"));
        let name = format!("notify.{number} ({kind})");
        Sender { config, outbox, channel, name, key, address, time_left: TIME_PER_CHANNEL }
    };
    (1..).zip(&config.notify).map(sender).collect()
}

impl Sender<'_> {
    fn awaits(&self, id: i64, letter: &Letter) -> Result<bool> {
        let can_edit = matches!(self.channel.destination, Destination::Discord(_));
        Ok(self.channel.events.iter().any(|event| event.name() == letter.event)
            && (can_edit || !matches!(letter.form, Form::Edit(_)))
            && !self.outbox.is_taken(id, &self.key)?)
    }

    fn send_all(&mut self, letters: &[(i64, Letter)]) -> Result<()> {
        let known = self.outbox.trouble(&self.key)?.filter(|known| known.address == self.address);
        if let Some(known) = &known
            && let Some(until) = resting_until(known, clock::now())
        {
            info!("{}: left alone until {}, as {}", self.name, clock::local_stamp(until), known.error);
            return Ok(());
        }
        // One warning per outage, or cron would send a mail every minute.
        let mut is_news = known.is_none();
        let (mut deadline, mut tried, mut trouble) = (Instant::now() + self.time_left, false, None);
        for (id, letter) in letters {
            if Instant::now() >= deadline || !self.awaits(*id, letter)? {
                continue;
            }
            tried = true;
            let (error, wait) = match self.send_patiently(letter, deadline)? {
                Ok(()) => {
                    info!("{}: sent {}", self.name, letter.event);
                    self.outbox.mark_taken(*id, &self.key)?;
                    continue;
                }
                Err(Failure::Rejected(error)) => {
                    warn!("{}: a {} message is dropped: {error}", self.name, letter.event);
                    self.outbox.mark_taken(*id, &self.key)?;
                    continue;
                }
                Err(Failure::Failed(error)) => (error, Duration::ZERO),
                Err(Failure::Down(error)) => {
                    deadline = Instant::now();
                    (error, Duration::ZERO)
                }
                Err(Failure::Refused(error)) => {
                    deadline = Instant::now();
                    // An outage that turns into a refusal needs a person from now on.
                    is_news = known.as_ref().is_none_or(|known| known.error != error);
                    (error, AFTER_REFUSAL)
                }
                Err(Failure::Throttled(wait)) => {
                    deadline = Instant::now();
                    ("the service limits our rate".to_owned(), wait)
                }
            };
            trouble = Some(Trouble { error, not_before: clock::now() + wait, address: self.address.clone() });
        }
        self.time_left = deadline.saturating_duration_since(Instant::now());
        if let Some(trouble) = &trouble {
            let when = next_try(resting_until(trouble, clock::now()));
            let news = format!("{}: {}; its messages wait, and {when}", self.name, trouble.error);
            if is_news { warn!("{news}") } else { info!("{news}") }
        }
        if tried { self.outbox.set_trouble(&self.key, trouble.as_ref()) } else { Ok(()) }
    }

    fn send_patiently(&self, letter: &Letter, deadline: Instant) -> Result<Result<(), Failure>> {
        let mut sent = self.send(letter)?;
        if let Err(Failure::Throttled(wait)) = sent
            && wait <= SHORT_WAIT
            && Instant::now() + wait < deadline
        {
            std::thread::sleep(wait);
            sent = self.send(letter)?;
        }
        Ok(sent)
    }

    /// The outer error is the ledger's, the inner one the channel's.
    fn send(&self, letter: &Letter) -> Result<Result<(), Failure>> {
        Ok(match (&self.channel.destination, &letter.form) {
            (Destination::Command(script), _) => command::send(self.config, script, letter),
            (Destination::Slack(webhook), _) => chat::to_slack(webhook, letter),
            (Destination::Discord(webhook), Form::Message) => {
                chat::to_discord(webhook, letter, None).map(drop)
            }
            (Destination::Discord(webhook), Form::Status(topic) | Form::Edit(topic)) => {
                let earlier = self.outbox.message(&self.key, topic)?;
                let sent = chat::to_discord(webhook, letter, earlier.as_deref());
                if let Ok(Some(message)) = &sent {
                    self.outbox.set_message(&self.key, topic, message, clock::now())?;
                }
                sent.map(drop)
            }
        })
    }
}
