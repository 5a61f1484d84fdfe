//! Tests of karr.
