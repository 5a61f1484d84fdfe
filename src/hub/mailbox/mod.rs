//! Questions to a person, and their answers. An id is printed only once the remote has granted it. One that
//! was taken offline and turns out to be another clone's is changed, so no question is ever overwritten.

mod cards;
mod names;
mod plans;
mod question;
mod renumber;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

pub use cards::{CardAtHand, give_answers_to_cards};
pub(super) use names::is_ask;
use names::{answer_ref, ask_ref, parse_id, parse_name};
pub(super) use question::Effect;
pub use question::{Answer, Policy, Question, QuestionId};
pub(super) use renumber::renumber_displaced;

use super::store::{self, Hub, QUESTIONS};
use super::sync::Written;
use crate::base::clock::{self, DAY, Time};
use crate::base::text;
use crate::config::{Config, Event, board_name};
use crate::git::{Oid, RefUpdate};
use crate::notify::{self, Notice};

/// An answer becomes an environment variable, and a question a part of a card.
const LONGEST_TEXT: usize = 64 << 10;
const ANSWERED_KEPT_DAYS: u32 = 30;

/// The commits of the two refs under one id.
#[derive(Clone, Copy, Default)]
struct Slot {
    ask: Option<Oid>,
    answer: Option<Oid>,
}

impl Question {
    /// Checks a question that is about to be asked, and dates it.
    pub fn prepared(mut self, wait: Option<Duration>, now: Time) -> Result<Question> {
        ensure!(!self.text.trim().is_empty(), "the question is blank");
        check_length("question", &self.text)?;
        check_length("default", self.default.as_deref().unwrap_or_default())?;
        ensure!(wait != Some(Duration::ZERO), "--wait must be at least 1 second");
        let policy = self.policy.name();
        ensure!(
            self.policy == Policy::Block || wait.is_some(),
            "--policy {policy} needs a deadline; add --wait"
        );
        ensure!(
            self.policy != Policy::UseDefault || self.default.is_some(),
            "--policy {policy} needs --default"
        );
        if let Some(default) = self.default.as_ref().filter(|default| !self.allows(default)) {
            bail!("the default {default:?} is not among the options: {}", self.options.join(", "));
        }
        (self.asked, self.deadline) = (Some(now), wait.map(|wait| now + wait));
        Ok(self)
    }

    fn allows(&self, answer: &str) -> bool {
        self.options.is_empty() || self.options.iter().any(|option| option == answer)
    }

    /// Queues the `question` notification, unless this machine has done so before.
    pub fn announce(&self, config: &Config) {
        let context = self.context.as_ref().map(|context| format!("\n{}", text::head(context, 600)));
        let (id, question, context) = (self.id, text::head(&self.text, 600), context.unwrap_or_default());
        notify::post(
            config,
            Notice {
                event: Event::Question,
                board: self.card.as_ref().map(|card| board_name(&card.repo)),
                card: self.card.as_ref().map(|card| card.id),
                text: format!("Question #{id}: {question}{context}\nAnswer with: {}", self.answer_hint()),
                once: self.version.map(|version| format!("question {version}")),
            },
        );
    }
}

impl Hub {
    /// Every question with its answer, by id.
    pub fn questions(&self) -> Result<Vec<Question>> {
        Ok(self.slots()?.into_iter().filter_map(|(id, slot)| self.question(id, slot)).collect())
    }

    /// Those without an answer, overdue or not.
    pub fn open_questions(&self) -> Result<Vec<Question>> {
        Ok(self.questions()?.into_iter().filter(|question| question.answer.is_none()).collect())
    }

    /// Gives the question the next id and publishes it. A dry run only finds the id.
    pub fn ask(&self, question: &Question, dry_run: bool) -> Result<Written<Question>> {
        let mut question = Question { asked_by: self.author(), ..question.clone() };
        if dry_run {
            self.pull_or_warn();
            question.id = self.make_room(clock::now())?.1;
            return Ok(Written { value: question, published: false });
        }
        self.write(|| {
            let (mut updates, id) = self.make_room(clock::now())?;
            question.id = id;
            if let Some(step) = &question.step {
                question.after_chain = self.chain_without_use_for(step)?;
            }
            let ask = self
                .replacement(ask_ref(id), None, question.to_fields())
                .context("cannot store the question")?;
            question.version = ask.new;
            updates.push(ask);
            Ok((updates, question.clone()))
        })
    }

    /// Returns the question with its new answer. `force` allows any text, and a second answer.
    pub fn answer(&self, id: &str, answer: Answer, force: bool, dry_run: bool) -> Result<Written<Question>> {
        let id =
            parse_id(id).with_context(|| format!("{id:?} is no question id; give its number, such as 3"))?;
        check_length("answer", &answer.text)?;
        let answer = Answer { answered: Some(clock::now()), answered_by: self.author(), ..answer };
        let check = || {
            let slot = self.slots()?.remove(&id).unwrap_or_default();
            let question = self.question(id, slot);
            let question = question.with_context(|| {
                format!("there is no question #{id}; `karr-foundation questions` lists the open ones")
            })?;
            if !force && let Some(first) = &question.answer {
                bail!("question #{id} is already answered: {:?}; replace that with --force", first.text);
            }
            if !force && !question.allows(&answer.text) {
                let options = question.options.join(", ");
                bail!(
                    "{:?} is not among the options of question #{id}: {options}; or add --force",
                    answer.text
                );
            }
            Ok((slot, Question { answer: Some(answer.clone()), ..question }))
        };
        if dry_run {
            self.pull_or_warn();
            return Ok(Written { value: check()?.1, published: false });
        }
        self.write(|| {
            let (slot, question) = check()?;
            Ok((vec![self.replacement(answer_ref(id), slot.answer, answer.to_fields(&question))?], question))
        })
    }

    /// Takes any text, but leaves a question alone that has its answer.
    pub(super) fn answer_freely(&self, id: QuestionId, answer: Answer) -> Result<()> {
        let answer = Answer { answered: Some(clock::now()), answered_by: self.author(), ..answer };
        let write = || {
            let slot = self.slots()?.remove(&id).unwrap_or_default();
            let open = self.question(id, slot).filter(|question| question.answer.is_none());
            let update =
                open.map(|open| self.replacement(answer_ref(id), slot.answer, answer.to_fields(&open)));
            Ok((Vec::from_iter(update.transpose()?), ()))
        };
        self.write(write).map(drop)
    }

    /// The deletions of the questions that have aged out, and the id that is next after those.
    fn make_room(&self, now: Time) -> Result<(Vec<RefUpdate>, QuestionId)> {
        let (mut deletions, mut highest) = (Vec::new(), 0);
        for (id, slot) in self.slots()? {
            // An answer without its question is left over from a deletion that was cut short.
            let answered = match slot {
                Slot { ask: None, answer: Some(answer) } => store::document(&self.repo, answer)
                    .ok()
                    .and_then(|fields| crate::board::parse_time(store::text(&fields, "answered")?)),
                _ => self.question(id, slot).and_then(|question| question.answer?.answered),
            };
            if answered.is_some_and(|answered| clock::between(answered, now) > DAY * ANSWERED_KEPT_DAYS) {
                let refs = [(ask_ref(id), slot.ask), (answer_ref(id), slot.answer)];
                deletions.extend(refs.map(|(name, expected)| RefUpdate { name, expected, new: None }));
            } else {
                highest = id;
            }
        }
        Ok((deletions, highest + 1))
    }

    fn slots(&self) -> Result<BTreeMap<QuestionId, Slot>> {
        let mut slots = BTreeMap::<QuestionId, Slot>::new();
        for (name, version) in self.repo.list(QUESTIONS)? {
            match parse_name(&name) {
                Some((id, "ask")) => slots.entry(id).or_default().ask = Some(version),
                Some((id, "answer")) => slots.entry(id).or_default().answer = Some(version),
                _ => {}
            }
        }
        Ok(slots)
    }

    fn question(&self, id: QuestionId, slot: Slot) -> Option<Question> {
        let ask = slot.ask?;
        let question = self.decode(&ask_ref(id), ask, |fields| Question::read(id, ask, &fields))?;
        let answer =
            |version| self.decode(&answer_ref(id), version, |fields| Answer::read(&fields, &question));
        Some(Question { answer: slot.answer.and_then(answer), ..question })
    }
}

fn check_length(what: &str, text: &str) -> Result<()> {
    let limit = LONGEST_TEXT >> 10;
    ensure!(
        text.len() <= LONGEST_TEXT,
        "the {what} is longer than {limit} KB; put it in a file and name that"
    );
    Ok(())
}
