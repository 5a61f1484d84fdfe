//! The outbox tables.

pub(super) const SCHEMA: &str = "";
