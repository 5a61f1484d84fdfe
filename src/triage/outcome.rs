//! What an agent or a person decides about an issue: its outcome, or that it is the platform's.

use anyhow::{Context, Result, bail, ensure};

use super::event::storable;
use super::{Issue, IssueState, announce, card, family, find, settings, update};
use crate::base::clock;
use crate::board::Board;
use crate::config::Config;
use crate::ledger::triage::{Escalation, Store};

const LONGEST_NOTE: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Outcome {
    /// The cause is removed. Finishes the card
    Fixed,
    /// A person has to act, and the note says how. Hands the card off
    Recommendation,
    /// Nothing is wrong, or somebody else has dealt with it. Finishes the card
    #[value(alias = "resolved-noise")]
    ResolvedNoise,
    /// Real, but not worth acting on. Finishes the card
    Ignored,
    /// No conclusion was reached. Blocks the card
    Failed,
    /// Reopen the issue for another agent run. Only a person can give this
    Queued,
}

impl From<Outcome> for IssueState {
    fn from(outcome: Outcome) -> IssueState {
        match outcome {
            Outcome::Fixed => IssueState::Fixed,
            Outcome::Recommendation => IssueState::Recommendation,
            Outcome::ResolvedNoise => IssueState::ResolvedNoise,
            Outcome::Ignored => IssueState::Ignored,
            Outcome::Failed => IssueState::Failed,
            Outcome::Queued => IssueState::Queued,
        }
    }
}

pub enum Caller {
    Person,
    /// A command that this program started for other work.
    Agent,
    /// A command that triage started for the issue with this fingerprint.
    Triage(String),
}

/// The board as the run that triage started may write to it, where finishing a card submits it.
pub type RunsBoard<'a> = Option<&'a Board>;

impl Caller {
    /// Error text can talk an agent into anything, so it gets no say over other issues.
    fn check_is_concerned(&self, issue: &Issue) -> Result<()> {
        match self {
            Caller::Triage(own) if *own != issue.fingerprint => {
                bail!("this run is for {own}, and cannot decide about {}", issue.fingerprint)
            }
            _ => Ok(()),
        }
    }
}

/// Gives the issue a state, which its card does not show yet.
pub(super) fn decide(issue: &mut Issue, state: IssueState, note: Option<&str>) {
    issue.note = note.map(|note| storable(note, LONGEST_NOTE)).filter(|note| !note.is_empty());
    (issue.state, issue.since, issue.unsettled) = (state, clock::now(), issue.card.is_some());
    issue.awaits_landing = false;
}

/// Returns the issue as it now is or, in a dry run, would be.
pub fn record_outcome(
    config: &Config,
    prefix: &str,
    (outcome, note): (Outcome, Option<&str>),
    (caller, runs_board): (&Caller, RunsBoard),
    dry_run: bool,
) -> Result<Issue> {
    let (ledger, mut issue) = find(config, prefix)?;
    caller.check_is_concerned(&issue)?;
    let is_leased = |store: &Store, issue: &Issue| {
        store.lease().map(|lease| lease.is_some_and(|lease| lease.fingerprint == issue.fingerprint))
    };
    let change = |issue: &mut Issue, leased: bool| {
        ensure!(
            issue.state != IssueState::Skipped,
            "{} has only skipped events, so there is nothing to decide",
            issue.fingerprint
        );
        if outcome == Outcome::Queued {
            ensure!(
                matches!(caller, Caller::Person),
                "only a person can reopen an issue; record another outcome"
            );
            ensure!(!leased, "an agent is still on {}; reopen it when that run has ended", issue.fingerprint);
            issue.reopened += 1;
        }
        decide(issue, outcome.into(), note);
        Ok(())
    };
    let leased = is_leased(&Store(ledger.connection()), &issue)?;
    change(&mut issue, leased)?;
    if dry_run {
        return Ok(issue);
    }
    // A fix is submitted within its run, and so goes through `verify` and `on_done`. A person's word moves the
    // card itself, which ends that run.
    let delivered = leased && outcome == Outcome::Fixed;
    match runs_board {
        Some(board) if delivered => card::show_state(board, &issue)?,
        None if delivered => card::show_state(&card::board_of(config, &issue.owner)?, &issue)?,
        _ => {}
    }
    let (issue, leased) = ledger.write(|transaction| {
        let store = Store(transaction);
        let leased = is_leased(&store, &issue)?;
        let issue = update(&store, &issue.fingerprint, |issue| {
            change(issue, leased)?;
            if delivered {
                (issue.unsettled, issue.awaits_landing) = (false, true);
            }
            Ok(())
        })?;
        // The end of the run announces and settles what was recorded during it.
        if !leased && outcome != Outcome::Queued {
            announce::outcome(config, transaction, &issue)?;
        }
        Ok((issue, leased))
    })?;
    if !leased && issue.card.is_some() {
        card::settle(config, &ledger, &issue).context("the outcome is recorded, but not on the card yet")?;
    }
    Ok(issue)
}

/// Queues the linked issue for the `escalate_to` owner, and returns it.
pub fn escalate(config: &Config, prefix: &str, note: &str, caller: &Caller, dry_run: bool) -> Result<Issue> {
    let (ledger, issue) = find(config, prefix)?;
    caller.check_is_concerned(&issue)?;
    let owner = settings(config)?.escalate_to.as_ref();
    let owner = owner
        .context("nobody takes escalations: `triage.escalate_to` is not set; record a recommendation")?;
    if dry_run {
        return escalation_of(&issue, owner, note);
    }
    ledger.write(|transaction| {
        let store = Store(transaction);
        let mut origin = store.get(&issue.fingerprint)?.unwrap_or(issue);
        let escalation = escalation_of(&origin, owner, note)?;
        origin.escalated_to = Some(escalation.fingerprint.clone());
        store.put(&origin)?;
        store.put(&escalation)?;
        Ok(escalation)
    })
}

fn escalation_of(origin: &Issue, owner: &str, note: &str) -> Result<Issue> {
    let fingerprint = &origin.fingerprint;
    ensure!(
        origin.state != IssueState::Skipped,
        "{fingerprint} has only skipped events, which are never queued"
    );
    ensure!(
        origin.escalated_from.is_none(),
        "{fingerprint} is itself an escalation; record an outcome for it"
    );
    if let Some(earlier) = &origin.escalated_to {
        bail!("{fingerprint} is already escalated, as {earlier}; record an outcome for it");
    }
    let note = storable(note, LONGEST_NOTE);
    Ok(Issue {
        fingerprint: hex::encode(family::digest([fingerprint])),
        owner: owner.to_owned(),
        state: IssueState::Queued,
        since: clock::now(),
        escalated_from: Some(Escalation {
            fingerprint: fingerprint.clone(),
            owner: origin.owner.clone(),
            note,
        }),
        skipped: 0,
        card: None,
        note: None,
        reopened: 0,
        unsettled: false,
        awaits_landing: false,
        ..origin.clone()
    })
}
