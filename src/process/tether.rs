//! Ends running commands if this process dies, even of KILL.
//!
//! A later tick ends all that a dead supervisor has left, but that may be long in coming. Until then an agent would go
//! on spending, with nobody to count it. Nobody at all would look for the git of a killed command.
//!
//! The work is done by a shell, which waits for the end of a pipe that only we hold open. Tethers that overlap share one.
//! It lives no longer than they do, so that a process which has finished its commands has no child left.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use super::family::Family;

/// Each line replaces the one before. It lists what gets TERM and, after a comma, what gets KILL a second later.
const SCRIPT: &str = r#"
trap '' TERM
term= kill=
while IFS=, read -r first second; do term=$first kill=$second; done
[ "$term" ] && kill -s TERM -- $term
[ "$kill" ] && { sleep 1; kill -s KILL -- $kill; }"#;

/// What it holds is let go when it is dropped.
pub struct Tether(u64);

/// Process ids, and the negative ids of groups.
#[derive(Default)]
struct Targets {
    term: Vec<i32>,
    kill: Vec<i32>,
}

struct Tethers {
    shell: Option<Child>,
    held: BTreeMap<u64, Targets>,
}

fn tethers() -> MutexGuard<'static, Tethers> {
    static TETHERS: Mutex<Tethers> = Mutex::new(Tethers { shell: None, held: BTreeMap::new() });
    TETHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tether {
    /// One that holds nothing yet.
    pub fn new() -> Result<Tether> {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let mut tethers = tethers();
        if tethers.shell.is_none() {
            tethers.shell = Some(start_shell()?);
        }
        let number = NUMBERS.fetch_add(1, Ordering::Relaxed);
        tethers.held.insert(number, Targets::default());
        Ok(Tether(number))
    }

    /// Holds the leader's group, and the members that have left it, as `timeout` makes its child do. They get no KILL,
    /// because the next tick ends whatever outlives the TERM.
    pub fn hold_family(&self, leader: u32, family: &Family) {
        let term = [-leader.cast_signed()].into_iter().chain(family.ids()).collect();
        self.hold(Targets { term, kill: Vec::new() });
    }

    /// Holds the group that this tool leads.
    pub(super) fn hold_tool(&self, leader: i32) {
        self.hold(Targets { term: vec![-leader], kill: vec![-leader] });
    }

    fn hold(&self, targets: Targets) {
        let mut tethers = tethers();
        tethers.held.insert(self.0, targets);
        tethers.tell_shell();
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let mut tethers = tethers();
        tethers.held.remove(&self.0);
        if !tethers.held.is_empty() {
            return tethers.tell_shell();
        }
        let shell = tethers.shell.take();
        // Other threads need not wait for its end.
        drop(tethers);
        if let Some(mut shell) = shell {
            // Either fails only if it is gone already.
            let _ = shell.kill();
            let _ = shell.wait();
        }
    }
}

impl Tethers {
    fn tell_shell(&mut self) {
        let list = |which: fn(&Targets) -> &Vec<i32>| {
            Vec::from_iter(self.held.values().flat_map(which).map(i32::to_string)).join(" ")
        };
        let line = format!("{},{}\n", list(|targets| &targets.term), list(|targets| &targets.kill));
        if let Some(pipe) = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            // If somebody has killed the shell, the commands still end as long as this process lives.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

fn start_shell() -> Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT]).current_dir("/");
    shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // In a group of its own it outlives a signal to ours. It stays in our session, and so is no part of any command.
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    shell.spawn().context("cannot start /bin/sh")
}
