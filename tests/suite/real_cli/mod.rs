//! Tests of real_cli.
