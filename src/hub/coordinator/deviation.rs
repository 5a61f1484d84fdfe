//! Deviations, and when the coordination agent is called for one: at once, then on the cooldown schedule
//! while it lasts, and three times at most. The schedule is values only; the caller stores it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::clock::Time;
use crate::base::{stored, waits};
use crate::hub::mailbox::QuestionId;
use crate::hub::step::Step;

pub(super) const MOST_CALLS: u32 = 3;

/// Something that the written plan and assignment do not provide for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    pub(super) subject: Subject,
    pub reason: String,
    /// It lasts only while this question is unsettled.
    pub(super) question: Option<QuestionId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Subject {
    /// A step that cannot go on as it was planned.
    Step { chain: String, id: String },
    /// A step that has run and failed. That has a notification of its own.
    FailedStep { chain: String, id: String },
    /// A board that cannot be routed.
    Board(PathBuf),
    /// A card on this board.
    Card(PathBuf),
}

impl Deviation {
    pub(in crate::hub) fn of_step(step: &Step, reason: String) -> Deviation {
        let chain = step.text("chain").unwrap_or_default().to_owned();
        Deviation { subject: Subject::Step { chain, id: step.id.clone() }, reason, question: None }
    }

    pub(in crate::hub) fn of_failure(step: &Step, policy: &str) -> Deviation {
        let chain = step.text("chain").unwrap_or_default().to_owned();
        let subject = Subject::FailedStep { chain, id: step.id.clone() };
        Deviation { subject, reason: format!("on_stall: {policy}"), question: None }
    }

    pub(in crate::hub) fn of_board(board: PathBuf, reason: String) -> Deviation {
        Deviation { subject: Subject::Board(board), reason, question: None }
    }

    pub(in crate::hub) fn of_card(board: PathBuf, reason: String, question: QuestionId) -> Deviation {
        Deviation { subject: Subject::Card(board), reason, question: Some(question) }
    }

    pub(in crate::hub) fn until_settled(self, question: QuestionId) -> Deviation {
        Deviation { question: Some(question), ..self }
    }

    pub fn step(&self) -> Option<&str> {
        match &self.subject {
            Subject::Step { id, .. } | Subject::FailedStep { id, .. } => Some(id),
            Subject::Board(_) | Subject::Card(_) => None,
        }
    }

    pub(super) fn is_failure(&self) -> bool {
        matches!(self.subject, Subject::FailedStep { .. })
    }

    pub(super) fn is_routing(&self) -> bool {
        matches!(self.subject, Subject::Board(_))
    }
}

impl fmt::Display for Deviation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Subject::Step { id, .. } | Subject::FailedStep { id, .. } => {
                write!(f, "step {id}: {}", self.reason)
            }
            Subject::Board(path) | Subject::Card(path) => write!(f, "{}: {}", path.display(), self.reason),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub deviation: Deviation,
    pub since: Time,
    calls: u32,
    next_call: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Schedule(Vec<Entry>);

impl Schedule {
    /// Reads a JSON list, of which each entry is a stored record with its own version.
    pub fn from_text(text: &[u8]) -> Result<Schedule> {
        let entries: Vec<Value> = serde_json::from_slice(text).context("it is damaged")?;
        entries.iter().map(|entry| stored::from_text(entry.to_string())).collect::<Result<_>>().map(Schedule)
    }

    pub fn to_text(&self) -> Result<String> {
        let entries: Vec<String> = self.0.iter().map(stored::to_text).collect::<Result<_>>()?;
        Ok(format!("[{}]", entries.join(",")))
    }

    /// Adds those that are new. Their first call is due at once.
    pub fn note(&mut self, seen: &[Deviation], now: Time) {
        for deviation in seen {
            if !self.0.iter().any(|entry| entry.deviation == *deviation) {
                self.0.push(Entry { deviation: deviation.clone(), since: now, calls: 0, next_call: now });
            }
        }
    }

    /// Removes and returns those that are over. One that is merely not seen keeps its count: a board that
    /// runs dry and fills again must not buy three more calls each time.
    pub fn forget(&mut self, seen: &[Deviation], is_over: impl Fn(&Entry) -> bool) -> Vec<Deviation> {
        let over = self.0.extract_if(.., |entry| !seen.contains(&entry.deviation) && is_over(entry));
        over.map(|entry| entry.deviation).collect()
    }

    /// A step fails only once, so a first call is owed even to what is not seen again. A board is different:
    /// without a workable card it needs no agent.
    pub fn due(&self, seen: &[Deviation], longest_wait: Duration, now: Time) -> Vec<Deviation> {
        let is_due = |entry: &&Entry| match (seen.contains(&entry.deviation), entry.calls) {
            (true, calls) => calls < MOST_CALLS && !waits::is_pending(entry.next_call, longest_wait, now),
            (false, calls) => calls == 0 && !entry.deviation.is_routing(),
        };
        self.0.iter().filter(is_due).map(|entry| entry.deviation.clone()).collect()
    }

    /// Those that are still there after their last call.
    pub fn given_up(&self, seen: &[Deviation]) -> Vec<Deviation> {
        let spent =
            self.0.iter().filter(|entry| entry.calls >= MOST_CALLS && seen.contains(&entry.deviation));
        spent.map(|entry| entry.deviation.clone()).collect()
    }

    /// `wait` gives the pause that follows a deviation's first (0), second (1) or later call.
    pub fn called_for(&mut self, deviations: &[Deviation], now: Time, wait: impl Fn(u32) -> Duration) {
        for entry in self.0.iter_mut().filter(|entry| deviations.contains(&entry.deviation)) {
            entry.next_call = now + wait(entry.calls);
            entry.calls += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{self, MINUTE};

    #[test]
    fn an_unchanged_deviation_gets_three_calls_with_growing_pauses() {
        let (seen, start) = ([Deviation::of_board("/shop".into(), "not listed".into())], clock::now());
        let (mut schedule, mut calls) = (Schedule::default(), Vec::new());
        for minute in 0..60 {
            let now = start + MINUTE * minute;
            schedule.note(&seen, now);
            let due = schedule.due(&seen, 64 * MINUTE, now);
            schedule.called_for(&due, now, |calls| MINUTE * (1 << calls));
            calls.extend(due.iter().map(|_| minute));
        }
        assert_eq!(calls, [0, 1, 3]);
        assert_eq!(schedule.given_up(&seen), seen);
    }

    #[test]
    fn a_schedule_without_a_version_is_read_and_one_from_a_newer_release_is_refused() {
        let unversioned = r#"[{"deviation":{"subject":{"Step":{"chain":"c","id":"a"}},"reason":"on_stall: plan",
            "question":null},"since":"2026-02-03T08:15:00Z","calls":0,"next_call":"2026-02-03T08:15:00Z"}]"#;
        let schedule = Schedule::from_text(unversioned.as_bytes()).unwrap();
        assert_eq!(schedule.due(&[], MINUTE, clock::now())[0].to_string(), "step a: on_stall: plan");

        let mut written: Value = serde_json::from_str(&schedule.to_text().unwrap()).unwrap();
        assert_eq!(Schedule::from_text(written.to_string().as_bytes()).unwrap(), schedule);
        written[0]["version"] = (written[0]["version"].as_u64().unwrap() + 1).into();
        let refusal = Schedule::from_text(written.to_string().as_bytes()).unwrap_err();
        assert!(refusal.to_string().contains("newer release"), "{refusal}");
    }

    #[test]
    fn a_step_is_owed_its_first_call_and_a_board_without_work_is_not() {
        let subject = Subject::FailedStep { chain: "c".into(), id: "a".into() };
        let step = [Deviation { subject, reason: "on_stall: plan".into(), question: None }];
        let (mut schedule, now) = (Schedule::default(), clock::now());
        schedule.note(&step, now);
        schedule.note(&[Deviation::of_board("/shop".into(), "not listed".into())], now);
        assert_eq!(schedule.due(&[], MINUTE, now), step);
        schedule.called_for(&step, now, |_| Duration::ZERO);
        assert_eq!(schedule.due(&[], MINUTE, now), []);
    }
}
