//! What the environment says about whoever runs a command.

use anyhow::{Result, ensure};

use crate::board::Actor;
use crate::run::RUN_VARIABLE;

/// An environment variable; empty is as good as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `claim` is the name for the activity log, if the command was given one.
pub fn actor(claim: Option<&String>) -> Actor {
    let role = variable("KARR_ROLE").unwrap_or_else(|| "user".to_owned());
    Actor { role, claim: claim.cloned(), run: variable(RUN_VARIABLE) }
}

/// Fails inside a run. An agent that finds the board unshared may take that for something to mend.
pub fn require_owner_for_sharing() -> Result<()> {
    ensure!(
        variable(RUN_VARIABLE).is_none(),
        "only the board's owner chooses where its cards go, so a run cannot change that. Go on with your card; \
         the board works as it is"
    );
    Ok(())
}
