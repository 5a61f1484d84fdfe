//! The tick module.
