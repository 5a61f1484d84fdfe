//! The `classify` command, and through it the verdict on every kind of output.

mod lines;
mod resets;
mod rules;
mod transcripts;

use crate::world::{Run, Value, World};

/// 2026-12-25T10:00:00Z, a Friday.
const NOW: i64 = 1_798_192_800;

#[track_caller]
fn classify(world: &World, flags: &[&str], output: impl AsRef<[u8]>) -> Value {
    world.foundation(&["classify", "--now", "2026-12-25T10:00:00Z"]).args(flags).run_with(output).ok().json()
}

/// The seconds from [`NOW`] to the answer's reset.
fn wait(answer: &Value) -> Option<i64> {
    answer["reset_at"].as_i64().map(|reset| reset - NOW)
}
