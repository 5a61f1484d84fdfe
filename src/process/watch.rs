//! Runs one command to its end: passes its output on as it comes, keeps its limits, and afterwards ends
//! whatever it left running. Memory use does not depend on the output.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracing::warn;

use super::child::{BEAT, Child, Event};
use super::limits::Timers;
use super::{Ending, Family, Limits, Stop, system};

/// How often the command's processes are counted and measured.
const CENSUS: Duration = Duration::from_millis(400);
/// How long output may still arrive after the exit. A grandchild can hold the pipe open for ever.
const AFTER_EXIT: Duration = Duration::from_millis(200);

pub trait Observer {
    /// The next piece of stdout and stderr, merged.
    fn output(&mut self, bytes: &[u8]);

    /// What the processes printed while we were ending them, which says nothing about the run.
    fn last_words(&mut self, bytes: &[u8]) {
        self.output(bytes);
    }

    /// Whether the last thing printed is the command's final report.
    fn has_reported(&mut self) -> bool {
        false
    }

    /// How it is to end, if it has spent more than it may. Asked many times a second.
    fn overspent(&mut self) -> Option<Ending> {
        None
    }

    /// Asked a few times a second while the command runs.
    fn is_vetoed(&mut self) -> bool {
        false
    }

    /// The command has started, or its processes have changed.
    fn family_changed(&mut self, _leader: u32, _family: &Family) {}
}

/// `/bin/sh -c TEXT` in `dir`, with nothing on stdin.
pub fn shell(text: &str, dir: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(text).current_dir(dir).stdin(Stdio::null());
    command
}

/// Makes the command a session leader, so it has no terminal to wait on and gets no signal meant for us.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure does nothing else between fork and exec.
    unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).map_err(io::Error::from)) }
}

/// Fails only if the command could not be started. Every child that this process gains meanwhile counts as the
/// command's, unless it is in our own session. So other threads may run git, but no command.
pub fn watch(
    command: Command,
    family: Family,
    limits: Limits,
    stop: &Stop,
    observer: &mut dyn Observer,
) -> Result<Ending> {
    // Orphans are adopted for this long only. A daemon that git leaves between two commands, such as ssh's
    // control master, thus never becomes ours, and nor does anything that it starts later.
    system::adopt_orphans(|| run(command, family, limits, stop, observer))
        .context("cannot become a subreaper")?
}

fn run(
    mut command: Command,
    mut family: Family,
    limits: Limits,
    stop: &Stop,
    observer: &mut dyn Observer,
) -> Result<Ending> {
    family.note_bystanders();
    let (variable, value) = family.mark();
    in_own_session(&mut command).env(variable, value);
    let mut child = Child::spawn_merged(command).context("cannot start /bin/sh")?;
    let mut family = family.led_by(child.id());
    let now = Instant::now();
    let mut census = Census { leader: child.id(), timers: Timers::new(limits, now), due: now, told: None };
    let ending = child.wait(|event| match event {
        Event::Running => {
            stop.signal().map(Ending::Interrupted).or_else(|| census.take_if_due(&mut family, observer))
        }
        Event::Printed(_, bytes) => {
            observer.output(bytes);
            census.timers.printed(Instant::now());
            observer.overspent()
        }
        Event::Silent => observer.overspent(),
    });

    let patience = if child.reap() { AFTER_EXIT } else { Duration::ZERO };
    child.drain(patience, |_, bytes| observer.output(bytes));
    let survivors = family.end_while(
        || stop.count() > 1,
        || {
            child.reap();
            if let Some((_, bytes)) = child.read(BEAT / 4) {
                observer.last_words(bytes);
            }
        },
    );
    child.drain(Duration::ZERO, |_, bytes| observer.last_words(bytes));
    child.reap();
    if !survivors.is_empty() {
        warn!("the processes {survivors:?} of a finished command cannot be ended; end them as their owner");
    }
    ending.context("cannot wait for the command")
}

/// The checks that read the process table, and so are too dear to make for every chunk of output.
struct Census {
    leader: i32,
    timers: Timers,
    due: Instant,
    /// The family as the observer knows it.
    told: Option<Family>,
}

impl Census {
    /// Returns how the command is to end, if it has had its time or is vetoed.
    fn take_if_due(&mut self, family: &mut Family, observer: &mut dyn Observer) -> Option<Ending> {
        let now = Instant::now();
        if now < self.due && self.timers.expired(now).is_none() {
            return None;
        }
        let members = family.look();
        if !members.is_empty() {
            self.timers.computed(members.iter().map(|member| member.cpu).sum(), now);
        }
        self.timers.has_reported(observer.has_reported(), now);
        if self.told.as_ref() != Some(family) {
            observer.family_changed(self.leader.cast_unsigned(), self.told.insert(family.clone()));
        }
        if observer.is_vetoed() {
            return Some(Ending::Vetoed);
        }
        self.due = Instant::now() + CENSUS;
        match self.timers.expired(now) {
            // Without a process table, silence cannot be told from a busy build.
            Some(Ending::Stalled) if members.is_empty() => {
                self.timers.printed(now);
                None
            }
            ending => ending,
        }
    }
}
