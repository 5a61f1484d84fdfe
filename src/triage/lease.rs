//! The one agent run: claiming it, and what its end means for the issue. The lease is a row in the ledger, so
//! it still stands when the sweep that took it is killed and the agent works on.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::outcome::decide;
use super::{Issue, IssueState, announce, card, update};
use crate::base::{clock, waits};
use crate::board::CardId;
use crate::classify::{Blame, Class};
use crate::config::Config;
use crate::ledger::Ledger;
use crate::ledger::runs::{self, Scope};
use crate::ledger::triage::{Lease, Store};
use crate::process::Ending;
use crate::run::{self, BoardFacts, Job, Machine, Work, Worked};

/// How a run ended, as far as its issue is concerned. An outcome that was recorded stands in every case but
/// `SentBack`.
#[derive(Debug, PartialEq)]
pub enum End {
    /// No agent started after all, so the run does not count.
    NotStarted,
    /// The issue is not to blame, and keeps its place in the queue.
    Excused(String),
    /// The agent had its chance.
    Over(String),
    /// `verify` refused the work.
    SentBack,
}

impl From<&Worked> for End {
    fn from(worked: &Worked) -> End {
        match (&worked.fault, worked.ending) {
            _ if worked.sent_back => End::SentBack,
            (Some(fault), _) if excuses(fault.class) => {
                End::Excused(format!("its agent could not work ({})", fault.label))
            }
            (_, Ending::Interrupted(_)) => End::Excused("its run was interrupted".to_owned()),
            (_, ending) => End::Over(format!(
                "the agent {} without an outcome",
                match ending {
                    Ending::TimedOut => "timed out".to_owned(),
                    Ending::Stalled => "stalled".to_owned(),
                    Ending::Capped => "reached max_run_tokens".to_owned(),
                    _ => format!("ended (exit {})", worked.exit),
                }
            )),
        }
    }
}

impl End {
    /// `None` for a run that was never judged.
    fn from_history(run: &runs::End) -> Option<End> {
        let exit = run.exit.filter(|_| run.outcome != runs::INTERRUPTED)?;
        let class = run.class.as_deref().and_then(Class::named);
        Some(match class.filter(|class| excuses(*class)) {
            Some(class) => End::Excused(format!("its agent could not work ({class})")),
            None => End::Over(format!("the agent ended (exit {exit}) without an outcome")),
        })
    }
}

fn excuses(class: Class) -> bool {
    matches!(class.blame(), Blame::Provider | Blame::Agent)
}

/// Notes the issue's card and, if the issue is still queued, gives it the lease and one of this hour's runs.
pub fn claim(config: &Config, ledger: &Ledger, lease: &Lease, card: CardId) -> Result<Issue> {
    ledger.write(|transaction| {
        let store = Store(transaction);
        let issue = update(&store, &lease.fingerprint, |issue| {
            issue.card = Some(card);
            match issue.state {
                IssueState::Queued => issue.state = IssueState::Running,
                // A person was faster.
                _ => issue.unsettled = true,
            }
            Ok(())
        })?;
        if issue.state == IssueState::Running {
            store.set_lease(Some(lease))?;
            store.count(lease.since, |hour| hour.runs += 1)?;
            announce::start(config, transaction, &issue)?;
        }
        Ok(issue)
    })
}

/// Frees the lease, gives the issue its state, and tells card and chat.
pub fn release(config: &Config, ledger: &Ledger, lease: &Lease, end: &End) -> Result<Issue> {
    // The card is looked at as well, because a killed sweep never hears how the pass ended.
    let fate = match Store(ledger.connection()).get(&lease.fingerprint)? {
        Some(issue) => card::fate_of_fix(config, &issue).unwrap_or_default(),
        None => card::Fate::default(),
    };
    let issue = ledger.write(|transaction| {
        let store = Store(transaction);
        store.set_lease(None)?;
        if *end == End::NotStarted {
            store.count(lease.since, |hour| hour.runs = hour.runs.saturating_sub(1))?;
        }
        let issue = update(&store, &lease.fingerprint, |issue| {
            conclude(issue, end, &fate);
            Ok(())
        })?;
        if !issue.state.is_open() {
            announce::outcome(config, transaction, &issue)?;
        }
        Ok(issue)
    })?;
    if let Err(error) = card::settle(config, ledger, &issue) {
        warn!(
            "triage: cannot settle the card of {}: {error:#}; the next sweep tries again",
            issue.fingerprint
        );
    }
    Ok(issue)
}

fn conclude(issue: &mut Issue, end: &End, fate: &card::Fate) {
    let said = issue.note.as_ref().map_or_else(String::new, |note| format!("; the agent's note: {note}"));
    match (issue.state, end, fate) {
        (IssueState::Running, End::SentBack, _) => {
            decide(issue, IssueState::Failed, Some("`verify` refused the agent's work"))
        }
        (_, End::SentBack, _) | (_, _, card::Fate::SentBack) => {
            decide(issue, IssueState::Failed, Some(&format!("`verify` refused the agent's work{said}")));
        }
        (_, _, card::Fate::Blocked(reason)) => {
            issue.note = Some(format!("its card is blocked ({reason}){said}"))
        }
        (IssueState::Running, End::NotStarted, _) => issue.state = IssueState::Queued,
        (IssueState::Running, End::Excused(why), _) => {
            (issue.state, issue.note, issue.unsettled) = (IssueState::Queued, Some(why.clone()), true);
        }
        (IssueState::Running, End::Over(why), _) => decide(issue, IssueState::Failed, Some(why)),
        _ => {}
    }
}

/// The job that makes up for `verify` and `on_done`, if the agent recorded a fix and its pass ended before them.
/// Until then the fix is only the agent's word, so the lease must stand.
pub fn owed_checks(machine: &Machine, ledger: &Ledger, lease: &Lease) -> Option<Job> {
    let issue = Store(ledger.connection()).get(&lease.fingerprint).ok()??;
    let checkout = card::checkout_of(&machine.config, &issue.owner).ok()?;
    let is_owed = matches!(issue.state, IssueState::Fixed | IssueState::Recurred)
        && BoardFacts::at(machine, &checkout).ok()?.passes.owed;
    is_owed.then_some(Job { board: checkout.path, work: Work::Settle })
}

/// For a lease whose sweep is dead: how its run has ended, or `None` while that is too early to say.
pub fn abandoned(
    machine: &Machine,
    ledger: &Ledger,
    lease: &Lease,
    stale_after: Duration,
) -> Result<Option<End>> {
    let (config, issue) =
        (&machine.config, Store(ledger.connection()).get(&lease.fingerprint)?.unwrap_or_default());
    let checkout = card::checkout_of(config, &issue.owner).ok();
    let facts = checkout.as_ref().and_then(|checkout| BoardFacts::at(machine, checkout).ok());
    let passes = facts.map(|facts| facts.passes).unwrap_or_default();
    if passes.running.iter().any(|pass| pass.card == issue.card) {
        return Ok(None);
    }
    // A supervisor outlives its sweep, and then leaves its verdict in the ledger.
    let runs = checkout
        .as_ref()
        .map(|checkout| runs::since(ledger.connection(), Scope::Board(&checkout.real_path()), lease.since));
    let run = runs.transpose()?.into_iter().flatten().find(|run| run.card == issue.card);
    if let Some(end) = run.filter(|_| !passes.owed).and_then(|run| End::from_history(&run.end)) {
        return Ok(Some(end));
    }
    let is_unfinished = issue.state == IssueState::Running || passes.owed;
    if is_unfinished && !waits::has_run_out(lease.since, stale_after, clock::now()) {
        return Ok(None);
    }
    if let Some(checkout) = checkout.filter(|_| !machine.dry_run) {
        run::end_orphans(&checkout);
    }
    let limit = clock::span(stale_after);
    Ok(Some(End::Over(format!("its run died, and no outcome came within stale_after ({limit})"))))
}
