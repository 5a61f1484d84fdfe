//! Tests of tick.
