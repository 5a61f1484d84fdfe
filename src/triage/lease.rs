//! The one agent run: claiming it, and what its end means for the issue. The lease is a row in the ledger, so
//! it still stands when the sweep that took it is killed and the agent works on.

use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::outcome::decide;
use super::{Issue, IssueState, announce, card, update};
use crate::base::clock::Time;
use crate::base::waits;
use crate::board::CardId;
use crate::classify::{Blame, Class};
use crate::config::Config;
use crate::delivery::{self, Stage};
use crate::ledger::Ledger;
use crate::ledger::triage::{Lease, Store};
use crate::process::Ending;
use crate::run::{self, Checkout, Collected, JobResult, Left, Receipt, RunResult, Veto};

/// How a run ended, as far as its issue is concerned.
#[derive(Debug, PartialEq)]
pub enum End {
    /// No agent started after all, so the run does not count.
    NotStarted,
    /// The issue is not to blame, and keeps its place in the queue.
    Excused(String),
    /// The agent had its chance.
    Over(String),
    /// Its work was not delivered, whatever it recorded.
    SentBack(String),
    /// Its work passed, but its card is blocked for this reason.
    Undelivered(String),
    /// Somebody took the card out of triage's hands, so the card is left as it is.
    Vetoed(Veto),
}

/// Whether the lease still has a reason to stand.
pub enum LeaseState {
    Running,
    /// Until its delivery is over, a fix is only the agent's word.
    Delivering,
    Over(End),
}

impl End {
    /// `delivery` is how that of the issue's card ended, if the run submitted the card.
    fn of(result: &JobResult, delivery: Option<Stage>) -> End {
        match (delivery, result) {
            (Some(Stage::Returned(feedback)), _) => End::SentBack(match feedback.cause {
                delivery::Cause::Check => "`verify` refused the agent's work".to_owned(),
                delivery::Cause::Unfinished | delivery::Cause::Reviewer(_) | delivery::Cause::Landing => {
                    format!("the agent's work was not delivered, as {}", feedback.summary)
                }
            }),
            (Some(Stage::Undelivered(reason)), _) => End::Undelivered(reason),
            (Some(Stage::Withdrawn(veto)), _) => End::Vetoed(veto),
            (_, JobResult::Ran(RunResult { left: Some(Left::Vetoed(veto)), .. })) => {
                End::Vetoed(veto.clone())
            }
            (_, JobResult::NeverStarted | JobResult::Held(_)) => End::NotStarted,
            (_, JobResult::Interrupted) => End::Excused("its run was interrupted".to_owned()),
            (_, JobResult::Failed(error)) => End::Excused(format!("its run broke off: {error}")),
            (_, JobResult::Killed) => End::Over("its run died without an outcome".to_owned()),
            (_, JobResult::Ran(RunResult { fault: Some(fault), .. })) if excuses(fault.class) => {
                End::Excused(format!("its agent could not work ({})", fault.in_words()))
            }
            (_, JobResult::Ran(RunResult { ending: Ending::OverBudget, .. })) => {
                End::Excused("a budget was spent during its run".to_owned())
            }
            (_, JobResult::Ran(ran)) => End::Over(format!(
                "the agent {} without an outcome",
                match ran.ending {
                    Ending::TimedOut | Ending::Stalled | Ending::Capped => ran.how.clone(),
                    ending if ending.signal().is_some() => format!("was {}", ran.how),
                    ending => format!("ended (exit {})", ending.exit_code()),
                }
            )),
        }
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
    let issue = ledger.write(|transaction| {
        let store = Store(transaction);
        store.set_lease(None)?;
        if *end == End::NotStarted {
            store.count(lease.since, |hour| hour.runs = hour.runs.saturating_sub(1))?;
        }
        let issue = update(&store, &lease.fingerprint, |issue| {
            conclude(issue, end);
            Ok(())
        })?;
        if !issue.state.is_open() {
            announce::outcome(config, transaction, &issue)?;
        }
        Ok(issue)
    })?;
    if let Ok(Collected::Over(_, receipt)) = Receipt::collect(config, &lease.receipt_name()) {
        receipt.discard();
    }
    if let Err(error) = card::settle(config, ledger, &issue) {
        warn!(
            "triage: cannot settle the card of {}: {error:#}; the next sweep tries again",
            issue.fingerprint
        );
    }
    card::note_landing(config, ledger, &issue);
    Ok(issue)
}

/// An outcome that the agent recorded stands, unless its work was not delivered.
fn conclude(issue: &mut Issue, end: &End) {
    let said = match &issue.note {
        Some(note) if issue.state != IssueState::Running => format!("; the agent's note: {note}"),
        _ => String::new(),
    };
    let is_fixed = matches!(issue.state, IssueState::Fixed | IssueState::Recurred);
    match (issue.state, end) {
        (_, End::SentBack(why)) => decide(issue, IssueState::Failed, Some(&format!("{why}{said}"))),
        (IssueState::Running, End::Undelivered(why) | End::Over(why)) => {
            decide(issue, IssueState::Failed, Some(why))
        }
        (_, End::Undelivered(reason)) => issue.note = Some(format!("its card is blocked ({reason}){said}")),
        (state, End::Vetoed(veto)) => {
            let is_closed = matches!(veto, Veto::Finished | Veto::Archived | Veto::Deleted);
            if state == IssueState::Running || (is_fixed && *veto != Veto::Finished) {
                let outcome = if is_closed { IssueState::ResolvedNoise } else { IssueState::Failed };
                decide(issue, outcome, Some(&format!("its run was ended, as {veto}{said}")));
            }
            issue.unsettled = false;
        }
        (IssueState::Running, End::NotStarted) => issue.state = IssueState::Queued,
        (IssueState::Running, End::Excused(why)) => {
            (issue.state, issue.note, issue.unsettled) = (IssueState::Queued, Some(why.clone()), true);
        }
        _ => {}
    }
}

/// What the job's stored result and the card's stored delivery say of the lease. The sweep that took it and any
/// later one ask alike, so it makes no difference whether that sweep was killed.
pub fn lease_state(
    config: &Config,
    issue: &Issue,
    lease: &Lease,
    stale_after: Duration,
    now: Time,
) -> Result<LeaseState> {
    let checkout = card::checkout_of(config, &issue.owner).ok();
    let result = match Receipt::collect(config, &lease.receipt_name())? {
        Collected::Running => return Ok(LeaseState::Running),
        Collected::Over(result, _) => *result,
        // The state directory has lost the result, or a sweep of format 1 took the lease and stored none.
        Collected::Unknown => {
            let has_no_outcome =
                issue.state == IssueState::Running && !waits::has_run_out(lease.since, stale_after, now);
            if has_no_outcome || checkout.as_ref().is_some_and(run::is_running) {
                return Ok(LeaseState::Running);
            }
            JobResult::Killed
        }
    };
    let Some((checkout, card)) = checkout.zip(issue.card) else {
        return Ok(LeaseState::Over(End::of(&result, None)));
    };
    if is_unfinished(&checkout, card) {
        return Ok(LeaseState::Delivering);
    }
    let delivery =
        delivery::Store::of(&checkout).latest(card)?.filter(|delivery| delivery.submitted >= lease.since);
    let is_left_open =
        matches!(result, JobResult::Ran(RunResult { left: Some(Left::Blocked | Left::Progressed), .. }));
    if is_left_open && delivery.is_none() && matches!(issue.state, IssueState::Fixed | IssueState::Recurred) {
        return Ok(LeaseState::Over(End::SentBack("the agent took its fix back".to_owned())));
    }
    Ok(LeaseState::Over(End::of(&result, delivery.map(|delivery| delivery.stage))))
}

fn is_unfinished(checkout: &Checkout, card: CardId) -> bool {
    let has_it = |pass: &run::record::Running| pass.card == Some(card);
    checkout.submitted().contains(&card) || run::record::passes(checkout).unfinished.iter().any(has_it)
}
