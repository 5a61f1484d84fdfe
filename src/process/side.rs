//! A short command beside the real work, such as a notifier: some input, a deadline, its output as text.

use std::io::{Seek, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Ending, Family, Limits, Observer, Stop, in_own_session, watch};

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
    let mut aside = Aside { head: Vec::new(), minder: None };
    let ending = watch(command, family, Limits { runtime: Some(runtime), stall: None }, stop, &mut aside)?;
    Ok((ending, String::from_utf8_lossy(&aside.head).into_owned()))
}

struct Aside {
    head: Vec<u8>,
    /// Ends the command's group if this process is killed, since no supervisor or record knows of it.
    minder: Option<Child>,
}

impl Observer for Aside {
    fn output(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(MOST_OUTPUT - self.head.len()));
    }

    fn family_changed(&mut self, leader: u32, _family: &Family) {
        if self.minder.is_none() {
            let mut minder = super::shell(&format!("read -r _; kill -KILL -{leader}"), "/".as_ref());
            minder.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            self.minder = in_own_session(&mut minder).spawn().ok();
        }
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        if let Some(minder) = &mut self.minder {
            let _ = minder.kill().and_then(|()| minder.wait());
        }
    }
}
