//! One tick on one board at a time: what starts an agent, how it is run, and how it is judged.

mod attempts;
mod discovery;
mod judging;
mod leftovers;
mod locking;
mod misdated;
mod running;
mod settings;
mod trigger;
mod warnings;

use crate::world::{Value, json, overlay};

/// A command that prints a Claude-style report with these fields over a successful one's.
pub fn report(fields: Value) -> String {
    format!(
        "echo '{}'; ",
        overlay(json!({"type": "result", "subtype": "success", "is_error": false}), &fields)
    )
}

/// Starts a process that would outlive the test, and records its id.
pub const LINGER: &str = r#"sleep 600 & echo $! >> "$OUT/pids"; "#;
