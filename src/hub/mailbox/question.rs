//! A question, its answer, and what follows from the two at a given time.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::clock::{self, Time};
use crate::base::yaml::{Map, Node};
use crate::board::{CardId, parse_time};
use crate::git::Oid;
use crate::hub::store::{mapping, text};

pub type QuestionId = u64;

/// What happens when the deadline passes without an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Policy {
    #[default]
    Block,
    UseDefault,
    EscalateToAi,
}

impl Policy {
    pub fn name(self) -> &'static str {
        match self {
            Policy::Block => "block",
            Policy::UseDefault => "use_default",
            Policy::EscalateToAi => "escalate_to_ai",
        }
    }

    pub fn named(name: &str) -> Result<Policy> {
        let found =
            [Policy::Block, Policy::UseDefault, Policy::EscalateToAi].into_iter().find(|p| p.name() == name);
        found.with_context(|| format!("unknown policy {name:?}; use block, use_default or escalate_to_ai"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum QuestionState {
    Open,
    Overdue,
    Answered,
}

impl QuestionState {
    pub fn name(self) -> &'static str {
        match self {
            QuestionState::Open => "open",
            QuestionState::Overdue => "overdue",
            QuestionState::Answered => "answered",
        }
    }
}

/// The card that waits for a question's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitingCard {
    pub id: CardId,
    /// The board's main checkout on the machine that asked.
    pub repo: PathBuf,
    /// Tells the board's clones on other machines from a stranger of the same name.
    pub board_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    pub id: QuestionId,
    pub text: String,
    pub policy: Policy,
    pub asked: Option<Time>,
    pub asked_by: Option<String>,
    pub context: Option<String>,
    pub options: Vec<String>,
    pub default: Option<String>,
    pub deadline: Option<Time>,
    pub step: Option<String>,
    /// It was asked ahead of its plan, which is the one that replaces this chain.
    pub(in crate::hub) after_chain: Option<String>,
    pub card: Option<WaitingCard>,
    pub answer: Option<Answer>,
    /// The commit of the ask ref, once there is one.
    pub(in crate::hub) version: Option<Oid>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub text: String,
    pub answered: Option<Time>,
    pub answered_by: Option<String>,
    pub note: Option<String>,
}

/// What a question means for whatever waits on it.
#[derive(Debug, PartialEq)]
pub(in crate::hub) enum Effect<'a> {
    Settled {
        answer: &'a str,
    },
    Waits,
    /// It waits, and only a planner or a person can move things on.
    Escalates {
        reason: String,
    },
}

impl Question {
    pub(super) fn read(id: QuestionId, version: Oid, fields: &Map) -> Result<Question> {
        let owned = |key| text(fields, key).map(str::to_owned);
        let deadline = text(fields, "deadline")
            .map(|stamp| parse_time(stamp).with_context(|| format!("its deadline {stamp:?} is no time")));
        let options = match fields.get("options").filter(|options| !options.is_null()) {
            None => Vec::new(),
            Some(Node::List(items)) => items.iter().filter_map(Node::as_str).map(str::to_owned).collect(),
            Some(_) => bail!("its `options` are no list"),
        };
        let card = || {
            let (id, repo) = (text(fields, "card")?.parse().ok()?, text(fields, "repo")?.into());
            Some(WaitingCard { id, repo, board_id: owned("board_id") })
        };
        Ok(Question {
            id,
            text: owned("question").context("it has no `question`")?,
            // A policy from a newer peer at least keeps everything waiting.
            policy: text(fields, "policy").and_then(|name| Policy::named(name).ok()).unwrap_or_default(),
            asked: text(fields, "asked").and_then(parse_time),
            asked_by: owned("asked_by"),
            context: owned("context"),
            options,
            default: owned("default"),
            deadline: deadline.transpose()?,
            step: owned("step"),
            after_chain: owned("after_chain"),
            card: card(),
            answer: None,
            version: Some(version),
        })
    }

    pub(super) fn to_fields(&self) -> Map {
        let card = self.card.as_ref();
        let options = self.options.iter().map(|option| option.as_str().into());
        mapping([
            ("id", Some(Node::number(self.id))),
            ("question", Some(self.text.as_str().into())),
            ("policy", Some(self.policy.name().into())),
            ("asked", stamp(self.asked)),
            ("asked_by", optional(&self.asked_by)),
            ("context", optional(&self.context)),
            ("options", (!self.options.is_empty()).then(|| Node::List(options.collect()))),
            ("default", optional(&self.default)),
            ("deadline", stamp(self.deadline)),
            ("step", optional(&self.step)),
            ("after_chain", optional(&self.after_chain)),
            ("card", card.map(|card| Node::number(card.id))),
            ("repo", card.map(|card| card.repo.display().to_string().into())),
            ("board_id", card.and_then(|card| optional(&card.board_id))),
        ])
    }

    pub fn state(&self, now: Time) -> QuestionState {
        match (&self.answer, self.deadline) {
            (Some(_), _) => QuestionState::Answered,
            (None, Some(deadline)) if deadline <= now => QuestionState::Overdue,
            (None, _) => QuestionState::Open,
        }
    }

    pub(in crate::hub) fn effect(&self, now: Time) -> Effect<'_> {
        let escalates = |reason| Effect::Escalates { reason };
        match (&self.answer, self.state(now), self.policy, &self.default) {
            (Some(answer), ..) => Effect::Settled { answer: &answer.text },
            (_, QuestionState::Open, ..) | (_, _, Policy::Block, _) => Effect::Waits,
            (_, _, Policy::UseDefault, Some(default)) => Effect::Settled { answer: default },
            (_, _, Policy::UseDefault, None) => {
                escalates(format!("use_default without a default on question #{}", self.id))
            }
            (_, _, Policy::EscalateToAi, _) => escalates(format!("escalate_to_ai on question #{}", self.id)),
        }
    }

    /// Answered, or past its deadline with a default.
    pub(in crate::hub) fn is_settled(&self, now: Time) -> bool {
        matches!(self.effect(now), Effect::Settled { .. })
    }

    /// `question #3 answered 'eu' by WHO`, or how it stands without an answer.
    pub fn standing(&self, now: Time) -> String {
        let standing = match (&self.answer, self.effect(now)) {
            (Some(Answer { text, answered_by: Some(who), .. }), _) => format!("answered '{text}' by {who}"),
            (Some(Answer { text, .. }), _) => format!("answered '{text}'"),
            (None, Effect::Settled { answer }) => format!("overdue, default '{answer}' used"),
            (None, _) if self.state(now) == QuestionState::Open => format!("open ({})", self.fallback()),
            (None, _) => format!("overdue ({})", self.policy.name()),
        };
        format!("question #{} {standing}", self.id)
    }

    /// What happens if nobody answers: `block`, or `use_default after TIME`.
    pub fn fallback(&self) -> String {
        let after = self.deadline.map(|deadline| format!(" after {}", clock::utc_stamp(deadline)));
        format!("{}{}", self.policy.name(), after.unwrap_or_default())
    }

    /// The line below an open question in a listing: `options: a, b  block`.
    pub fn terms(&self, now: Time) -> String {
        let policy = match (self.state(now), self.effect(now)) {
            (QuestionState::Overdue, Effect::Settled { answer }) => {
                format!("overdue: use_default ({answer})")
            }
            (QuestionState::Overdue, _) => format!("overdue: {}", self.policy.name()),
            _ => self.fallback(),
        };
        if self.options.is_empty() {
            policy
        } else {
            format!("options: {}  {policy}", self.options.join(", "))
        }
    }

    /// The command that answers it, with a placeholder for the answer.
    pub fn answer_hint(&self) -> String {
        let choices = if self.options.is_empty() { "answer".to_owned() } else { self.options.join("|") };
        format!("karr-foundation answer {} <{choices}>", self.id)
    }

    pub fn to_json(&self, now: Time) -> Value {
        let (answer, card) = (self.answer.as_ref(), self.card.as_ref());
        json!({
            "id": self.id,
            "question": self.text,
            "state": self.state(now),
            "context": self.context,
            "options": self.options,
            "default": self.default,
            "policy": self.policy.name(),
            "deadline": self.deadline.map(clock::utc_stamp),
            "asked": self.asked.map(clock::utc_stamp),
            "asked_by": self.asked_by,
            "step": self.step,
            "board": card.map(|card| crate::config::board_name(&card.repo)),
            "card": card.map(|card| card.id),
            "answer": answer.map(|answer| &answer.text),
            "answered": answer.and_then(|answer| answer.answered).map(clock::utc_stamp),
            "answered_by": answer.and_then(|answer| answer.answered_by.as_ref()),
            "note": answer.and_then(|answer| answer.note.as_ref()),
        })
    }
}

impl Answer {
    /// An answer repeats its question, because ids are used again.
    pub(super) fn read(fields: &Map, question: &Question) -> Result<Answer> {
        if text(fields, "question") != Some(&question.text) {
            bail!("it answers another question than the present #{}", question.id);
        }
        let owned = |key| text(fields, key).map(str::to_owned);
        Ok(Answer {
            text: fields.get("answer").and_then(Node::as_str).context("it has no `answer`")?.to_owned(),
            answered: text(fields, "answered").and_then(parse_time),
            answered_by: owned("answered_by"),
            note: owned("note"),
        })
    }

    pub(super) fn to_fields(&self, question: &Question) -> Map {
        mapping([
            ("id", Some(Node::number(question.id))),
            ("question", Some(question.text.as_str().into())),
            ("answer", Some(self.text.as_str().into())),
            ("answered", stamp(self.answered)),
            ("answered_by", optional(&self.answered_by)),
            ("note", optional(&self.note)),
        ])
    }
}

fn optional(text: &Option<String>) -> Option<Node> {
    text.as_deref().map(Node::from)
}

fn stamp(time: Option<Time>) -> Option<Node> {
    time.map(|time| clock::utc_stamp(time).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_applies_from_the_deadline_on_and_never_against_an_answer() {
        let deadline = clock::now();
        let question = |policy, default: Option<&str>| Question {
            id: 3,
            policy,
            default: default.map(str::to_owned),
            deadline: Some(deadline),
            ..Question::default()
        };
        let mut defaulted = question(Policy::UseDefault, Some("no"));
        assert_eq!(defaulted.effect(deadline - clock::SECOND), Effect::Waits);
        assert_eq!(defaulted.effect(deadline), Effect::Settled { answer: "no" });
        assert_eq!(defaulted.terms(deadline), "overdue: use_default (no)");
        defaulted.answer = Some(Answer { text: "yes".into(), ..Answer::default() });
        assert_eq!(defaulted.effect(deadline), Effect::Settled { answer: "yes" });

        assert_eq!(question(Policy::Block, Some("no")).effect(deadline), Effect::Waits);
        for lost in [question(Policy::EscalateToAi, Some("no")), question(Policy::UseDefault, None)] {
            assert!(matches!(lost.effect(deadline), Effect::Escalates { .. }));
        }
    }
}
