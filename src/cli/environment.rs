//! What the environment says about whoever runs a command.

use crate::board::Actor;

/// An environment variable; empty is as good as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `claim` is the name for the activity log, if the command was given one.
pub fn actor(claim: Option<&String>) -> Actor {
    let role = variable("KARR_ROLE").unwrap_or_else(|| "user".to_owned());
    Actor { role, claim: claim.cloned(), run: variable("KARR_RUN") }
}
