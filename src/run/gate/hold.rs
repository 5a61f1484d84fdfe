//! Why a board does not run now. Every skip, in a tick, a dry run or the status, is one of these.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::clock::{self, Time};
use crate::base::waits::Wait;
use crate::board::CardId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: Reason,
    /// When it ends by itself, if that is known.
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    NoBoard,
    /// A setting, the board's config, an agent's definition or the ledger cannot be used.
    Broken(String),
    Untrusted(String),
    Disabled(String),
    Paused(String),
    NoAgent,
    /// The assignment says to wait.
    Waiting,
    /// By whom, if known.
    Locked(Option<String>),
    Cooldown(Wait),
    PullFailed(String),
    ReadOnly(String),
    /// With what the open cards wait for.
    NoWork(String),
    NoIterations,
    Resting,
    OutsideHours(String),
    AgentFailing {
        agent: String,
        wait: Wait,
    },
    /// This agent has handed over to the next in this job.
    HandedOver(String),
    /// Another board with the same command met a limit.
    CommandLimited(Wait),
    Budget {
        whose: String,
        spent: String,
    },
    /// Every slot of the machine, or of this agent, is taken.
    Busy(Option<String>),
    /// The card that was asked for cannot be worked.
    Card(CardId, String),
    /// Other passes, here or on other machines, have every workable card.
    CardsTaken,
    /// The card's lease or its directory could not be had.
    Unprepared(String),
    /// The delivery of this card needs the checkout as it is.
    Delivering(CardId),
    /// The base fails the board's checks by itself, in this way.
    RedBase(String),
}

impl Reason {
    pub fn until(self, until: Time) -> Hold {
        Hold { reason: self, until: Some(until) }
    }
}

impl From<Reason> for Hold {
    fn from(reason: Reason) -> Hold {
        Hold { reason, until: None }
    }
}

impl Hold {
    pub fn broken(error: anyhow::Error) -> Hold {
        Reason::Broken(format!("{error:#}")).into()
    }

    /// Whether a person has to hear of it. The other holds are the ordinary course of things.
    pub fn is_trouble(&self) -> bool {
        use Reason::{Broken, PullFailed, ReadOnly, Unprepared, Untrusted};
        matches!(self.reason, Broken(_) | Untrusted(_) | PullFailed(_) | ReadOnly(_) | Unprepared(_))
    }

    /// Whether news from the remote could lift it now.
    pub fn is_worth_a_pull(&self) -> bool {
        use Reason::{Cooldown, Locked, NoAgent, NoBoard, Paused, Untrusted};
        !matches!(self.reason, NoBoard | Untrusted(_) | Paused(_) | NoAgent | Locked(_) | Cooldown(_))
    }

    /// The reason in words.
    pub fn explain(&self, now: Time) -> String {
        let until = self.until.map(|until| clock::when(until, now)).unwrap_or_default();
        let with = |text: &str, detail: &str| {
            if detail.is_empty() { text.to_owned() } else { format!("{text}: {detail}") }
        };
        match &self.reason {
            Reason::NoBoard => "no karr board".to_owned(),
            Reason::Broken(problem) | Reason::Unprepared(problem) | Reason::Untrusted(problem) => {
                problem.clone()
            }
            Reason::Disabled(why) => with("board disabled", why),
            Reason::Paused(why) => format!("{} (`karr-foundation resume` ends it)", with("paused", why)),
            Reason::NoAgent => "no agent configured (see --status)".to_owned(),
            Reason::Waiting => "the assignment says to wait".to_owned(),
            Reason::Locked(None) => "locked by running agent".to_owned(),
            Reason::Locked(Some(holder)) => format!("locked by running agent ({holder})"),
            Reason::Cooldown(wait) => format!("in cooldown: {}", wait.in_words(now)),
            Reason::PullFailed(problem) => format!("pull error: {problem}; try `karr sync` there"),
            Reason::ReadOnly(why) => format!(
                "{}, so an agent could not write; see `karr readonly` there",
                with("the clone is read-only", why)
            ),
            Reason::NoWork(open) if open.is_empty() => "no board change and no actionable tasks".to_owned(),
            Reason::NoWork(open) => format!("no board change and no actionable tasks ({open})"),
            Reason::NoIterations => "max_iterations is 0".to_owned(),
            Reason::Resting => {
                format!("resting until {until} or a change to a card, as the last pass moved nothing")
            }
            Reason::OutsideHours(hours) => format!("outside the hours {hours}, until {until}"),
            Reason::AgentFailing { agent, wait } => format!("agent '{agent}' waits: {}", wait.in_words(now)),
            Reason::HandedOver(agent) => format!("agent '{agent}' has had its turn in this tick"),
            Reason::CommandLimited(wait) => format!("its command waits: {}", wait.in_words(now)),
            Reason::Budget { whose, spent } if self.until.is_none() => {
                format!("{whose} budget is spent ({spent}); raise it")
            }
            Reason::Budget { whose, spent } => {
                format!("{whose} budget is spent ({spent}), and frees at {until}")
            }
            Reason::Busy(None) => "every slot under `concurrent` is taken".to_owned(),
            Reason::Busy(Some(agent)) => format!("every slot of agent '{agent}' is taken"),
            Reason::Card(id, why) => format!("card #{id} {why}"),
            Reason::Delivering(card) => format!("the delivery of card #{card} is not over"),
            Reason::RedBase(failure) => {
                format!("{failure}; the board waits for the base to move, or for `karr-foundation wake`")
            }
            Reason::CardsTaken => "other runs have every workable card".to_owned(),
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.explain(clock::now()))
    }
}

/// Why a piece of work did not go on.
#[derive(Debug)]
pub enum Halt {
    Held(Hold),
    Failed(anyhow::Error),
}

impl Halt {
    /// For a caller to which a failure is one more reason to wait.
    pub fn into_hold(self) -> Hold {
        match self {
            Halt::Held(hold) => hold,
            Halt::Failed(error) => Hold::broken(error),
        }
    }
}

impl From<Hold> for Halt {
    fn from(hold: Hold) -> Halt {
        Halt::Held(hold)
    }
}

impl From<Reason> for Halt {
    fn from(reason: Reason) -> Halt {
        Halt::Held(reason.into())
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Halt {
        Halt::Failed(error)
    }
}
