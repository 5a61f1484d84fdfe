//! A command that a person watches. It shares our terminal and our session, so it can be typed at and interrupted.

use std::io::Read;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Ending, Family, Stop, system};

/// How much of the end of its errors is kept.
const TAIL: usize = 16_000;

/// Runs the command, and then ends what it has left running. With `errors`, its stderr passes through that
/// function, and the end of it is returned.
pub fn attend(
    command: &mut Command,
    errors: Option<fn(&[u8])>,
    family: Family,
    stop: &Stop,
) -> Result<(Ending, String)> {
    command.stderr(if errors.is_some() { Stdio::piped() } else { Stdio::inherit() });
    let mut child = command.spawn().context("cannot start the command")?;
    let (mut pipe, mut tail, mut passed_on) = (child.stderr.take(), Vec::new(), 0);
    // False once nothing is there to read.
    let mut pass_on = |wait_ms: u8| {
        let mut polled = Vec::from_iter(pipe.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)));
        let (Ok(1..), Some(source)) = (poll(&mut polled, wait_ms), pipe.as_mut()) else { return false };
        let mut chunk = [0; 8192];
        let length = source.read(&mut chunk).unwrap_or(0);
        errors.iter().for_each(|show| show(&chunk[..length]));
        tail.extend(&chunk[..length]);
        tail.drain(..tail.len().saturating_sub(TAIL));
        if length == 0 {
            pipe = None;
        }
        length > 0
    };
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // Ctrl-C reaches it from the terminal, and a shell lives on after that.
        if passed_on < stop.count() {
            passed_on = stop.count();
            if let Some(signal) = stop.latest().filter(|signal| *signal != Signal::SIGINT as i32) {
                kill(Pid::from_raw(child.id().cast_signed()), Signal::try_from(signal)?)?;
            }
        }
        pass_on(2);
    };
    // `Family::end` spares our own session, which this command shares.
    let (variable, value) = family.mark();
    let mark = format!("{variable}={value}");
    for process in system::processes().iter().filter(|process| system::carries(process.pid, &mark)) {
        // It may have ended by itself.
        let _ = kill(Pid::from_raw(process.pid), Signal::SIGKILL);
    }
    // What a pipe can hold, as a process that has escaped could write for ever.
    (0..8).take_while(|_| pass_on(0)).for_each(drop);
    Ok((Ending::of(status), console::strip_ansi_codes(&String::from_utf8_lossy(&tail)).into_owned()))
}
