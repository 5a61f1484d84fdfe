//! Whether an agent's failures need a person. Not every such failure has words that we know, so one that lasts or
//! keeps coming back counts too. Pure.

use super::spending::class_of;
use crate::base::clock::{self, HOUR, Time};
use crate::base::waits::WaitEnd;
use crate::classify::{Blame, Class};
use crate::ledger::runs::{INTERRUPTED, RUNNING, Run};
use crate::operate::overview::BoardSummary;
use crate::run::Reason;

const MOST_UNEXPLAINED: usize = 3;

/// What is known of a named agent, or of one board's command.
pub(super) struct Failures<'a> {
    /// Its runs, oldest first.
    pub runs: Vec<&'a Run>,
    /// Since when it has been failing, why, and what its wait is for.
    pub failing: Option<(Time, String, WaitEnd)>,
    pub demand: Demand,
}

/// An agent that no card waits for is not tried again, and may long have recovered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    None,
    /// Its cards would not be worked now anyway, as outside the board's hours.
    Later,
    Now,
}

impl Demand {
    pub fn of(board: &BoardSummary) -> Demand {
        match board.next.as_ref().map_err(|hold| &hold.reason) {
            _ if board.contents.workable == 0 => Demand::None,
            Ok(_) | Err(Reason::AgentFailing { .. } | Reason::Cooldown(_)) => Demand::Now,
            Err(_) => Demand::Later,
        }
    }
}

pub(super) struct Trouble {
    pub title: &'static str,
    pub detail: String,
    pub remedy: Remedy,
}

#[derive(PartialEq)]
pub(super) enum Remedy {
    LogIn,
    Wake,
    /// Of the board with this path.
    ReadLog(Option<String>),
}

impl Failures<'_> {
    /// The runs that have failed in a row, latest first.
    fn streak(&self) -> impl Iterator<Item = (&Run, Class)> {
        let judged =
            self.runs.iter().rev().filter(|run| ![RUNNING, INTERRUPTED].contains(&run.end.outcome.as_str()));
        judged.map_while(|run| Some((*run, class_of(run)?)))
    }

    pub fn trouble(&self, now: Time) -> Option<Trouble> {
        let last = self.streak().next();
        let read_log = || Remedy::ReadLog(last.map(|(run, _)| run.path.clone()));
        // A run that hangs before its first answer is hardly its card's fault either.
        let is_unexplained = |(run, class): &(&Run, Class)| {
            *class == Class::Exit || (*class == Class::Stalled && run.end.usage.tokens.is_none())
        };
        let unexplained = self.streak().take_while(is_unexplained).count();
        if unexplained >= MOST_UNEXPLAINED && self.demand > Demand::None {
            let error = last.and_then(|(run, _)| run.end.error.as_deref()).unwrap_or("failed");
            let detail = format!("{unexplained} runs in a row; the last: {error}");
            return Some(Trouble {
                title: "The agent keeps failing, for no known reason",
                detail,
                remedy: read_log(),
            });
        }
        let (since, cause, end) = self.failing.as_ref()?;
        let since = &self.first_after_a_usage_limit().unwrap_or(*since);
        let was_tried_again = last.is_some_and(|(run, _)| run.started >= *since + HOUR);
        let has_lasted =
            *end == WaitEnd::Try && *since + HOUR <= now && (self.demand == Demand::Now || was_tried_again);
        let (title, remedy) = match last.map(|(_, class)| class) {
            Some(Class::Auth) => ("The agent has to be logged in again", Remedy::LogIn),
            Some(Class::Billing) => ("The agent's account needs credit", Remedy::Wake),
            Some(Class::CannotStart) => ("The agent's command cannot start", Remedy::Wake),
            _ if has_lasted => ("The agent has been failing for over an hour", read_log()),
            _ => return None,
        };
        Some(Trouble { title, detail: format!("{cause}, since {}", clock::when(*since, now)), remedy })
    }

    /// The hours of a usage limit that is over are no part of what fails now.
    fn first_after_a_usage_limit(&self) -> Option<Time> {
        let later_runs = self.streak().position(|(_, class)| class == Class::UsageLimit)?;
        self.streak().take(later_runs).last().map(|(run, _)| run.started)
    }

    /// For a plain command, which has no record of its health: the start and the cause of its provider's errors.
    pub fn outage(&self) -> Option<(Time, String)> {
        let mut outage =
            self.streak().take_while(|(_, class)| matches!(class.blame(), Blame::Provider | Blame::Agent));
        let (last, class) = outage.next()?;
        let since = outage.last().map_or(last.started, |(first, _)| first.started);
        Some((since, last.end.error.clone().unwrap_or_else(|| class.to_string())))
    }
}
