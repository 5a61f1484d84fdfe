//! Who waits after a run, and for how long: the board (cooldown, rest), one card, the named agent, or every
//! board with the same command.

use std::time::Duration;

use anyhow::Result;
use tracing::{info, warn};

use super::state::{LONGEST_REST, SetupFailures};
use super::tally::Blame;
use super::{BoardState, Pass, RunResult};
use crate::agent::Agent;
use crate::agent::health::HealthFile;
use crate::base::clock::{self, MINUTE, Time};
use crate::base::text;
use crate::base::waits::{Wait, WaitEnd};
use crate::board::CardId;
use crate::classify::{Class, Fault, Verdict};
use crate::config::{BoardSettings, Event};
use crate::exec::Role;
use crate::notify;
use crate::process::Ending;

/// Added to a stated reset, for a clock that is a little ahead of the provider's.
const MARGIN: Duration = Duration::from_secs(10);

pub enum AfterFailedSetup {
    /// The card is passed over until then.
    WaitUntil(Time),
    /// It has failed often enough to be blocked.
    GiveUp,
}

impl BoardState {
    /// Starts the next cooldown, which a stated reset replaces. Returns its end.
    fn cool_down(&mut self, settings: &BoardSettings, cause: String, reset: Option<Time>, now: Time) -> Time {
        // Cards that are worked side by side and fail together are one failure.
        if let Some(until) =
            self.cooling_until(settings, now).filter(|until| reset.is_none_or(|reset| reset <= *until))
        {
            return until;
        }
        let level = self.cooldown_level.unwrap_or(0);
        let until =
            reset.unwrap_or_else(|| now + doubled(settings.cooldown_base, level, settings.cooldown_max));
        (self.cooldown_level, self.cooldown_until) =
            (Some(level.saturating_add(1)), Some(until.timestamp().into()));
        (self.cooldown_cause, self.cooldown_end) = (Some(cause), Some(end_of_wait(reset)));
        until
    }

    pub(in crate::run) fn clear_cooldown(&mut self) {
        if self.cooldown_level.is_some() || self.cooldown_until.is_some() {
            (self.cooldown_level, self.cooldown_until) = (Some(0), Some(0.into()));
            (self.cooldown_cause, self.cooldown_end) = (None, None);
        }
    }

    /// Starts the next rest on these cards. Returns its end.
    fn rest(&mut self, cards: String, now: Time) -> Time {
        let level = if self.rest_cards.as_ref() == Some(&cards) { self.rest_level.unwrap_or(0) } else { 0 };
        let until = now + doubled(MINUTE, level, LONGEST_REST);
        (self.rest_level, self.rest_until, self.rest_cards) =
            (Some(level.saturating_add(1)), Some(until.timestamp()), Some(cards));
        until
    }

    /// Notes that a card's directory could not be made ready, and says what is to become of the card.
    pub fn fail_setup(
        &mut self,
        card: CardId,
        error: &str,
        settings: &BoardSettings,
        now: Time,
    ) -> AfterFailedSetup {
        let setup = settings.sandbox.digest_with(&[&settings.setup]);
        let earlier = self.setup_failures.remove(&card).filter(|earlier| earlier.setup == setup);
        let before = earlier.map_or(0, |earlier| earlier.count);
        if before >= settings.max_attempts {
            return AfterFailedSetup::GiveUp;
        }
        // Longer than a cooldown, so that a package server's bad minutes do not block a whole board.
        let until = now + doubled(settings.cooldown_base.saturating_mul(5), before, settings.cooldown_max);
        self.setup_failures
            .insert(card, SetupFailures { count: before + 1, until, error: error.to_owned(), setup });
        AfterFailedSetup::WaitUntil(until)
    }

    pub(in crate::run) fn end_rest(&mut self) {
        (self.rest_level, self.rest_until, self.rest_cards) = (None, None, None);
    }
}

fn end_of_wait(reset: Option<Time>) -> WaitEnd {
    if reset.is_some() { WaitEnd::Reset } else { WaitEnd::Try }
}

fn doubled(first: Duration, times: u32, most: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(most)
}

/// Makes the agent or the board wait after a failed run, and lifts such a wait after a good one.
pub(super) fn judge_agent(
    pass: &mut Pass,
    agent: &Agent,
    role: Role,
    verdict: &Verdict,
    blame: Blame,
    ending: Ending,
    remedy: Option<&str>,
) {
    let judged = match &verdict.fault {
        _ if matches!(ending, Ending::Interrupted(_) | Ending::Vetoed) => Ok(()),
        Some(fault) => back_off(pass, agent, role, fault, blame, remedy),
        None => recover(pass, agent),
    };
    if let Err(error) = judged.and_then(|()| keep_reserve(pass, agent, verdict)) {
        warn!("{error:#}");
    }
}

fn back_off(
    pass: &mut Pass,
    agent: &Agent,
    role: Role,
    fault: &Fault,
    blame: Blame,
    remedy: Option<&str>,
) -> Result<()> {
    let (config, now) = (&pass.machine.config, clock::now());
    let reset = if blame.parks_agent() { fault.reset_at.map(|reset| reset + MARGIN) } else { None };
    let until = reset.unwrap_or(now + agent.definition.probe_every);
    let wait = Wait { cause: fault.in_words(), until, end: end_of_wait(reset) };
    // The coordinator has no board that could be at fault.
    let is_agents_fault = blame.parks_agent() || role == Role::Coordinator;
    if agent.name.is_none() || !is_agents_fault {
        let until =
            pass.remember(|state| Some(state.cool_down(&pass.facts.settings, fault.in_words(), reset, now)));
        if let Some(until) = until {
            pass.event(format!("COOLDOWN until {} -- {}", clock::local_stamp(until), wait.cause));
        }
    }
    let mut is_failing = false;
    match (&agent.name, reset) {
        (Some(name), _) => {
            is_failing = fault.class == Class::Exit
                && !is_agents_fault
                && HealthFile::of_agents(config).mark_exit(name, &pass.checkout.real_path(), now)?;
            if is_agents_fault || is_failing {
                park(pass, name, &fault.label, &wait)?;
            }
        }
        (None, Some(_)) => {
            HealthFile::of_commands(config).mark_failing(
                &text::digest(&agent.definition.command),
                &fault.label,
                &wait,
                now,
            )?;
        }
        (None, None) => {}
    }
    if (fault.class.needs_person() && is_agents_fault) || is_failing {
        let evidence = fault.line.as_deref().unwrap_or(&fault.label);
        let remedy = remedy.map(|remedy| format!(" -- {remedy}")).unwrap_or_default();
        let text = format!("{} is failing ({}) and needs you: {evidence}{remedy}", who(agent), wait.cause);
        pass.machine.notify(Event::AgentFailing, &pass.checkout.path, None, text, Some(failing_key(agent)));
    }
    Ok(())
}

fn recover(pass: &mut Pass, agent: &Agent) -> Result<()> {
    let (config, now) = (&pass.machine.config, clock::now());
    let file = HealthFile::of_agents(config);
    let mut was_failing = false;
    if let Some(name) = &agent.name
        && let Some(outage) = file.read(now).get(name).map(|record| record.failing())
    {
        // The record may also hold an unexplained exit, which a good run clears.
        was_failing = file.mark_working(name, now)? && outage.is_some();
        if outage.is_some() && !was_failing {
            return Ok(());
        }
    }
    if was_failing {
        info!("{} works again", who(agent));
    }
    if notify::rearm(config, &failing_key(agent)) || was_failing {
        pass.machine.notify(
            Event::AgentRecovered,
            &pass.checkout.path,
            None,
            format!("{} works again", who(agent)),
            None,
        );
    }
    Ok(())
}

fn keep_reserve(pass: &mut Pass, agent: &Agent, verdict: &Verdict) -> Result<()> {
    match (&agent.name, agent.reserve_until(verdict, clock::now())) {
        (Some(name), Some(reset)) if verdict.fault.is_none() => {
            let wait =
                Wait { cause: "keeping its reserve".to_owned(), until: reset + MARGIN, end: WaitEnd::Reset };
            park(pass, name, "reserve", &wait)
        }
        _ => Ok(()),
    }
}

fn park(pass: &mut Pass, name: &str, error: &str, wait: &Wait) -> Result<()> {
    pass.event(format!("PARK agent={name} until {} -- {}", clock::local_stamp(wait.until), wait.cause));
    HealthFile::of_agents(&pass.machine.config).mark_failing(name, error, wait, clock::now()).map(drop)
}

/// Stores what the pass came to. `unchanged_cards` is set if it is to be followed by a rest.
pub fn close_pass(pass: &mut Pass, result: &RunResult, last: &Verdict, unchanged_cards: Option<String>) {
    let now = clock::now();
    let rest = pass.remember(|state| {
        state.hash = Some(pass.facts.board.fingerprint.clone());
        (state.last_run, state.last_run_ms) = (Some(clock::local_stamp(now)), Some(now.timestamp_millis()));
        (state.last_exit, state.last_outcome) = (Some(result.ending.exit_code()), Some(result.outcome));
        state.last_result = last.report.as_ref().map(|report| report.last_result());
        if let Some(fault) = &result.fault {
            (state.last_error, state.last_error_class) = (Some(fault.label.clone()), Some(fault.class));
            return None;
        }
        // A cooldown that is running now was started by a pass on another card.
        if state.cooling_until(&pass.facts.settings, now).is_none() {
            (state.last_error, state.last_error_class) = (None, None);
            state.clear_cooldown();
        }
        let rest = unchanged_cards.map(|cards| state.rest(cards, now));
        if rest.is_none() {
            state.end_rest();
        }
        rest
    });
    if let Some(until) = rest {
        pass.event(format!("REST until {} -- nothing moved", clock::local_stamp(until)));
    }
}

fn who(agent: &Agent) -> String {
    agent.name.as_ref().map_or_else(|| "the agent command".to_owned(), |name| format!("agent '{name}'"))
}

fn failing_key(agent: &Agent) -> String {
    format!("agent-failing:{}", agent.name.clone().unwrap_or_else(|| text::digest(&agent.definition.command)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time::UNIX_EPOCH;

    #[test]
    fn the_cooldown_doubles_up_to_its_cap_and_stays_there() {
        let (mut state, settings) = (BoardState::default(), BoardSettings::default());
        let minutes: Vec<i64> = (0..100)
            .map(|day| START + day * clock::DAY)
            .map(|now| (state.cool_down(&settings, String::new(), None, now) - now).num_minutes())
            .collect();
        assert_eq!((&minutes[..8], minutes[99]), (&[1, 2, 4, 8, 16, 32, 64, 64][..], 64));
    }

    #[test]
    fn a_failing_setup_waits_longer_each_time_and_then_blocks_unless_it_was_edited() {
        let (mut state, mut settings) = (BoardState::default(), BoardSettings::default());
        let mut wait = |settings: &BoardSettings| match state.fail_setup(1, "no", settings, START) {
            AfterFailedSetup::WaitUntil(until) => Some(until.timestamp() / 60),
            AfterFailedSetup::GiveUp => None,
        };
        assert_eq!([(); 5].map(|()| wait(&settings)), [Some(5), Some(10), None, Some(5), Some(10)]);
        settings.setup = Some("mended".to_owned());
        assert_eq!(wait(&settings), Some(5));
    }

    #[test]
    fn the_rest_doubles_until_a_card_changes() {
        let mut state = BoardState::default();
        let minutes =
            ["a", "a", "a", "b", "b"].map(|cards| state.rest(cards.to_owned(), START).timestamp() / 60);
        assert_eq!((minutes, state.cooldown_until), ([1, 2, 4, 1, 2], None));
    }
}
