//! The faults, and the ordinary use that goes on among them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::{SIGKILL, SIGTERM, Signal};

use super::fleet::{BOARDS, Fleet, Machine, binary};
use super::{owner, shop};
use crate::world::signal;

/// How many ticks, chains and people are at work on one machine at most.
const OVERLAP: usize = 4;
/// The first faults of a round come thick and fast, while the plan, the budgets and the checkouts have most to do. No
/// card could get as far as its landing at that rate, so the others keep pace with the shop.
const HAIL: usize = 15;
const FAILURES: [&str; 3] = ["connection refused", "permission denied", "no such table"];
/// In seconds. A jump of some hours ahead is left out, as the waits that begin during it rightly last that long.
const JUMPS: [i64; 5] = [-30 * 86_400, -3600, -600, 20, 30 * 86_400];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Victim),
    /// TERM to a tick or a chain.
    Terminate,
    /// Every process of a machine at once.
    Crash,
    FullDisk,
    DroppedRemote,
    TornFile,
    /// A machine's clock is wrong, until it is corrected.
    ClockJump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Tick,
    Chain,
    Supervisor,
    /// An agent, a check, a step or a person's shell.
    Actor,
    /// `karr`, or a command such as `ask`.
    Tool,
    Git,
}

const FAULTS: [Fault; 16] = {
    use {Fault::*, Victim::*};
    [
        Kill(Tick),
        Kill(Tick),
        Kill(Chain),
        Kill(Supervisor),
        Kill(Supervisor),
        Kill(Actor),
        Kill(Tool),
        Kill(Git),
        Kill(Git),
        Terminate,
        Crash,
        FullDisk,
        DroppedRemote,
        TornFile,
        ClockJump,
        ClockJump,
    ]
};

impl Victim {
    fn of(arguments: &[String]) -> Option<Victim> {
        match (arguments.first()?.as_str(), arguments.get(1)?.as_str()) {
            (program, "--verbose") if program == binary() => Some(Victim::Tick),
            (program, "chain") if program == binary() => Some(Victim::Chain),
            (_, "supervise") => Some(Victim::Supervisor),
            ("sh", _) => Some(Victim::Actor),
            ("karr" | "karr-foundation", _) => Some(Victim::Tool),
            (program, _) => Path::new(program).ends_with("git").then_some(Victim::Git),
        }
    }
}

pub struct Storm<'a> {
    fleet: &'a Fleet,
    dice: Rng,
    /// Clocks jump in only half of the rounds, so that the others hold the fleet to the promises that need them right.
    has_clock_jumps: bool,
    /// When each machine's disk, network and clock work again.
    repairs: Vec<(Instant, Fault, &'a Machine)>,
}

impl<'a> Storm<'a> {
    /// Goes on until `count` faults have struck something, and then repairs every disk, network and clock.
    pub fn rage(fleet: &'a Fleet, mut dice: Rng, count: usize) -> Vec<Fault> {
        let mut storm = Storm { fleet, has_clock_jumps: dice.bool(), dice, repairs: Vec::new() };
        let mut struck = Vec::new();
        while struck.len() < count {
            storm.use_the_fleet();
            if struck.len() >= HAIL {
                storm.follow_the_shop();
            }
            sleep(Duration::from_millis(storm.dice.u64(..if struck.len() < HAIL { 800 } else { 400 })));
            storm.repair(Instant::now());
            let (fault, machine) = (storm.dice.choice(FAULTS).unwrap(), storm.any_machine());
            if let Some(target) = storm.strike(fault, machine) {
                fleet.note(&format!("fault {fault:?} {} {target}", machine.name));
                struck.push(fault);
            }
        }
        storm.repair(Instant::now() + Duration::from_secs(60));
        struck
    }

    fn any_machine(&mut self) -> &'a Machine {
        self.dice.choice(&self.fleet.machines).unwrap()
    }

    fn use_the_fleet(&mut self) {
        let (fleet, machine) = (self.fleet, self.any_machine());
        let (board, text) = (self.dice.choice(BOARDS).unwrap(), format!("{:08x}.", self.dice.u32(..)));
        let (choice, failure) = (self.dice.u8(..17), self.dice.choice(FAILURES).unwrap());
        let person = |machine, arguments: &[&str]| fleet.start_script(machine, "actor.sh", arguments);
        match choice {
            _ if machine.load() >= OVERLAP => {}
            0 => person(machine, &["create", board, &format!("plain-{text}")]),
            1 => person(machine, &["create", board, &format!("hasty-{text}")]),
            // On both machines at once, so that their pushes race.
            2 | 3 => fleet.machines.iter().for_each(|machine| {
                person(machine, &["remark", board, &format!("{}-{text}", machine.name)]);
            }),
            4 => person(machine, &["report", "ticket", failure]),
            5 => fleet.answer_questions(machine),
            6 => owner::push_own_work(fleet, &text),
            7..=9 => fleet.start_chain(machine),
            _ => fleet.start_tick(machine),
        }
    }

    /// Waits until the shop has taken a few steps, or has none to take. Its owner may cut in.
    fn follow_the_shop(&mut self) {
        let (fleet, began) = (self.fleet, Instant::now());
        let goal = shop::steps(&fleet.world).len() + self.dice.usize(..4);
        let is_idle = |machine: &&Machine| machine.load() == 0;
        fleet.machines.iter().filter(is_idle).for_each(|machine| fleet.start_tick(machine));
        while shop::steps(&fleet.world).len() < goal && began.elapsed() < Duration::from_secs(3) {
            if fleet.machines.iter().filter(is_idle).count() == fleet.machines.len() {
                // All that is left may be waiting for a person.
                return owner::settle(fleet, |machine, act| fleet.start_script(machine, "owner.sh", act));
            }
            sleep(Duration::from_millis(50));
            self.repair(Instant::now());
        }
        if self.dice.u8(..3) == 0 {
            owner::have_a_whim(fleet, self.any_machine(), &mut self.dice);
        }
    }

    /// What it struck, if there was anything to strike.
    fn strike(&mut self, fault: Fault, machine: &'a Machine) -> Option<String> {
        match fault {
            Fault::Kill(victim) => self.signal_one(machine, &[victim], SIGKILL),
            Fault::Terminate => self.signal_one(machine, &[Victim::Tick, Victim::Chain], SIGTERM),
            Fault::Crash => {
                let kill_all = || {
                    let processes = self.fleet.processes(machine);
                    processes.iter().for_each(|(pid, _)| signal(*pid, SIGKILL));
                    Some(processes.len()).filter(|killed| *killed > 0)
                };
                std::iter::from_fn(kill_all).max().map(|killed| format!("{killed} processes"))
            }
            Fault::FullDisk => {
                machine.disk.fill(self.dice.u64(..12).saturating_sub(4));
                Some(self.schedule_repair(fault, machine))
            }
            Fault::DroppedRemote => {
                machine.network.set_down(true);
                Some(self.schedule_repair(fault, machine))
            }
            Fault::ClockJump if !self.has_clock_jumps => None,
            Fault::ClockJump => {
                let seconds = self.dice.choice(JUMPS)?;
                machine.clock.set_off_by(seconds);
                Some(format!("by {seconds} s {}", self.schedule_repair(fault, machine)))
            }
            Fault::TornFile => {
                let path = self.dice.choice(state_files(&machine.dir))?;
                let file = File::options().write(true).open(&path).ok()?;
                file.set_len(self.dice.u64(..file.metadata().ok()?.len().max(1))).ok()?;
                Some(path.display().to_string())
            }
        }
    }

    /// Waits a moment for a victim, as many live for milliseconds only.
    fn signal_one(&mut self, machine: &Machine, wanted: &[Victim], how: Signal) -> Option<String> {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(400) {
            let mut victims = self.fleet.processes(machine);
            victims.retain(|(_, arguments)| Victim::of(arguments).is_some_and(|kind| wanted.contains(&kind)));
            if let Some((pid, arguments)) = self.dice.choice(victims) {
                signal(pid, how);
                return Some(format!("{pid} {}", arguments.join(" ")));
            }
            sleep(Duration::from_millis(10));
        }
        None
    }

    fn schedule_repair(&mut self, fault: Fault, machine: &'a Machine) -> String {
        let duration = Duration::from_millis(self.dice.u64(100..3000));
        self.repairs.push((Instant::now() + duration, fault, machine));
        format!("for {duration:?}")
    }

    fn repair(&mut self, now: Instant) {
        for (_, fault, machine) in self.repairs.extract_if(.., |(due, ..)| *due <= now) {
            match fault {
                Fault::FullDisk => machine.disk.free(),
                Fault::ClockJump => machine.clock.set_off_by(0),
                _ => machine.network.set_down(false),
            }
            self.fleet.note(&format!("repaired {fault:?} {}", machine.name));
        }
    }
}

/// The plain files in which the program remembers things. Git's and SQLite's own files are theirs to keep whole,
/// and no crash tears a run's notes or a delivery, which are flushed before anything depends on them.
fn state_files(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path.file_name().unwrap().to_string_lossy();
        let is_flushed = name.ends_with(".json");
        let is_ours = name.starts_with(".karr.")
            || name.ends_with(".state")
            || dir.to_string_lossy().contains("/.git/karr-foundation");
        if path.is_dir() && !["objects", "refs", "worktrees"].contains(&&*name) {
            files.extend(state_files(&path));
        } else if is_ours && !is_flushed && path.metadata().is_ok_and(|file| file.len() > 0) {
            files.push(path);
        }
    }
    files.sort();
    files
}
