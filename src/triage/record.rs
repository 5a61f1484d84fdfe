//! Counts events into issues. This touches the ledger and nothing else: no agent, no network, no git.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::{Event, KEPT, Report, announce, family};
use crate::base::clock::{self, Time};
use crate::base::waits;
use crate::config::{Config, TriageSettings};
use crate::ledger::Ledger;
use crate::ledger::triage::{Hour, Issue, IssueState, Store};

const SAMPLES: usize = 3;
/// How many of an issue's run ids are remembered, to count a repeated one once.
const RUN_IDS: usize = 1000;

/// Why an event is recorded without ever being queued.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Skip {
    #[error("it was reported from inside triage's own work")]
    FromTriage,
    #[error("it is about triage's own commands")]
    AboutTriage,
    #[error("it names no owner")]
    NoOwner,
    #[error("its owner '{0}' is not under `triage.owners` in the config")]
    UnknownOwner(String),
    #[error("it matches '{0}' under `triage.ignore`")]
    Ignored(String),
    #[error("it comes from the branch of triage's own card #{0}")]
    TriageBranch(u64),
}

/// Records the events in one transaction, all as skipped if `skip` says why. Returns the reasons for skipping
/// that came up.
pub fn record(
    config: &Config,
    ledger: &Ledger,
    events: &[Event],
    skip: Option<&Skip>,
) -> Result<BTreeSet<Skip>> {
    ledger.write(|transaction| {
        let (store, now) = (Store(transaction), clock::now());
        store.forget(now - KEPT)?;
        let (mut skips, mut seen) = (BTreeSet::new(), Hour::default());
        let mut finder = Finder { store: &store, by_first_message: HashMap::new() };
        for events in by_fingerprint(events) {
            let mut issue = finder.issue_of(events[0])?.unwrap_or_else(|| first_sight(events[0], now));
            let (mut run_ids, before) = (store.run_ids(&issue.fingerprint)?, issue.state);
            for event in events {
                let skip = match skip {
                    Some(skip) => Some(skip.clone()),
                    None => skip_of(config, &store, &event.report)?,
                };
                match skip {
                    Some(skip) => {
                        count_skipped(&mut issue, event, &skip, now);
                        skips.insert(skip);
                    }
                    None if is_repeated(&mut run_ids, &event.report) => {}
                    None => {
                        count(&mut issue, event, now);
                        seen.events += 1;
                    }
                }
            }
            seen.new += u64::from(before == IssueState::Skipped && issue.state == IssueState::Queued);
            store.put(&issue)?;
            if !run_ids.is_empty() {
                store.set_run_ids(&issue.fingerprint, &run_ids)?;
            }
            if before == IssueState::Fixed && issue.state == IssueState::Recurred {
                announce::recurrence(config, transaction, &issue)?;
            }
        }
        store.count(now, |hour| {
            hour.events += seen.events;
            hour.new += seen.new;
        })?;
        Ok(skips)
    })
}

/// Finds the stored issue that an event belongs to.
struct Finder<'a> {
    store: &'a Store<'a>,
    /// For each owner and surface that was asked about: the fingerprint that the first message of each of its
    /// issues gets, and the one that the issue is stored under.
    by_first_message: HashMap<(&'a str, &'a str), HashMap<String, String>>,
}

impl<'a> Finder<'a> {
    /// A ledger of format 1 has issues whose family lacks the status or the exit code of their first message. Such an
    /// issue still gets that message's events, so a failure that has had its agent gets no second one.
    fn issue_of(&mut self, event: &'a Event) -> Result<Option<Issue>> {
        let stored = self.store.get(&event.fingerprint)?;
        if stored.is_some() || !family::has_a_code(&event.family) {
            return Ok(stored);
        }
        let Report { owner, surface, .. } = &event.report;
        let known = match self.by_first_message.entry((owner, surface)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let mut issues = self.store.of_surface(owner, surface)?;
                issues.retain(|issue| issue.state != IssueState::Skipped && issue.escalated_from.is_none());
                let fingerprints = |issue: Issue| {
                    let family = family::of(issue.samples.first()?);
                    Some((family::fingerprint(owner, surface, &family), issue.fingerprint))
                };
                unknown.insert(issues.into_iter().filter_map(fingerprints).collect())
            }
        };
        known.get(&event.fingerprint).map_or(Ok(None), |fingerprint| self.store.get(fingerprint))
    }
}

/// The events of each fingerprint, in the order in which the fingerprints first occur.
fn by_fingerprint(events: &[Event]) -> Vec<Vec<&Event>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<&Event>>::new());
    for event in events {
        let place = *places.entry(&event.fingerprint).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(event);
    }
    groups
}

fn skip_of(config: &Config, store: &Store, report: &Report) -> Result<Option<Skip>> {
    let settings = config.triage.as_ref();
    let board_of = |owner: &str| settings.and_then(|settings| settings.owners.get(owner));
    if let Some(skip) = skip_by_content(settings, report) {
        return Ok(Some(skip));
    }
    let Some(card) = report.branch.as_deref().and_then(card_of_branch) else { return Ok(None) };
    let is_ours =
        store.with_card(card)?.iter().any(|issue| board_of(&issue.owner) == board_of(&report.owner));
    Ok(is_ours.then_some(Skip::TriageBranch(card)))
}

fn skip_by_content(settings: Option<&TriageSettings>, report: &Report) -> Option<Skip> {
    const OWN_COMMANDS: [&str; 3] = ["karr-foundation triage", "triage record-outcome", "triage sweep"];
    let texts = [report.surface.to_lowercase(), report.message.to_lowercase()];
    let mentions = |part: &str| texts.iter().any(|text| text.contains(part));
    match settings.filter(|settings| settings.owners.contains_key(&report.owner)) {
        None if report.owner.is_empty() => Some(Skip::NoOwner),
        None => Some(Skip::UnknownOwner(report.owner.clone())),
        Some(_) if OWN_COMMANDS.into_iter().any(mentions) => Some(Skip::AboutTriage),
        Some(settings) => {
            let matches = |part: &&String| !part.is_empty() && mentions(&part.to_lowercase());
            settings.ignore.iter().find(matches).cloned().map(Skip::Ignored)
        }
    }
}

/// The card of `karr/7`, also as CI systems spell it: `refs/heads/karr/7`, `origin/karr/7`.
fn card_of_branch(branch: &str) -> Option<u64> {
    let mut parts = branch.trim().rsplit('/');
    let (id, before) = (parts.next()?, parts.next()?);
    if before == "karr" { id.parse().ok() } else { None }
}

/// Whether the report's run was counted before; from now on it has been.
fn is_repeated(run_ids: &mut Vec<[u8; 8]>, report: &Report) -> bool {
    let Some(id) = report.run_id.as_ref().map(|id| family::digest([id])) else { return false };
    let repeated = run_ids.contains(&id);
    if !repeated {
        run_ids.drain(..run_ids.len().saturating_sub(RUN_IDS - 1));
        run_ids.push(id);
    }
    repeated
}

fn first_sight(event: &Event, now: Time) -> Issue {
    Issue {
        fingerprint: event.fingerprint.clone(),
        owner: event.report.owner.clone(),
        surface: event.report.surface.clone(),
        family: event.family.clone(),
        first_seen: now,
        since: now,
        ..Issue::default()
    }
}

/// A skipped event changes nothing about an issue that other events have made real.
fn count_skipped(issue: &mut Issue, event: &Event, skip: &Skip, now: Time) {
    issue.skipped += 1;
    if issue.state == IssueState::Skipped {
        (issue.count, issue.last_seen, issue.note) = (issue.skipped, now, Some(skip.to_string()));
        issue.samples = vec![event.report.message.clone()];
    }
}

fn count(issue: &mut Issue, event: &Event, now: Time) {
    match issue.state {
        IssueState::Skipped => {
            *issue = Issue { state: IssueState::Queued, skipped: issue.skipped, ..first_sight(event, now) }
        }
        IssueState::Fixed if issue.awaits_landing => {}
        // A run that started before the fix still had the old code.
        IssueState::Fixed if event.report.started_at.unwrap_or(now) > issue.since => {
            issue.state = IssueState::Recurred
        }
        IssueState::Fixed if waits::is_misdated(issue.since, now) => issue.state = IssueState::Recurred,
        _ => {}
    }
    (issue.count, issue.last_seen) = (issue.count + 1, now);
    if !issue.samples.contains(&event.report.message) {
        if issue.samples.len() == SAMPLES {
            issue.samples.remove(1);
        }
        issue.samples.push(event.report.message.clone());
    }
}
