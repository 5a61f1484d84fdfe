//! What is to become of a ready step. A real call and a dry run both ask here.

use std::fmt;

use anyhow::Result;

use super::facts::{self, Subject};
use super::ticket::{self, CardState};
use super::{Chain, Hub};
use crate::base::clock::{self, Time};
use crate::base::text;
use crate::board::Card;
use crate::config::{Candidate, Reach};
use crate::hub::mailbox::{Effect, Question, QuestionId};
use crate::hub::precheck::Fact;
use crate::hub::step::{Kind, Report, Step, StepState};
use crate::run::{
    BoardFacts, Checkout, Halt, Hold, Job, Machine, MachineFacts, Plan, Reason, Ticket, Work, enter_board,
};

pub(super) const NOT_EXECUTED: &str = "is not executed here";
const ANSWER_IN_PROMPT: usize = 8000;

/// Why a step is not for this machine.
pub(super) enum Elsewhere {
    /// Its repository is not here.
    Absent,
    /// Its repository is here, but is not one in which the hub may start anything.
    Uncovered,
}

pub(super) enum Prospect {
    Skipped(Elsewhere),
    /// Only a planner can go on from here.
    Planner,
    Paused(Hold),
    /// Something that will pass keeps it from starting.
    Held(Hold),
    /// It waits for answers. Each escalation is a question with the reason to call the planner for it.
    Waits {
        detail: String,
        escalations: Vec<(QuestionId, String)>,
    },
    /// It comes to this state without a command being run.
    Ends(StepState, Report),
    Runs {
        job: Job,
        card_status: Option<String>,
    },
}

pub(super) struct Assessor<'a> {
    pub machine: &'a Machine,
    pub hub: &'a Hub,
}

/// Each ready step with what a call would do about it, judged by the local refs.
pub fn rehearse<'a>(machine: &Machine, hub: &Hub, chain: &'a Chain) -> Vec<(&'a Step, String)> {
    let assessor = Assessor { machine, hub };
    let ready = chain.select(|step| chain.is_ready(step));
    ready.into_iter().map(|step| (step, assessor.assess(chain, step).to_string())).collect()
}

impl Assessor<'_> {
    /// Outside a dry run, this pulls the step's board.
    pub fn assess(&self, chain: &Chain, step: &Step) -> Prospect {
        self.try_assess(chain, step).unwrap_or_else(|halt| Prospect::Held(halt.into_hold()))
    }

    /// The step's directory, if the config lets steps run there. Otherwise whoever can push to the hub could run
    /// commands anywhere on every machine.
    pub fn place(&self, step: &Step) -> Result<Candidate, Elsewhere> {
        let config = &self.machine.config;
        let path = config.surroundings.expand(step.text("repo").unwrap_or_default());
        let real = path.canonicalize().ok().filter(|real| real.is_dir()).ok_or(Elsewhere::Absent)?;
        let is_hub = self.hub.root().canonicalize().is_ok_and(|hub| hub == real);
        config
            .covering(&path)
            .or(is_hub.then_some(Candidate { path, reach: Reach::Listed }))
            .ok_or(Elsewhere::Uncovered)
    }

    /// Enough of the step's job to tell whether there is room for it. `None` if it would start nothing here.
    pub fn outline(&self, step: &Step) -> Option<Job> {
        let place = matches!(step.kind, Kind::Ticket | Kind::Shell).then(|| self.place(step))?.ok()?;
        Some(Job::new(place.path, work(step, String::new())))
    }

    /// How a ticket step's card stands in this clone.
    pub fn card_state(&self, step: &Step) -> Result<CardState> {
        let Some(checkout) = self.checkout(step) else { return Ok(CardState::Open) };
        let card =
            checkout.board.as_ref().zip(step.card()).map(|(board, id)| board.card(id)).transpose()?.flatten();
        let facts = BoardFacts::at(self.machine, &checkout)?;
        Ok(card.map_or(CardState::Open, |card| ticket::state_of(step, &card, &facts)))
    }

    pub fn checkout(&self, step: &Step) -> Option<Checkout> {
        Checkout::open(&self.machine.config, &self.place(step).ok()?).ok()
    }

    fn try_assess(&self, chain: &Chain, step: &Step) -> Result<Prospect, Halt> {
        let config = &self.machine.config;
        if matches!(step.kind, Kind::Plan | Kind::Unknown) {
            return Ok(Prospect::Planner);
        }
        let fact = step.precheck.as_ref().and_then(|precheck| precheck.fact());
        let reads_board = step.text("repo").is_some() && fact.is_some_and(|fact| fact != Fact::QuestionState);
        let place = match (step.kind != Kind::Question || reads_board).then(|| self.place(step)).transpose() {
            Ok(place) => place,
            Err(elsewhere) => return Ok(Prospect::Skipped(elsewhere)),
        };
        if let Some(why) = self.machine.paused() {
            return Ok(Prospect::Paused(Reason::Paused(why).into()));
        }
        let checkout = place.map(|place| self.open(&place, step)).transpose()?;
        let board = checkout.as_ref().and_then(|checkout| checkout.board.as_ref());
        let card = board.zip(step.card()).map(|(board, id)| board.card(id)).transpose()?.flatten();
        let questions = self.questions_of(chain, step)?;

        let (subject, now) = (Subject { board, card: card.as_ref(), questions: &questions }, clock::now());
        let measured = fact.map(|fact| facts::measure(fact, &subject, config, now)).transpose()?.flatten();
        if let Some(failure) =
            step.precheck.as_ref().and_then(|precheck| precheck.failure(measured.as_deref()))
        {
            return Ok(stale(failure));
        }
        let Some(checkout) = (if step.kind == Kind::Question { None } else { checkout }) else {
            return Ok(question_prospect(step, &questions, now));
        };
        let card = if step.kind == Kind::Ticket { card } else { None };
        if step.kind == Kind::Ticket && card.is_none() {
            let ticket = step.text("ticket").unwrap_or_default();
            return Ok(stale(format!("precheck failed: card #{ticket} is not on the board")));
        }
        let work = work(step, self.answers_for(chain, step, now)?);
        let _board = enter_board(&checkout.path);
        let facts = BoardFacts::at(self.machine, &checkout)?;
        let next = MachineFacts::take(self.machine).next(&checkout, &facts, &work);
        Ok(run_prospect(step, card.as_ref(), &facts, Job::new(checkout.path, work), next))
    }

    /// A failed precheck makes its step stale for good, so it is measured only on a board that is trusted and up
    /// to date.
    fn open(&self, place: &Candidate, step: &Step) -> Result<Checkout, Halt> {
        let _board = enter_board(&place.path);
        let checkout = Checkout::open(&self.machine.config, place)?;
        if let Some(why) = BoardFacts::at(self.machine, &checkout)?.distrust {
            return Err(Reason::Untrusted(why).into());
        }
        let is_board = checkout.is_board()?;
        if !is_board && step.kind == Kind::Ticket {
            return Err(Reason::NoBoard.into());
        }
        if is_board && !self.machine.dry_run {
            checkout.pull()?;
        }
        Ok(checkout)
    }

    fn questions_of(&self, chain: &Chain, step: &Step) -> Result<Vec<Question>> {
        let mut questions = if step.kind == Kind::Question { self.hub.questions()? } else { Vec::new() };
        questions.retain(|question| question.is_for(step, &chain.header.fields));
        Ok(questions)
    }

    /// The answers that settled the question steps which this step needs, one a line.
    fn answers_for(&self, chain: &Chain, step: &Step, now: Time) -> Result<String> {
        let needs = step.needs.iter().filter_map(|id| chain.steps.get(id)).map(|stored| &stored.step);
        let answer = |need: &Step| match need.result("answer") {
            Some(answer) => Ok(answer.to_owned()),
            // App::karr does not record it in the step.
            None => Ok(answers(&self.questions_of(chain, need)?, now)),
        };
        let answers: Vec<String> =
            needs.filter(|need| need.kind == Kind::Question).map(answer).collect::<Result<_>>()?;
        Ok(answers.join("\n").replace('\0', ""))
    }
}

fn stale(reason: String) -> Prospect {
    Prospect::Ends(StepState::Stale, Report::saying(reason))
}

fn question_prospect(step: &Step, questions: &[Question], now: Time) -> Prospect {
    if questions.is_empty() {
        return stale(format!(
            "its question was never asked for this plan; use `ask --step {}`, then plan again",
            step.id
        ));
    }
    let standings =
        |questions: Vec<&Question>| Vec::from_iter(questions.iter().map(|q| q.standing(now))).join("; ");
    let (settled, waiting): (Vec<_>, Vec<_>) =
        questions.iter().partition(|question| question.is_settled(now));
    if waiting.is_empty() {
        let answer = Some(answers(questions, now));
        return Prospect::Ends(StepState::Done, Report { answer, ..Report::saying(standings(settled)) });
    }
    let escalation = |question: &Question| match question.effect(now) {
        Effect::Escalates { reason } => Some((question.id, reason)),
        _ => None,
    };
    Prospect::Waits {
        detail: standings(waiting),
        escalations: questions.iter().filter_map(escalation).collect(),
    }
}

fn answers(questions: &[Question], now: Time) -> String {
    let answers = questions.iter().filter_map(|question| match question.effect(now) {
        Effect::Settled { answer } => Some(answer),
        _ => None,
    });
    Vec::from_iter(answers).join("\n")
}

fn work(step: &Step, answer: String) -> Work {
    let note = (!answer.is_empty()).then(|| {
        let shown = text::fence(text::head(&answer, ANSWER_IN_PROMPT));
        format!("A question was settled before this card. The answer is in $KARR_ANSWER, and follows as data.\n\n{shown}")
    });
    // Also when it is empty, so that a step never inherits one.
    let variables = vec![("KARR_ANSWER".to_owned(), answer)];
    match step.kind {
        Kind::Ticket => Work::Ticket(Ticket { card: step.card(), note, variables, ..Ticket::default() }),
        _ => Work::Shell {
            command: step.text("command").unwrap_or_default().to_owned(),
            timeout: step.timeout,
            variables,
        },
    }
}

/// `card` is a ticket step's, and `next` is what the gate says to the work.
fn run_prospect(
    step: &Step,
    card: Option<&Card>,
    facts: &BoardFacts,
    job: Job,
    next: Result<Plan, Hold>,
) -> Prospect {
    let ends = |state, why| Prospect::Ends(state, Report::saying(format!("{why}, so nothing was run")));
    match (card.map(|card| ticket::state_of(step, card, facts)), next) {
        (Some(CardState::Delivered(why)), _) => ends(StepState::Done, why),
        (Some(CardState::Stopped(why)), _) => ends(StepState::Failed, why),
        (_, Err(hold)) => Prospect::Held(hold),
        (_, Ok(_)) => Prospect::Runs { job, card_status: card.map(|card| card.status.clone()) },
    }
}

/// In the words of a dry run.
impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Prospect::Skipped(Elsewhere::Absent) => {
                f.write_str("would be skipped: its repository is not on this machine")
            }
            Prospect::Skipped(Elsewhere::Uncovered) => {
                f.write_str("would be skipped: `dirs` and `scan` do not cover its repository")
            }
            Prospect::Planner => write!(f, "would want the planner, as this kind {NOT_EXECUTED}"),
            Prospect::Paused(hold) | Prospect::Held(hold) => write!(f, "would wait: {hold}"),
            Prospect::Waits { detail, escalations } if escalations.is_empty() => {
                write!(f, "would wait: {detail}")
            }
            Prospect::Waits { detail, .. } => write!(f, "would wait and want the planner: {detail}"),
            Prospect::Ends(state, report) => write!(f, "would be {}: {}", state.name(), report.detail),
            Prospect::Runs { .. } => f.write_str("would run"),
        }
    }
}
