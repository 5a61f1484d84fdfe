//! The coordination agent: called at most once a tick, for all that deviates from the written plan and
//! assignment. A deviation stays in `deviations.json` until the agent has really had its turn.

mod deviation;
mod prompt;

use anyhow::{Context, Result};
use tracing::warn;

pub use deviation::Deviation;
use deviation::{Entry, MOST_CALLS, Schedule, Subject};

use super::store::Hub;
use crate::agent::Agent;
use crate::base::clock::{self, DAY};
use crate::base::lock::{Access, Lock};
use crate::base::{files, text, waits};
use crate::classify::Blame;
use crate::config::{Assignment, Config, Event, KarrFile, board_name};
use crate::notify::{self, Notice};
use crate::process::Ending;
use crate::run::{Hold, Job, JobResult, Machine, Reason, Work, preview};
use crate::supervisor::run_job;

const SCHEDULE: &str = "deviations.json";
/// The prompt is one environment variable. Deviations past this many bytes wait for the next tick.
const MOST_BYTES_A_CALL: usize = 48 << 10;
/// After so many days, a board that was never routed gets its calls afresh.
const BOARDS_REMEMBERED_DAYS: u32 = 7;

/// Stores a deviation for a later [`coordinate`], in this process or another.
pub(super) fn keep(machine: &Machine, deviation: &Deviation) {
    if machine.roster.coordinator().is_some() {
        let note = |schedule: &mut Schedule| schedule.note(std::slice::from_ref(deviation), clock::now());
        update(machine, note).unwrap_or_else(|error| warn!("{error:#}"));
    }
}

/// Calls the agent if any deviation is due: one of those `seen` in this tick, or one that was kept.
pub fn coordinate(machine: &Machine, hub: Option<&Hub>, seen: &[Deviation]) {
    if machine.stop.signal().is_some() {
        return;
    }
    match machine.roster.coordinator() {
        Some(agent) => consider(machine, hub, agent, seen).unwrap_or_else(|error| warn!("{error:#}")),
        // Without a coordinator nobody expects an assignment, and a failed step has a notification of its own.
        None => {
            let for_a_person = seen.iter().filter(|it| !it.is_routing() && !it.is_failure());
            for_a_person.for_each(|deviation| notify_once(machine, deviation, "A person has to plan"));
        }
    }
}

fn consider(machine: &Machine, hub: Option<&Hub>, agent: &Agent, seen: &[Deviation]) -> Result<()> {
    let config = &machine.config;
    if seen.is_empty() && !config.state_dir.join(SCHEDULE).exists() {
        return Ok(());
    }
    // Held until the call is recorded, so that overlapping ticks do not both find a deviation due.
    let take_turn = || {
        files::make_dir(&config.state_dir)?;
        Lock::attempt(&config.state_dir.join("coordinator.lock"), Access::Exclusive)
    };
    let turn = (!machine.dry_run).then(take_turn).transpose()?;
    let is_over = test_for_being_over(config, hub)?;
    // Settings that cannot be read keep the agent from being called, and `call` says so.
    let of_hub = hub.and_then(|hub| KarrFile::read(hub.root()).ok()?.settings(config).ok());
    let settings = of_hub.as_ref().map_or(&config.board_defaults, |(settings, _)| settings);
    let (over, given_up, mut due) = update(machine, |schedule| {
        let now = clock::now();
        schedule.note(seen, now);
        (
            schedule.forget(seen, &is_over),
            schedule.given_up(seen),
            schedule.due(seen, settings.cooldown_max, now),
        )
    })?;
    if !machine.dry_run {
        over.iter().for_each(|deviation| _ = notify::rearm(config, &notice_key(deviation)));
    }
    if matches!(turn, Some(None)) {
        return Ok(());
    }
    let giving_up = format!("The coordination agent was called {MOST_CALLS} times and has not settled this");
    given_up.iter().for_each(|deviation| notify_once(machine, deviation, &giving_up));

    let mut bytes = 0;
    due.retain(|deviation| {
        bytes += one_line(deviation).len();
        bytes <= MOST_BYTES_A_CALL
    });
    if !due.is_empty() && call(machine, hub, agent, &due) {
        let wait = |calls: u32| settings.cooldown_base.saturating_mul(1 << calls).min(settings.cooldown_max);
        update(machine, |schedule| schedule.called_for(&due, clock::now(), wait))?;
    }
    Ok(())
}

/// Returns whether the agent had its turn. A provider's outage is no turn.
fn call(machine: &Machine, hub: Option<&Hub>, agent: &Agent, due: &[Deviation]) -> bool {
    let (name, lines) = (agent.name.clone().unwrap_or_default(), Vec::from_iter(due.iter().map(one_line)));
    let (who, count, wanted) = (format!("the coordination agent '{name}'"), due.len(), lines.join("; "));
    let say = |line: String| machine.say(text::one_line(&line));
    let put_off = |why: &dyn std::fmt::Display| {
        say(format!("{who} is not called ({why}); {count} deviation(s) are kept: {wanted}"));
        false
    };
    let Some(hub) = hub else {
        return put_off(&"there is no hub for it to work in; set `hub:` in the config");
    };
    let prompt = prompt::write(machine, hub, &lines);
    let job = Job::new(hub.root(), Work::Coordinator { agent: name, prompt, wanted: wanted.clone() });
    match preview(machine, &job) {
        // Whoever paused the machine wants no mail about it every minute.
        Err(Hold { reason: Reason::Paused(_), .. }) => return false,
        Err(hold) => return put_off(&hold),
        Ok(_) => {}
    }
    if machine.dry_run {
        say(format!("would call {who} for {count} deviation(s): {wanted}"));
        return false;
    }
    say(format!("calling {who} for {count} deviation(s): {wanted}"));
    let (line, had_turn) = match run_job(machine, job) {
        JobResult::Held(hold) => return put_off(&hold),
        JobResult::Interrupted | JobResult::NeverStarted => ("was interrupted".to_owned(), false),
        JobResult::Killed => ("was killed".to_owned(), true),
        JobResult::Failed(error) => (format!("failed: {error}"), true),
        JobResult::Ran(ran) => match ran.fault {
            Some(fault) => (
                format!("failed: {}", fault.in_words()),
                !matches!(fault.class.blame(), Blame::Provider | Blame::Agent),
            ),
            // This counts as a turn. Otherwise an agent that loops would be called again, and use up every budget.
            None if matches!(ran.ending, Ending::OverBudget | Ending::Capped) => {
                ("was ended, as it passed a budget or max_run_tokens".to_owned(), true)
            }
            None => (format!("finished: {}", ran.reported.as_deref().unwrap_or("done")), true),
        },
    };
    say(format!("{who} {line}"));
    // The remote may have been away when it planned or asked.
    hub.push_or_warn();
    had_turn
}

/// Returns a test of whether the cause of a kept deviation is gone.
fn test_for_being_over(config: &Config, hub: Option<&Hub>) -> Result<impl Fn(&Entry) -> bool> {
    let now = clock::now();
    let current_chain = hub.map(Hub::header).transpose()?.flatten().map(|header| header.id);
    let questions = hub.map(Hub::questions).transpose()?.unwrap_or_default();
    let assignment = Assignment::load(config).ok().flatten();
    Ok(move |entry: &Entry| {
        let is_settled =
            |id| !questions.iter().any(|question| question.id == id && !question.is_settled(now));
        entry.deviation.question.is_some_and(is_settled)
            || match &entry.deviation.subject {
                Subject::Step { chain, .. } | Subject::FailedStep { chain, .. } => {
                    current_chain.as_ref() != Some(chain)
                }
                Subject::Card(_) => false,
                Subject::Board(board) => {
                    assignment.as_ref().is_some_and(|assignment| assignment.preferences(board).is_some())
                        || waits::has_run_out(entry.since, DAY * BOARDS_REMEMBERED_DAYS, now)
                }
            }
    })
}

/// Changes the stored schedule; in a dry run, a copy of it.
fn update<T>(machine: &Machine, change: impl FnOnce(&mut Schedule) -> T) -> Result<T> {
    let (dir, path) = (&machine.config.state_dir, machine.config.state_dir.join(SCHEDULE));
    let turn = || files::make_dir(dir).and_then(|()| Lock::wait(&dir.join("deviations.lock")));
    let _turn = (!machine.dry_run).then(turn).transpose()?;
    let stored = files::read_own(&path)?.map(|text| Schedule::from_text(&text)).transpose();
    let unreadable = || format!("cannot read {} (remove it to start the coordinator afresh)", path.display());
    let before = stored.with_context(unreadable)?.unwrap_or_default();
    let mut schedule = before.clone();
    let result = change(&mut schedule);
    if machine.dry_run || schedule == before {
        return Ok(result);
    }
    if schedule == Schedule::default() {
        files::remove(&path)?;
    } else {
        files::replace(&path, schedule.to_text()?)?;
    }
    Ok(result)
}

/// A reason can quote a card or a peer's step, at any length.
fn one_line(deviation: &Deviation) -> String {
    text::one_line(text::head(&deviation.to_string(), 2000))
}

fn notify_once(machine: &Machine, deviation: &Deviation, lead: &str) {
    let board = match &deviation.subject {
        Subject::Board(path) | Subject::Card(path) => Some(board_name(path)),
        Subject::Step { .. } | Subject::FailedStep { .. } => None,
    };
    let (text, once) = (format!("{lead}: {deviation}"), Some(notice_key(deviation)));
    if !machine.dry_run {
        notify::post(&machine.config, Notice { event: Event::Deviation, board, card: None, text, once });
    }
}

fn notice_key(deviation: &Deviation) -> String {
    format!("deviation {}", text::digest(serde_json::to_string(deviation).unwrap_or_default()))
}
