//! The processes of one command, and how to find them all in order to end them. A family can be stored, so that
//! another process can end it after its supervisor was killed.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid, getsid};
use serde::{Deserialize, Serialize};

use super::escalation::{Escalation, send};
use super::system::{self, Process};

/// How many times in a row [`Family::glance`] is tried on a process that keeps changing its id.
const GLANCES: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// `NAME=value`, unique to this family and inherited by all of it that keeps its environment.
    mark: String,
    boot: String,
    /// Id and start time of each member at the last look.
    seen: BTreeSet<(i32, u64)>,
    /// The command itself, if this process started it.
    #[serde(skip)]
    leader: Option<i32>,
    /// Our children from before it started, such as what an earlier command left that could not be ended.
    #[serde(skip)]
    bystanders: Vec<i32>,
}

impl Family {
    /// The processes started with `variable` set to `value`, and their descendants.
    pub fn marked(variable: &str, value: &str) -> Family {
        Family {
            mark: format!("{variable}={value}"),
            boot: system::boot_id(),
            seen: BTreeSet::new(),
            leader: None,
            bystanders: Vec::new(),
        }
    }

    pub(super) fn mark(&self) -> (&str, &str) {
        self.mark.split_once('=').unwrap_or_default()
    }

    /// The members at the last look.
    pub(super) fn ids(&self) -> impl Iterator<Item = i32> {
        self.seen.iter().map(|(id, _)| *id)
    }

    pub(super) fn note_bystanders(&mut self) {
        self.bystanders = system::children();
    }

    pub(super) fn led_by(mut self, leader: i32) -> Family {
        self.leader = Some(leader);
        self
    }

    /// The members now. Adopted ones that have exited are collected on the way.
    pub(super) fn look(&mut self) -> Vec<Process> {
        let (me, my_session) = (getpid().as_raw(), getsid(None).map_or(0, Pid::as_raw));
        let adopting = self.is_adopted();
        let same_boot = self.boot == system::boot_id();
        let is_root = |process: &Process| {
            if adopting {
                return process.parent == me
                    && process.session != my_session
                    && !self.bystanders.contains(&process.pid);
            }
            (same_boot && self.seen.contains(&(process.pid, process.started)))
                || (process.session != my_session && system::carries(process.pid, &self.mark))
        };
        let others = system::processes().into_iter().filter(|process| process.pid != me).collect();
        let mut members = kin(others, is_root, my_session);
        // The leader's exit status is for whoever started it.
        let exited = members.iter().filter(|member| member.zombie && Some(member.pid) != self.leader);
        self.collect(&exited.map(|member| member.pid).collect::<Vec<_>>());
        members.retain(|member| !member.zombie);
        self.seen = members.iter().map(|member| (member.pid, member.started)).collect();
        members
    }

    /// Ends every member of a family that another process started. Returns those that could not be ended.
    pub fn end(&mut self) -> Vec<i32> {
        self.end_while(|| false, || std::thread::sleep(Duration::from_millis(10)))
    }

    /// Kills whatever carries the mark, even in our own session, which [`Family::end`] spares.
    pub(super) fn kill_marked(&self) {
        for process in system::processes().iter().filter(|process| system::carries(process.pid, &self.mark)) {
            send(process.pid, Signal::SIGKILL);
        }
    }

    /// Signals the members until none is left. `meanwhile` passes a moment between looks.
    pub(super) fn end_while(&mut self, hurry: impl Fn() -> bool, mut meanwhile: impl FnMut()) -> Vec<i32> {
        let mut escalation = Escalation::begin();
        while !self.is_gone() {
            let targets = self.targets();
            if escalation.is_exhausted() {
                let survivors = BTreeSet::from_iter(targets.into_iter().chain(self.glance()));
                return survivors.into_iter().collect();
            }
            if hurry() {
                escalation.skip_grace();
            }
            escalation.press(targets);
            if escalation.is_killing() {
                self.chase();
            } else {
                escalation.press(self.glance());
            }
            meanwhile();
        }
        Vec::new()
    }

    /// Whether this process started the command, and so becomes the parent of each member that loses its own.
    fn is_adopted(&self) -> bool {
        self.leader.is_some() && !self.boot.is_empty()
    }

    fn is_gone(&mut self) -> bool {
        if self.is_adopted() {
            // Every member descends from a child of ours, and a child is listed until we have waited for it.
            // An empty list is therefore proof, however fast the members fork and exit.
            let children = self.glance();
            self.collect(&children);
            return children.is_empty();
        }
        // Here there is no proof: a look can miss a process that forks and exits meanwhile.
        (0..2).all(|_| self.targets().is_empty()) && (0..GLANCES).all(|_| self.glance().is_empty())
    }

    /// Some of the members, newest first. It takes microseconds where reading the process table takes
    /// milliseconds, so a process that keeps forking and exiting is likely to be still there afterwards.
    fn glance(&self) -> Vec<i32> {
        let my_session = getsid(None);
        if self.is_adopted() {
            let is_member =
                |pid: &i32| !self.bystanders.contains(pid) && getsid(Some(Pid::from_raw(*pid))) != my_session;
            return system::children().into_iter().rev().filter(is_member).collect();
        }
        let is_member =
            |pid: &i32| system::carries(*pid, &self.mark) && getsid(Some(Pid::from_raw(*pid))) != my_session;
        system::newest_ids().find(is_member).into_iter().collect()
    }

    /// Kills what a glance shows, again and again without a pause.
    fn chase(&self) {
        for _ in 0..GLANCES {
            let members = self.glance();
            for &member in &members {
                // A group with this id is one that the member made. It holds a child that was forked just now.
                send(-member, Signal::SIGKILL);
                send(member, Signal::SIGKILL);
            }
            self.collect(&members);
        }
    }

    /// Waits for those of these members that we adopted and that have exited.
    fn collect(&self, members: &[i32]) {
        if self.is_adopted() {
            members.iter().for_each(|pid| _ = waitpid(Pid::from_raw(*pid), Some(WaitPidFlag::WNOHANG)));
        }
    }

    /// What to signal, parents first so that none starts its next step when a child ends. Without a process
    /// table this is the leader's group, as a negative id.
    fn targets(&mut self) -> Vec<i32> {
        if self.boot.is_empty() {
            return self
                .leader
                .filter(|group| killpg(Pid::from_raw(*group), None).is_ok())
                .map(|g| -g)
                .into_iter()
                .collect();
        }
        let mut members = self.look();
        members.sort_by_key(|member| (member.started, member.pid));
        members.iter().map(|member| member.pid).collect()
    }
}

/// The roots, their descendants, and whoever shares a session with one of those. Commands start in a session
/// of their own, so only `my_session` can also hold strangers.
fn kin(table: Vec<Process>, is_root: impl Fn(&Process) -> bool, my_session: i32) -> Vec<Process> {
    let (mut members, mut rest): (Vec<_>, Vec<_>) = table.into_iter().partition(is_root);
    loop {
        let pids: HashSet<i32> = members.iter().map(|member| member.pid).collect();
        let sessions: HashSet<i32> =
            members.iter().map(|m| m.session).filter(|s| ![0, my_session].contains(s)).collect();
        let known = members.len();
        members.extend(
            rest.extract_if(.., |other| pids.contains(&other.parent) || sessions.contains(&other.session)),
        );
        if members.len() == known {
            return members;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kin_follow_parents_and_sessions_but_never_our_own_session() {
        let process = |(pid, parent, session)| Process {
            pid,
            parent,
            session,
            started: 0,
            cpu: Duration::ZERO,
            zombie: false,
        };
        let table =
            [(10, 5, 10), (11, 10, 11), (12, 1, 11), (13, 5, 5), (20, 1, 5), (21, 1, 21)].map(process);
        let found: Vec<i32> = kin(table.into(), |p| p.parent == 5, 5).iter().map(|p| p.pid).collect();
        assert_eq!(found, [10, 13, 11, 12]);
    }
}
