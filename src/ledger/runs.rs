//! The runs tables.

pub(super) const SCHEMA: &str = "";
