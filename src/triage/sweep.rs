//! The only path that starts a triage agent. One sweep runs at a time, starts at most one agent and waits
//! for it, so a sibling of the issue that it picks is never running. A dry run takes the same decisions and
//! stops short of each change.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use tracing::{info, warn};

use super::lease::{self, LeaseState};
use super::outcome::decide;
use super::overview::breaker;
use super::peers::are_siblings;
use super::{
    FINGERPRINT_VARIABLE, Issue, IssueState, KEPT, Peers, announce, board_dir, card, enter_board_of, paused,
    prompt, settings, update,
};
use crate::base::lock::{self, Access, Lock};
use crate::base::{clock, text, waits};
use crate::board::CardId;
use crate::config::{Config, TriageSettings};
use crate::ledger::triage::{Lease, Store};
use crate::ledger::{self, Ledger};
use crate::notify;
use crate::run::{self, Halt, Handling, Hold, Job, JobResult, Machine, Plan, Reason, Receipt, Ticket, Work};
use crate::supervisor::run_job;

/// How many issues one sweep tries on one board, so that a long queue cannot hold up the tick.
const TRIES_PER_OWNER: u32 = 20;

/// For so long after a fix, a sibling's failure may still come from a job that had the old code.
const STRAGGLING: Duration = clock::HOUR;

/// Opens the note of an issue that a sibling has closed. Nobody has looked at such an issue, so it closes no other.
const BY_A_SIBLING: &str = "its sibling";

/// One decision of a sweep.
pub enum Step {
    NothingQueued,
    /// Why this sweep starts no agent at all.
    Halted(String),
    Waits {
        fingerprint: String,
        why: String,
    },
    WouldClose {
        fingerprint: String,
        why: String,
    },
    WouldRun {
        issue: Box<Issue>,
        plan: Plan,
    },
    Changed(Box<Issue>),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::NothingQueued => write!(f, "triage: nothing is queued"),
            Step::Halted(why) => write!(f, "triage: no agent starts: {why}"),
            Step::Waits { fingerprint, why } => write!(f, "triage: {fingerprint} stays queued: {why}"),
            Step::WouldClose { fingerprint, why } => write!(f, "triage: would close {fingerprint}: {why}"),
            Step::WouldRun { issue, plan } => {
                let Issue { fingerprint, owner, surface, family, .. } = &**issue;
                write!(f, "triage: would run {plan} for {fingerprint} ({owner}, {surface}: {family})")
            }
            Step::Changed(issue) => {
                write!(f, "triage: {} is now {}", issue.fingerprint, issue.state)?;
                issue.note.as_ref().map_or(Ok(()), |note| write!(f, ": {}", text::one_line(note)))
            }
        }
    }
}

/// A tick's sweep, which never fails the tick and speaks only in a dry run.
pub fn sweep_in_tick(machine: &Machine) {
    if machine.config.triage.is_none() {
        return;
    }
    let swept = sweep(machine, &mut |step| match step {
        Step::NothingQueued => {}
        _ if machine.dry_run => machine.say(step.to_string()),
        _ => info!("{step}"),
    });
    if let Err(error) = swept {
        warn!("triage: {:#}", ledger::explain(&machine.config.state_dir, error));
    }
}

pub fn sweep(machine: &Machine, tell: &mut dyn FnMut(Step)) -> Result<()> {
    let (config, settings) = (&machine.config, settings(&machine.config)?);
    let ledger = Ledger::open_existing(&config.state_dir)?;
    let path = config.state_dir.join("triage.lock");
    let last = match (paused(config), &ledger) {
        (Some(why), _) => Some(Step::Halted(Hold::from(Reason::Paused(why)).to_string())),
        (None, None) => Some(Step::NothingQueued),
        (None, Some(ledger)) => {
            let lock = if machine.dry_run { None } else { Lock::attempt(&path, Access::Exclusive)? };
            let is_ours = lock.is_some() || (machine.dry_run && !lock::is_held(&path));
            if is_ours {
                Sweep { machine, config, settings, ledger, tell }.run()?
            } else {
                Some(Step::Halted("another sweep holds the lease".to_owned()))
            }
        }
    };
    if let Some(step) = last {
        tell(step);
    }
    Ok(())
}

struct Sweep<'a> {
    machine: &'a Machine,
    config: &'a Config,
    settings: &'a TriageSettings,
    ledger: &'a Ledger,
    tell: &'a mut dyn FnMut(Step),
}

/// What came of trying one issue.
enum Try {
    /// It has had the sweep's one agent, so the sweep is over.
    Ran(Step),
    /// It got no agent, and the next issue is tried.
    Passed(Step),
    /// Its board takes no issue now.
    Held(Hold),
}

/// Whether a board is pulled before an issue is tried on it. Once a sweep is enough.
#[derive(Clone, Copy, PartialEq)]
enum Pull {
    First,
    Skip,
}

type Announce = fn(&Config, &Connection, &Issue) -> Result<()>;

/// Whether the outcome of `other` makes an agent for `issue` needless.
fn is_settled_by(issue: &Issue, other: &Issue) -> bool {
    let has_held = !matches!(other.state, IssueState::Failed | IssueState::Recurred)
        && !other.note.as_ref().is_some_and(|note| note.starts_with(BY_A_SIBLING))
        && other.fixed_since().is_none_or(|fix| issue.last_seen <= fix + STRAGGLING);
    // A person who reopens an issue has seen its siblings, and wants an agent.
    issue.reopened == 0 && has_held && are_siblings(issue, other)
}

impl Sweep<'_> {
    fn store(&self) -> Store<'_> {
        Store(self.ledger.connection())
    }

    /// Returns the step that ended it, if one did.
    fn run(&mut self) -> Result<Option<Step>> {
        if let Some(why) = self.tidy()? {
            return Ok(Some(Step::Halted(why)));
        }
        if let Some(why) = self.limit()? {
            return Ok(Some(Step::Halted(why)));
        }
        let mut queue = self.store().in_state(IssueState::Queued)?;
        if queue.is_empty() {
            return Ok(Some(Step::NothingQueued));
        }
        // An issue that is dated in the future would let every later one go first.
        let now = clock::now();
        queue.sort_by_key(|issue| (!waits::is_misdated(issue.since, now), issue.since));
        let all = self.store().all()?;
        let closed: Vec<&Issue> = all.iter().filter(|issue| !issue.state.is_open()).collect();
        let mut tries: HashMap<&str, u32> = HashMap::new();
        for issue in queue.iter().take_while(|_| self.machine.stop.signal().is_none()) {
            let _board = enter_board_of(self.config, issue);
            let tries = tries.entry(&issue.owner).or_default();
            let attempt = match closed.iter().find(|other| is_settled_by(issue, other)) {
                Some(sibling) => {
                    let why = format!("{BY_A_SIBLING} {} is {}", sibling.fingerprint, sibling.state);
                    let is_doubtful = sibling.fixed_since().is_some_and(|fix| issue.last_seen > fix);
                    self.close(issue, why, if is_doubtful { announce::doubt } else { announce::outcome })
                }
                None if *tries >= TRIES_PER_OWNER => continue,
                None => {
                    *tries += 1;
                    let pull = if *tries == 1 { Pull::First } else { Pull::Skip };
                    self.attempt(issue, &all, pull)
                }
            };
            match attempt.unwrap_or_else(|halt| Try::Held(halt.into_hold())) {
                Try::Ran(step) => return Ok(Some(step)),
                Try::Passed(step) => (self.tell)(step),
                Try::Held(hold) => {
                    if !matches!(hold.reason, Reason::Card(..)) {
                        *tries = TRIES_PER_OWNER;
                    }
                    self.report_hold(issue, &hold);
                    if matches!(hold.reason, Reason::Busy(None) | Reason::Paused(_))
                        || self.store().lease()?.is_some()
                    {
                        break;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Finishes what earlier sweeps left. Returns why the lease is not free, if it is not.
    fn tidy(&mut self) -> Result<Option<String>> {
        if let Some(lease) = self.store().lease()? {
            let issue = self.store().get(&lease.fingerprint)?.unwrap_or_default();
            let _board = enter_board_of(self.config, &issue);
            let mut lease_state = self.lease_state(&lease)?;
            if !self.machine.dry_run
                && let Ok(checkout) = card::checkout_of(self.config, &issue.owner)
            {
                run::end_orphans(&checkout);
                if matches!(lease_state, LeaseState::Delivering) {
                    if let JobResult::Failed(error) =
                        run_job(self.machine, Job::new(checkout.path, Work::Resume))
                    {
                        warn!("triage: the checks for {} broke off: {error}", lease.fingerprint);
                    }
                    lease_state = self.lease_state(&lease)?;
                }
            }
            let LeaseState::Over(end) = lease_state else {
                let since = clock::local_stamp(lease.since);
                return Ok(Some(format!(
                    "the run for {} has held the lease since {since}",
                    lease.fingerprint
                )));
            };
            (self.tell)(if self.machine.dry_run {
                Step::WouldClose { fingerprint: lease.fingerprint, why: "its run is over".to_owned() }
            } else {
                Step::Changed(lease::release(self.config, self.ledger, &lease, &end)?.into())
            });
        }
        if !self.machine.dry_run {
            self.store().forget(clock::now() - KEPT)?;
            for issue in self.store().unsettled()? {
                let _board = enter_board_of(self.config, &issue);
                if let Err(error) = card::settle(self.config, self.ledger, &issue) {
                    info!("triage: still cannot settle the card of {}: {error:#}", issue.fingerprint);
                }
            }
            for issue in self.store().in_state(IssueState::Fixed)? {
                card::note_landing(self.config, self.ledger, &issue);
            }
        }
        Ok(None)
    }

    /// Why no agent may start in this hour, if so.
    fn limit(&self) -> Result<Option<String>> {
        let now = clock::now();
        let (hour, cap) = (self.store().hour(now)?, self.settings.max_per_hour);
        let Some(why) = breaker(self.settings, &hour) else {
            let spent = hour.runs >= u64::from(cap);
            return Ok(spent.then(|| format!("{} run(s) this hour, and max_per_hour is {cap}", hour.runs)));
        };
        if !hour.tripped && !self.machine.dry_run {
            self.ledger.write(|transaction| {
                Store(transaction).count(now, |hour| hour.tripped = true)?;
                announce::breaker(self.config, transaction, &why)
            })?;
            warn!("triage: the breaker has tripped: {why}; no triage agent starts until the next hour");
        }
        Ok(Some(format!("the breaker has tripped: {why}")))
    }

    /// Closes a queued issue as noise, without an agent.
    fn close(&self, issue: &Issue, why: String, announce: Announce) -> Result<Try, Halt> {
        if self.machine.dry_run {
            let why = format!("resolved_noise, as {why}");
            return Ok(Try::Passed(Step::WouldClose { fingerprint: issue.fingerprint.clone(), why }));
        }
        let issue = self.ledger.write(|transaction| {
            update(&Store(transaction), &issue.fingerprint, |issue| match issue.state {
                IssueState::Queued => {
                    decide(issue, IssueState::ResolvedNoise, Some(&why));
                    announce(self.config, transaction, issue)
                }
                _ => Ok(()),
            })
        })?;
        if issue.unsettled {
            card::settle(self.config, self.ledger, &issue)?;
        }
        Ok(Try::Passed(Step::Changed(issue.into())))
    }

    fn attempt(&self, issue: &Issue, all: &[Issue], pull: Pull) -> Result<Try, Halt> {
        let (board, dir) =
            (card::board_of(self.config, &issue.owner)?, board_dir(self.config, &issue.owner)?);
        let job = |card, prompt| {
            let variables = vec![(FINGERPRINT_VARIABLE.to_owned(), issue.fingerprint.clone())];
            let (agent, handling) = (self.settings.agent.clone(), Handling::ByTheCaller);
            Job::new(dir, Work::Ticket(Ticket { card, agent, prompt, note: None, variables, handling }))
        };
        let is_worth_a_pull =
            || run::preview(self.machine, &job(None, None)).err().is_none_or(|hold| hold.is_worth_a_pull());
        if pull == Pull::First && !self.machine.dry_run && board.repo().has_remote() && is_worth_a_pull() {
            card::checkout_of(self.config, &issue.owner)?.pull()?;
        }
        let snapshot = board.snapshot()?;
        let known =
            if issue.card.is_some() && !issue.unsettled { card::find(&snapshot, issue) } else { None };
        if let Some(card) = known.filter(|card| snapshot.config.is_terminal(&card.status)) {
            return self.close(issue, format!("somebody closed its card #{}", card.id), announce::outcome);
        }
        let waits = |why: &str| {
            Try::Passed(Step::Waits { fingerprint: issue.fingerprint.clone(), why: why.to_owned() })
        };
        let plan = run::preview(self.machine, &job(known.map(|card| card.id), None))?;
        // A dry run runs no command of the user's, so it cannot know what `peers_command` would say.
        if self.machine.dry_run {
            return Ok(Try::Ran(Step::WouldRun { issue: issue.clone().into(), plan }));
        }
        // The supervisor would find this out too, but only after the card and the message.
        if !run::has_free_slot(self.config) {
            return Ok(Try::Held(Reason::Busy(None).into()));
        }
        let mut peers = Peers::gather(self.config, issue, all);
        peers.ask_command(self.config, issue, &self.machine.stop);
        if peers.is_taken() {
            return Ok(waits("peers_command says that somebody else is on it"));
        }
        if self.machine.stop.signal().is_some() {
            return Ok(waits("the sweep was interrupted"));
        }
        if let Some(why) = paused(self.config) {
            return Ok(Try::Held(Reason::Paused(why).into()));
        }
        let card = card::provide(&board, issue)?;
        let can_escalate = self.settings.escalate_to.is_some();
        let running = Issue { state: IssueState::Running, card: Some(card), ..issue.clone() };
        self.work(issue, card, job(Some(card), Some(prompt::write(&running, card, &peers, can_escalate))))
    }

    fn work(&self, issue: &Issue, card: CardId, mut job: Job) -> Result<Try, Halt> {
        let lease = Lease { fingerprint: issue.fingerprint.clone(), since: clock::now() };
        let receipt = Receipt::issue(self.config, &lease.receipt_name(), &mut job)?;
        let issue = lease::claim(self.config, self.ledger, &lease, card)?;
        if issue.state != IssueState::Running {
            receipt.discard();
            return Ok(Try::Passed(Step::Changed(issue.into())));
        }
        notify::deliver(self.config);
        let result = run_job(self.machine, job);
        // A job that never got a supervisor has nobody else to store its result.
        receipt.store(&result)?;
        drop(receipt);
        match &result {
            JobResult::Failed(error) => warn!("triage: the run for {} broke off: {error}", issue.fingerprint),
            JobResult::Killed => {
                warn!("triage: the supervisor of the run for {} was killed", issue.fingerprint)
            }
            _ => {}
        }
        let LeaseState::Over(end) = self.lease_state(&lease)? else {
            return Ok(Try::Ran(Step::Halted(format!(
                "the fix for {} is yet to be checked",
                lease.fingerprint
            ))));
        };
        let issue = lease::release(self.config, self.ledger, &lease, &end)?;
        if let JobResult::Held(hold) = result {
            return Ok(Try::Held(hold));
        }
        // The tick's own delivery may be hours away.
        if self.machine.stop.signal().is_none() {
            notify::deliver(self.config);
        }
        Ok(Try::Ran(Step::Changed(issue.into())))
    }

    fn lease_state(&self, lease: &Lease) -> Result<LeaseState> {
        let issue = self.store().get(&lease.fingerprint)?.unwrap_or_default();
        lease::lease_state(self.config, &issue, lease, self.settings.stale_after, clock::now())
    }

    fn report_hold(&mut self, issue: &Issue, hold: &Hold) {
        if !self.machine.dry_run {
            match board_dir(self.config, &issue.owner) {
                Ok(dir) => self.machine.report_skip(dir, hold),
                Err(error) => warn!("triage: {error:#}"),
            }
        }
        (self.tell)(Step::Waits { fingerprint: issue.fingerprint.clone(), why: hold.to_string() });
    }
}
