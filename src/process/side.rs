//! A short command beside the real work, such as a notifier: some input, a deadline, its output as text.

use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Ending, Family, Limits, Observer, Stop, watch};

const MOST_OUTPUT: usize = 64 << 10;

/// Runs `command` (see [`super::shell`]) with `input` on its stdin and leaves nothing of it behind. Returns
/// the first 64 KiB of its stdout and stderr, merged.
pub fn run_aside(
    mut command: Command,
    input: &[u8],
    runtime: Duration,
    stop: &Stop,
) -> Result<(Ending, String)> {
    // A file instead of a pipe, so that a command that never reads cannot block us.
    let mut stdin = tempfile::tempfile().context("cannot make a temporary file")?;
    stdin.write_all(input).and_then(|()| stdin.rewind()).context("cannot write a temporary file")?;
    command.stdin(stdin);
    let family = Family::marked("KARR_SIDE_COMMAND", &format!("{:016x}", fastrand::u64(..)));
    let mut head = Head(Vec::new());
    let ending = watch(command, family, Limits { runtime: Some(runtime), stall: None }, stop, &mut head)?;
    Ok((ending, String::from_utf8_lossy(&head.0).into_owned()))
}

struct Head(Vec<u8>);

impl Observer for Head {
    fn output(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take(MOST_OUTPUT - self.0.len()));
    }
}
