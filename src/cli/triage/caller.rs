//! Who has typed a `triage` command, as the environment tells it.

use crate::cli::environment::variable;
use crate::exec::RUN_VARIABLE;
use crate::triage::{Caller, FINGERPRINT_VARIABLE};

pub fn caller() -> Caller {
    match variable(FINGERPRINT_VARIABLE) {
        Some(fingerprint) => Caller::Triage(fingerprint),
        None if variable(RUN_VARIABLE).is_some() => Caller::Agent,
        None => Caller::Person,
    }
}
