//! A command that a person watches. It shares our terminal and our session, so it can be typed at and interrupted.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

use super::child::{Child, Event};
use super::escalation::send;
use super::{Ending, Family, Stop};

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
    let mut child = Child::spawn(command).context("cannot start the command")?;
    let (id, mut signals, mut tail) = (child.id(), stop.signals(), Vec::new());
    let mut pass_on = |_, bytes: &[u8]| {
        errors.iter().for_each(|show| show(bytes));
        tail.extend_from_slice(bytes);
        tail.drain(..tail.len().saturating_sub(TAIL));
    };
    let ending = child.wait(|event| {
        match event {
            // Ctrl-C reaches it from the terminal, and a shell lives on after that.
            Event::Running => match signals() {
                None | Some(Signal::SIGINT) => {}
                Some(signal) => send(id, signal),
            },
            Event::Printed(stream, bytes) => pass_on(stream, bytes),
            Event::Silent => {}
        }
        None
    });
    family.kill_marked();
    child.drain(Duration::ZERO, pass_on);
    Ok((ending?, console::strip_ansi_codes(&String::from_utf8_lossy(&tail)).into_owned()))
}
