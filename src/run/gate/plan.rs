//! What the gate says is to run on a board. Its opposite is a `Hold`.

use std::fmt;

use crate::agent::Agent;
use crate::base::text;
use crate::board::CardId;

#[derive(Clone, Debug)]
pub enum Plan {
    /// Go on with the deliveries that are not over, and with what killed passes have left.
    Resume,
    /// `cards` are the tickets to try, best first, and empty outside ticket mode.
    Agent {
        agent: Box<Agent>,
        cards: Vec<CardId>,
        /// The further tickets, which are for other agents.
        others: Vec<CardId>,
    },
    /// Close and land the cards in review that need no person.
    Settle,
    /// Ticket mode was forced, and has no card to give.
    NoTicket,
    /// Run `on_drained`.
    Hook,
    /// Note in the log that `on_drained` has had too many rounds.
    SuppressedHook,
    Shell,
}

impl Plan {
    pub fn is_a_ticket(&self) -> bool {
        matches!(self, Plan::Agent { cards, .. } if !cards.is_empty())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Plan::Resume => f.write_str("what an earlier run has left to check, deliver or save"),
            Plan::Settle => f.write_str("what the cards in review call for"),
            Plan::Agent { agent, cards, .. } => {
                match &agent.name {
                    Some(name) => write!(f, "agent '{name}'")?,
                    None => write!(f, "`{}`", text::one_line(&agent.definition.command))?,
                }
                cards.first().map_or(Ok(()), |card| write!(f, " on card #{card}"))
            }
            Plan::NoTicket => f.write_str("no agent, as no card is assignable"),
            Plan::Hook => f.write_str("the on_drained hook"),
            Plan::SuppressedHook => f.write_str("no hook, as on_drained_max_rounds is reached"),
            Plan::Shell => f.write_str("a shell step"),
        }
    }
}
