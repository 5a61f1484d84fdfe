//! One step of a chain: its rules, and its changes of state as functions from one document to the next.
//! Keys that this program does not know are carried along.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::precheck::Precheck;
use super::store::{self, mapping};
use crate::base::clock::{self, Time};
use crate::base::text::nearest;
use crate::base::yaml::{Map, Node};
use crate::board::CardId;

/// An id is also a file's name, with room for `.lock`.
const LONGEST_ID: usize = 200;

/// The keys that hold one scalar. `pid_space` is never written, but a step of format 1 may have it.
const SCALAR_KEYS: [&str; 19] = [
    "id",
    "kind",
    "repo",
    "ticket",
    "command",
    "timeout",
    "precheck",
    "chain",
    "state",
    "attempts",
    "started",
    "finished",
    "stale_at",
    "stale_reason",
    "host",
    "pid",
    "pid_space",
    "run",
    "card_was",
];
const OTHER_KEYS: [&str; 3] = ["needs", "note", "result"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Ticket,
    Shell,
    Question,
    Plan,
    /// From a peer that knows more kinds. It is treated as `Plan` is.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepState {
    Pending,
    Running,
    Done,
    Failed,
    Stale,
}

impl StepState {
    const ALL: [StepState; 5] =
        [StepState::Pending, StepState::Running, StepState::Done, StepState::Failed, StepState::Stale];

    pub fn name(self) -> &'static str {
        match self {
            StepState::Pending => "pending",
            StepState::Running => "running",
            StepState::Done => "done",
            StepState::Failed => "failed",
            StepState::Stale => "stale",
        }
    }

    pub(super) fn of(fields: &Map) -> Result<StepState> {
        let Some(name) = store::text(fields, "state") else { return Ok(StepState::Pending) };
        StepState::ALL.into_iter().find(|state| state.name() == name).with_context(|| {
            format!("the state {name:?} is none of {}", StepState::ALL.map(StepState::name).join(", "))
        })
    }
}

/// The `chain` call that runs a step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Owner {
    pub host: String,
    pub pid: i32,
    pub run: String,
}

/// What an attempt came to.
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    pub detail: String,
    pub exit: Option<i32>,
    /// What a ticket step's pass came to, in App::karr's words.
    pub outcome: Option<String>,
    /// What settled a question step.
    pub answer: Option<String>,
}

impl Report {
    pub fn saying(detail: impl Into<String>) -> Report {
        Report { detail: detail.into(), ..Report::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: String,
    pub kind: Kind,
    pub state: StepState,
    pub needs: Vec<String>,
    pub(super) precheck: Option<Precheck>,
    /// Zero is no limit.
    pub(super) timeout: Option<Duration>,
    pub(super) fields: Map,
}

impl Step {
    /// Checks a step, and brings its fields into the form in which they are stored.
    pub(super) fn read(mut fields: Map) -> Result<Step> {
        for (key, value) in &fields {
            let must_be_scalar = SCALAR_KEYS.contains(&key.as_str()) || key.starts_with("on_");
            if must_be_scalar && matches!(value, Node::List(_) | Node::Map(_)) {
                bail!("`{key}` takes one value, not a list or mapping; put it in quotes if it is text");
            }
        }
        if let Some(key) = ["agent", "agents"].into_iter().find(|key| fields.contains_key(*key)) {
            bail!("`{key}` is not allowed: each machine chooses its own agent, in `.karr` or assignment.yml");
        }
        let given = |key: &str| store::text(&fields, key).filter(|text| !text.trim().is_empty());
        let id = given("id").context("it has no `id`")?.to_owned();
        ensure!(
            is_id(&id),
            "an id has up to {LONGEST_ID} ASCII letters, digits, `_` and `-`, and starts with a letter or digit"
        );
        let kind = given("kind").context("it has no `kind`; give one of ticket, shell, question and plan")?;
        let (known, required): (Kind, &[&str]) = match kind {
            "ticket" => (Kind::Ticket, &["repo", "ticket"]),
            "shell" => (Kind::Shell, &["repo", "command"]),
            "question" => (Kind::Question, &[]),
            "plan" => (Kind::Plan, &[]),
            _ => (Kind::Unknown, &[]),
        };
        if let Some(key) = required.iter().find(|key| given(key).is_none()) {
            bail!("a {kind} step needs `{key}`");
        }
        ensure!(!given("command").is_some_and(|text| text.contains('\0')), "`command` holds a NUL character");
        let precheck = given("precheck").map(str::parse).transpose()?;
        let timeout = given("timeout").map(whole_seconds).transpose().context("`timeout`")?;
        let (state, needs) = (StepState::of(&fields)?, needs(&fields)?);
        ensure!(!needs.contains(&id), "it needs itself");

        let had_needs = fields.remove("needs").is_some_and(|needs| !needs.is_null());
        fields.extend(mapping([
            ("id", Some(id.as_str().into())),
            ("state", Some(state.name().into())),
            ("needs", had_needs.then(|| Node::List(needs.iter().map(|need| need.as_str().into()).collect()))),
            ("timeout", timeout.map(|timeout| Node::number(timeout.as_secs()))),
        ]));
        Ok(Step { id, kind: known, state, needs, precheck, timeout, fields })
    }

    /// A complaint for each key that nothing reads.
    pub(super) fn unknown_keys(&self) -> impl Iterator<Item = String> {
        let known = || SCALAR_KEYS.into_iter().chain(OTHER_KEYS);
        let is_unknown = move |key: &&String| !key.starts_with("on_") && !known().any(|known| known == *key);
        self.fields.keys().filter(is_unknown).map(move |key| match nearest(key, known()) {
            Some(near) => format!("unknown key `{key}` is kept but has no effect; did you mean `{near}`?"),
            None => format!("unknown key `{key}` is kept but has no effect"),
        })
    }

    /// A scalar field, unless it is empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        store::text(&self.fields, key)
    }

    pub fn kind_name(&self) -> &str {
        self.text("kind").unwrap_or_default()
    }

    /// The card that `ticket` names, if that is a number.
    pub fn card(&self) -> Option<CardId> {
        self.text("ticket")?.trim().trim_start_matches('#').parse().ok()
    }

    pub fn attempts(&self) -> u64 {
        self.text("attempts").and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// A field of the last attempt's `result`.
    pub fn result(&self, key: &str) -> Option<&str> {
        self.fields.get("result")?.get(key)?.as_str()
    }

    /// Why the step is in its state, as far as the step itself says.
    pub fn detail(&self) -> Option<&str> {
        match self.state {
            StepState::Stale => self.text("stale_reason"),
            StepState::Running => None,
            _ => self.result("detail"),
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "id": self.id,
            "kind": self.kind_name(),
            "state": self.state,
            "needs": self.needs,
            "repo": self.text("repo"),
            "ticket": self.text("ticket"),
            "command": self.text("command"),
            "precheck": self.text("precheck"),
            "note": self.text("note"),
            "attempts": self.attempts(),
            "host": self.text("host"),
            "started": self.text("started"),
            "finished": self.text("finished"),
            "detail": self.detail(),
        })
    }

    /// `None` also for a step that App::karr runs, which records no owner.
    pub(super) fn owner(&self) -> Option<Owner> {
        if self.state != StepState::Running {
            return None;
        }
        let pid = self.text("pid")?.parse().ok().filter(|pid| *pid > 0)?;
        Some(Owner {
            host: self.text("host")?.to_owned(),
            pid,
            run: self.text("run").unwrap_or_default().to_owned(),
        })
    }

    /// Sorts all-digit ids by number, before the others.
    pub(super) fn order(&self) -> (bool, usize, &str, &str) {
        if self.id.bytes().all(|byte| byte.is_ascii_digit()) {
            let digits = self.id.trim_start_matches('0');
            (false, digits.len(), digits, &self.id)
        } else {
            (true, 0, "", &self.id)
        }
    }

    /// `card_was` is the status of a ticket step's card.
    pub(super) fn claimed(&self, owner: &Owner, card_was: Option<&str>, now: Time) -> Step {
        self.moved_to(
            StepState::Running,
            mapping([
                ("attempts", Some(Node::number(self.attempts().saturating_add(1)))),
                ("started", Some(clock::utc_stamp(now).into())),
                ("host", Some(owner.host.as_str().into())),
                ("pid", Some(Node::number(owner.pid))),
                ("run", Some(owner.run.as_str().into())),
                ("card_was", card_was.map(Node::from)),
            ]),
        )
    }

    /// The step after an attempt, or a look, that leaves it in `state`.
    pub(super) fn concluded(&self, state: StepState, report: &Report, run: &str, now: Time) -> Step {
        let at = || Some(Node::from(clock::utc_stamp(now)));
        let detail = Some(Node::from(report.detail.as_str()));
        if state == StepState::Stale {
            return self.moved_to(state, mapping([("stale_at", at()), ("stale_reason", detail)]));
        }
        let is_over = state != StepState::Pending;
        let result = mapping([
            ("at", at()),
            ("run", Some(run.into())),
            ("detail", detail),
            ("exit", if is_over { report.exit.map(Node::number) } else { None }),
            ("outcome", if is_over { report.outcome.as_deref().map(Node::from) } else { None }),
            ("answer", report.answer.as_deref().map(Node::from)),
        ]);
        self.moved_to(
            state,
            mapping([("result", Some(Node::Map(result))), ("finished", if is_over { at() } else { None })]),
        )
    }

    fn moved_to(&self, state: StepState, changes: Map) -> Step {
        let dropped: &[&str] = match state {
            StepState::Running => &[],
            StepState::Pending => &["pid", "pid_space", "run", "host", "started"],
            _ => &["pid", "pid_space", "run", "card_was"],
        };
        let mut fields = self.fields.clone();
        fields.retain(|key, _| !dropped.contains(&key.as_str()));
        fields.extend(changes);
        fields.insert("state".to_owned(), state.name().into());
        Step { state, fields, ..self.clone() }
    }
}

/// `step fix (ticket 12) in /srv/shop`
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "step {} ({}", self.id, self.kind_name())?;
        if let Some(ticket) = self.text("ticket") {
            write!(f, " {ticket}")?;
        }
        f.write_str(")")?;
        self.text("repo").map_or(Ok(()), |repo| write!(f, " in {repo}"))
    }
}

fn is_id(text: &str) -> bool {
    text.len() <= LONGEST_ID
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn needs(fields: &Map) -> Result<Vec<String>> {
    let Some(needs) = fields.get("needs").filter(|needs| !needs.is_null()) else { return Ok(Vec::new()) };
    let items = needs.as_list().unwrap_or(std::slice::from_ref(needs));
    let mut ids: Vec<&str> = items
        .iter()
        .map(Node::as_str)
        .collect::<Option<_>>()
        .context("`needs` takes an id or a list of ids")?;
    let mut seen = BTreeSet::new();
    ids.retain(|id| seen.insert(*id));
    Ok(ids.into_iter().map(str::to_owned).collect())
}

/// Refs hold seconds, and a fraction rounded down to 0 would lift the limit.
fn whole_seconds(text: &str) -> Result<Duration> {
    let duration = clock::parse_seconds(text)?;
    ensure!(duration.subsec_nanos() == 0, "{text:?} is not a whole number of seconds");
    Ok(duration)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    fn step(text: &str) -> Step {
        Step::read(yaml::parse(text).unwrap().as_map().unwrap().clone()).unwrap()
    }

    #[test]
    fn numbers_sort_by_value_before_names() {
        let ids = ["b", "10", "A", "9", "1a", "0100", "99999999999999999999999"];
        let mut steps = ids.map(|id| step(&format!("{{id: {id}, kind: plan}}")));
        steps.sort_by(|a, b| a.order().cmp(&b.order()));
        assert_eq!(steps.map(|step| step.id), ["9", "10", "0100", "99999999999999999999999", "1a", "A", "b"]);
    }

    #[test]
    fn a_requeued_step_keeps_its_attempts_and_strange_keys_but_no_owner() {
        let owner = Owner { host: "h".into(), pid: 7, run: "r".into() };
        let running = step("{id: 4, kind: plan, colour: red}").claimed(&owner, None, clock::now());
        assert_eq!(running.owner(), Some(owner));
        let requeued = running.concluded(StepState::Pending, &Report::saying("later"), "r", clock::now());
        let keys: Vec<&String> = requeued.fields.keys().collect();
        assert_eq!(keys, ["attempts", "colour", "id", "kind", "result", "state"]);
        assert_eq!((requeued.attempts(), requeued.detail()), (1, Some("later")));
    }
}
