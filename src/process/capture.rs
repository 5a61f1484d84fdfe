//! Runs a tool of ours, such as git, and collects its output. Any thread may do so at any time.
//!
//! A tool does not try to escape, so its process group stands for all that it starts. That spares each call the process
//! table, which [`super::watch`] has to read.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;

use super::child::{BEAT, Child, Event, Stream};
use super::ending::Ending;
use super::escalation::{Escalation, send};
use super::tether::Tether;

/// A remote can make git print messages without end, so no more is added to this much of stderr.
const MOST_STDERR: usize = 1 << 20;

static INTERRUPTIONS: AtomicU64 = AtomicU64::new(0);

/// Ends the tools that are running now. Later ones run as usual. Safe in a signal handler.
pub fn interrupt() {
    INTERRUPTIONS.fetch_add(1, Ordering::Relaxed);
}

/// The process group that a tool runs in.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    /// Nothing in it outlives the call, even if this process is killed meanwhile.
    Own,
    /// Only the terminal's group may prompt, and there Ctrl-C reaches every member.
    Terminal,
}

pub struct Captured {
    /// After [`interrupt`] it names TERM, whichever signal has led to that.
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

pub fn capture(
    mut command: Command,
    input: Option<String>,
    timeout: Option<Duration>,
    group: Group,
) -> Result<Captured> {
    let mut tether = None;
    if group == Group::Own {
        tether = Some(Tether::new()?);
        command.process_group(0);
    }
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    let mut child = Child::spawn(command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    if let Some(tether) = &tether {
        tether.hold_tool(child.id());
    }
    if let (Some(mut stdin), Some(input)) = (child.take_stdin(), input) {
        // If the tool stops reading, its exit status says why.
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    }

    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let mut keep = |stream, bytes: &[u8]| match stream {
        Stream::Stdout => stdout.extend_from_slice(bytes),
        Stream::Stderr if stderr.len() < MOST_STDERR => stderr.extend_from_slice(bytes),
        Stream::Stderr => {}
    };
    let (began, interruptions) = (Instant::now(), INTERRUPTIONS.load(Ordering::Relaxed));
    let ending = child.wait(|event| match event {
        Event::Running if INTERRUPTIONS.load(Ordering::Relaxed) != interruptions => {
            Some(Ending::Interrupted(Signal::SIGTERM as i32))
        }
        Event::Running if timeout.is_some_and(|timeout| began.elapsed() >= timeout) => Some(Ending::TimedOut),
        Event::Printed(stream, bytes) => {
            keep(stream, bytes);
            None
        }
        Event::Running | Event::Silent => None,
    });
    child.drain(Duration::ZERO, &mut keep);
    if matches!(ending, Ok(Ending::TimedOut | Ending::Interrupted(_))) {
        end(&mut child, group);
    }
    if group == Group::Own {
        send(-child.id(), Signal::SIGKILL);
    }
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Captured { ending: ending?, stdout, stderr })
}

/// The tool and its helpers share its pipes, so the grace period is over once those are closed.
fn end(child: &mut Child, group: Group) {
    let target = if group == Group::Own { -child.id() } else { child.id() };
    let mut escalation = Escalation::begin();
    while !escalation.is_exhausted() {
        let is_killing = escalation.is_killing();
        escalation.press([target]);
        // Not sooner, as its id may be given to another process once it is collected.
        if is_killing && child.reap() {
            return;
        }
        child.read(BEAT);
        if !child.has_open_pipe() {
            escalation.skip_grace();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, input: Option<String>, timeout: Duration) -> Captured {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]);
        capture(shell, input, Some(timeout), Group::Own).unwrap()
    }

    #[test]
    fn both_outputs_arrive_whole_although_a_helper_keeps_one_open() {
        let input = "line\n".repeat(200_000);
        let script = "sleep 600 >/dev/null & cat; echo problem >&2; exit 3";
        let Captured { ending, stdout, stderr } = run(script, Some(input.clone()), Duration::from_secs(300));
        assert_eq!((ending, stderr.as_str()), (Ending::Exited(3), "problem\n"));
        assert!(stdout == input);
    }

    #[test]
    fn a_tool_that_ignores_term_is_killed_at_its_deadline() {
        let captured = run("trap '' TERM; echo $$; exec sleep 600", None, Duration::from_secs(2));
        assert_eq!(captured.ending, Ending::TimedOut);
        let pid = nix::unistd::Pid::from_raw(captured.stdout.trim().parse().unwrap());
        assert_eq!(nix::sys::signal::kill(pid, None), Err(nix::Error::ESRCH));
    }
}
