//! Tells what a `chain` call does: to the run log, to the caller, and to whoever has to hear of trouble.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::json;

use crate::base::text;
use crate::config::{Event, board_name};
use crate::hub::coordinator::{self, Deviation};
use crate::hub::runlog::RunLog;
use crate::hub::step::{Kind, Owner, Step, StepState};
use crate::notify::{self, Notice};
use crate::run::{Hold, Machine};

/// An answer may be long, and a log's segments are meant to be small.
const LONGEST_LOGGED_DETAIL: usize = 2000;

/// In the order in which they are reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Count {
    /// Another process came first, or the remote did not confirm the claim.
    Declined,
    Done,
    Failed,
    /// Waiting, or requeued.
    Pending,
    Skipped,
    Stale,
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a call did about one step.
#[derive(Serialize)]
pub struct Handled {
    pub step: String,
    pub kind: String,
    pub result: Count,
    pub detail: String,
}

#[derive(Default)]
pub struct Summary {
    pub chain: String,
    pub run: String,
    pub steps: Vec<Handled>,
    pub deviations: Vec<Deviation>,
}

impl Summary {
    pub fn counts(&self) -> BTreeMap<Count, usize> {
        let mut counts = BTreeMap::new();
        self.steps.iter().for_each(|step| *counts.entry(step.result).or_default() += 1);
        counts
    }
}

pub(super) struct Reporter<'a> {
    machine: &'a Machine,
    log: RunLog<'a>,
    summary: Summary,
}

impl<'a> Reporter<'a> {
    pub fn start(machine: &'a Machine, mut log: RunLog<'a>, chain: &str, owner: &Owner) -> Reporter<'a> {
        log.append("start", json!({"chain": chain, "host": owner.host, "pid": owner.pid}));
        let summary = Summary { chain: chain.to_owned(), run: log.run.clone(), ..Summary::default() };
        Reporter { machine, log, summary }
    }

    pub fn end(mut self, chain: &str) -> Summary {
        self.summary.chain = chain.to_owned();
        let mut entry = json!(self.summary.counts());
        entry["chain"] = chain.into();
        self.log.append("end", entry);
        self.summary
    }

    pub fn claimed(&mut self, step: &Step) {
        let place = |key| if step.kind == Kind::Question { None } else { step.text(key) };
        let (id, kind, repo, ticket) = (&step.id, step.kind_name(), place("repo"), place("ticket"));
        self.log.append(
            "step",
            json!({"step": id, "kind": kind, "state": "running", "repo": repo, "ticket": ticket}),
        );
    }

    /// Nothing was written for the step, and nothing is logged.
    pub fn passed_over(&mut self, step: &Step, count: Count, detail: &str) {
        tracing::info!("{step}: {count} -- {detail}");
        self.count(step, count, detail);
    }

    /// The step is untouched, and waits for an answer, a planner or the end of a pause.
    pub fn left_pending(&mut self, step: &Step, count: Count, detail: &str) {
        let logged = text::head(detail, LONGEST_LOGGED_DETAIL);
        self.log.append(
            "step",
            json!({"step": step.id, "kind": step.kind_name(), "state": "pending", "detail": logged}),
        );
        self.say(step, "left pending", detail);
        self.count(step, count, detail);
    }

    /// The step was not claimed, and a later call tries again.
    pub fn held(&mut self, step: &Step, hold: &Hold) {
        self.report_hold(step, hold);
        self.concluded(step, &hold.to_string());
    }

    /// Warns of a hold that is trouble.
    pub fn report_hold(&self, step: &Step, hold: &Hold) {
        self.machine.report_skip(step.text("repo").unwrap_or_default().as_ref(), hold);
    }

    /// The step is now in the state that it says. Pending means that a later call tries again.
    pub fn concluded(&mut self, step: &Step, detail: &str) {
        let (state, logged) = (step.state.name(), text::head(detail, LONGEST_LOGGED_DETAIL));
        self.log.append("step", json!({"step": step.id, "state": state, "detail": logged}));
        let (word, count) = match step.state {
            StepState::Pending | StepState::Running => ("requeued", Count::Pending),
            StepState::Done => (state, Count::Done),
            StepState::Failed => (state, Count::Failed),
            StepState::Stale => (state, Count::Stale),
        };
        self.say(step, word, detail);
        self.count(step, count, detail);
        match step.state {
            StepState::Failed => {
                self.notify_failure(step, detail);
                let policy = step.text("on_stall").unwrap_or("plan");
                self.wants_planner(Deviation::of_failure(step, policy), policy);
            }
            StepState::Stale => self.wants_planner(Deviation::of_step(step, detail.to_owned()), "plan"),
            _ => {}
        }
    }

    pub fn wants_planner(&mut self, deviation: Deviation, policy: &str) {
        self.log.append(
            "planner",
            json!({"step": deviation.step(), "reason": deviation.reason, "policy": policy}),
        );
        // At once: a step fails only once, and this process may not live to call the coordinator.
        coordinator::keep(self.machine, &deviation);
        self.summary.deviations.push(deviation);
    }

    fn notify_failure(&self, step: &Step, detail: &str) {
        let notice = Notice {
            event: Event::StepFailed,
            board: step.text("repo").map(|repo| board_name(repo.as_ref())),
            card: step.card(),
            text: format!(
                "Step {} of chain {} failed: {detail}",
                step.id,
                step.text("chain").unwrap_or_default()
            ),
            once: None,
        };
        notify::post(&self.machine.config, notice);
    }

    fn say(&self, step: &Step, word: &str, detail: &str) {
        self.machine.say(text::one_line(&format!("{step}: {word} -- {detail}")));
    }

    fn count(&mut self, step: &Step, result: Count, detail: &str) {
        let (id, kind) = (step.id.clone(), step.kind_name().to_owned());
        self.summary.steps.push(Handled { step: id, kind, result, detail: detail.to_owned() });
    }
}
