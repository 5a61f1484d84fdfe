//! Tests of done.
