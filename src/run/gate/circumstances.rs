//! All that the gate's decision needs from outside the board, so that the decision itself reads nothing.

use super::{Hold, Route};
use crate::agent::Agent;
use crate::base::clock::Time;

/// What the machine contributes to the decision.
pub struct Circumstances<'a> {
    pub now: Time,
    /// The reason for a pause that covers this work.
    pub paused: Option<&'a str>,
    pub route: &'a Route,
    /// The config's agent of this name, or what is wrong with that.
    pub named: &'a dyn Fn(&str) -> Result<Agent, String>,
    /// Whether an agent's health and budgets let it start. Asked only of a board that has work.
    pub availability: &'a dyn Fn(&Agent) -> Result<(), Hold>,
    /// Whether an agent can be confined as the board asks. The same goes for this.
    pub confinement: &'a dyn Fn(&Agent) -> Result<(), Hold>,
}
