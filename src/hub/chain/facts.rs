//! Measures the facts that prechecks compare. It reads local refs only, and changes nothing.

use anyhow::Result;

use crate::base::clock::Time;
use crate::board::links::{self, Directory, LinkState};
use crate::board::{Board, Card};
use crate::config::Config;
use crate::hub::mailbox::Question;
use crate::hub::precheck::Fact;

/// What a step names.
pub(super) struct Subject<'a> {
    pub board: Option<&'a Board>,
    pub card: Option<&'a Card>,
    pub questions: &'a [Question],
}

/// `None` if the fact is absent.
pub(super) fn measure(fact: Fact, subject: &Subject, config: &Config, now: Time) -> Result<Option<String>> {
    let yes_no = |holds: bool| if holds { "yes" } else { "no" }.to_owned();
    Ok(match fact {
        Fact::BoardActionable => {
            let snapshot = subject.board.map(Board::snapshot).transpose()?;
            snapshot.map(|board| yes_no(board.cards.values().any(is_actionable)))
        }
        Fact::TicketStatus => subject.card.map(|card| card.status.clone()),
        Fact::TicketBlocked => subject.card.map(|card| yes_no(card.blocked)),
        Fact::TicketClaimed => subject.card.map(|card| card.claimed_by.clone().unwrap_or_default()),
        Fact::TicketLinks => {
            subject.card.and_then(|card| first_unsettled_link(card, config)).map(str::to_owned)
        }
        Fact::QuestionState => {
            let unanswered = subject.questions.iter().find(|question| question.answer.is_none());
            unanswered.or(subject.questions.first()).map(|question| question.state(now).name().to_owned())
        }
    })
}

/// By these literal names, so that App::karr measures the same on a shared hub.
fn is_actionable(card: &Card) -> bool {
    !card.blocked && !matches!(card.status.as_str(), "done" | "archived")
}

fn first_unsettled_link(card: &Card, config: &Config) -> Option<&'static str> {
    let directory = Directory::of(config);
    let states: Vec<LinkState> =
        card.links(links::NEEDS).iter().map(|link| directory.follow(link).state).collect();
    if states.iter().any(|state| matches!(state, LinkState::UnknownBoard | LinkState::NoBoard)) {
        return None;
    }
    Some(states.into_iter().find(|state| *state != LinkState::Settled).unwrap_or(LinkState::Settled).name())
}
