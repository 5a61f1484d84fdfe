//! A short command beside the real work, such as a notifier: some input, a deadline, its output as text.
//!
//! The caller has other children, among which it could not tell the command's orphans. So this binary is
//! started again to watch the command. That watcher reads one [`Order`] and prints its warnings and its answer.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use nix::sys::signal::{Signal, raise};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::child::{Child, Event};
use super::escalation::send;
use super::{Ending, Family, Limits, Observer, Stop, in_own_session, own_binary, watch};
use crate::base::files;

/// The hidden subcommand that makes this binary the watcher of the command in its arguments.
pub const ASIDE: &str = "aside";

const MOST_OUTPUT: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Order {
    input: String,
    runtime: Duration,
    family: Family,
}

/// How the command ended and what it printed, or why it could not be started.
type Answer = Result<(Ending, String), String>;

/// Runs `command` (see [`super::shell`]) with `input` on its stdin and leaves nothing of it behind. Returns
/// the first 64 KiB of its stdout and stderr, merged.
pub fn run_aside(command: &Command, input: &str, runtime: Duration, stop: &Stop) -> Result<(Ending, String)> {
    let family = Family::marked("KARR_SIDE_COMMAND", &format!("{:016x}", fastrand::u64(..)));
    let mut order = Order { input: input.to_owned(), runtime, family };
    let order_line = serde_json::to_string(&order)? + "\n";
    let mut watcher =
        Child::spawn_merged(watcher_of(command)?).context("cannot start the command's watcher")?;
    // The pipe stays open, as its end tells the watcher that we are dead. If the order cannot be written the
    // watcher is dead, which the lack of an answer shows.
    let mut stdin = watcher.take_stdin();
    let _ = stdin.as_mut().map(|stdin| stdin.write_all(order_line.as_bytes()));
    let (id, mut signals, mut said) = (watcher.id(), stop.signals(), Vec::new());
    watcher.wait(|event| {
        match event {
            Event::Running => signals().into_iter().for_each(|signal| send(id, signal)),
            Event::Printed(_, bytes) => said.extend_from_slice(bytes),
            Event::Silent => {}
        }
        None
    })?;
    watcher.drain(Duration::ZERO, |_, bytes| said.extend_from_slice(bytes));

    for line in String::from_utf8_lossy(&said).lines() {
        match serde_json::from_str::<Answer>(line) {
            Ok(answer) => return answer.map_err(|problem| anyhow!(problem)),
            Err(_) => warn!("{line}"),
        }
    }
    order.family.end();
    Err(anyhow!("the command's watcher was killed, so the command was ended"))
}

/// The watcher gets the command's directory and environment, and so hands them down.
fn watcher_of(command: &Command) -> Result<Command> {
    let mut watcher = Command::new(own_binary()?);
    watcher.args([ASIDE, "--"]).arg(command.get_program()).args(command.get_args());
    in_own_session(&mut watcher).stdin(Stdio::piped());
    if let Some(dir) = command.get_current_dir() {
        watcher.current_dir(dir);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => watcher.env(name, value),
            None => watcher.env_remove(name),
        };
    }
    Ok(watcher)
}

/// The watcher's side of [`run_aside`]. Returns the line to print as its answer.
pub fn serve_aside(program: OsString, arguments: Vec<OsString>) -> Result<String> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let order =
        serde_json::from_str(&line).context("this command is for the program itself; run a tick instead")?;
    let mut command = Command::new(program);
    command.args(arguments);
    let answer: Answer = carry_out(order, command).map_err(|error| format!("{error:#}"));
    Ok(serde_json::to_string(&answer)?)
}

fn carry_out(Order { input, runtime, family }: Order, mut command: Command) -> Result<(Ending, String)> {
    let stop = Stop::default();
    stop.catch_signals()?;
    std::thread::spawn(|| {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        // The caller is dead, and the next one may start the same command. A second signal skips the grace.
        let _ = raise(Signal::SIGTERM).and_then(|()| raise(Signal::SIGTERM));
    });
    command.stdin(files::as_input(&std::env::temp_dir(), &input)?);
    let mut head = Head(Vec::new());
    let ending = watch(command, family, Limits { runtime: Some(runtime), stall: None }, &stop, &mut head)?;
    Ok((ending, String::from_utf8_lossy(&head.0).into_owned()))
}

/// The start of a command's output.
struct Head(Vec<u8>);

impl Observer for Head {
    fn output(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take(MOST_OUTPUT - self.0.len()));
    }
}
