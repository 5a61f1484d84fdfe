//! The triage tables.

pub(super) const SCHEMA: &str = "";
