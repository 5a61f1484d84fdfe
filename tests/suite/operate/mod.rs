//! Tests of operate.
