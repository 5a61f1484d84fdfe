//! Timing a command, and holding a figure to its target.

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use nix::libc;

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    /// The peak of the largest single process among the command and those that it waited for.
    pub megabytes: f64,
}

/// Runs a command that must succeed.
pub fn cost(command: &mut Command) -> Cost {
    let (cost, code) = cost_and_code(command);
    assert_eq!(code, Some(0), "{command:?}");
    cost
}

/// The code is `None` after a signal.
#[expect(
    clippy::zombie_processes,
    reason = "wait4 collects it, and unlike Child::wait also gives its memory"
)]
pub fn cost_and_code(command: &mut Command) -> (Cost, Option<i32>) {
    let began = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let mut status = 0;
    // SAFETY: all zeroes is a valid rusage, and wait4 only writes through the two pointers while it runs.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        usage
    };
    let cost = Cost { time: began.elapsed(), megabytes: usage.ru_maxrss as f64 / 1000.0 };
    (cost, libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)))
}

/// Runs the commands in turns, so that all meet the same noise. Gives each one's best time and worst memory.
pub fn best_of_each<const N: usize>(rounds: usize, mut commands: [Command; N]) -> [Cost; N] {
    let mut best = [Cost { time: Duration::MAX, megabytes: 0.0 }; N];
    for _ in 0..rounds {
        for (command, best) in commands.iter_mut().zip(&mut best) {
            let cost = cost(command);
            *best = Cost { time: best.time.min(cost.time), megabytes: best.megabytes.max(cost.megabytes) };
        }
    }
    best
}

#[derive(Default)]
pub struct Report {
    missed: usize,
}

impl Report {
    pub fn note(&self, what: &str, cost: Cost) {
        println!("       {what}: {:.0?}, {:.0} MB", cost.time, cost.megabytes);
    }

    pub fn ratio(&mut self, what: &str, ours: Cost, baseline: Cost, target: f64) {
        let what = format!("{what}: {:.1?} / {:.1?}", ours.time, baseline.time);
        self.at_most(&what, ours.time.div_duration_f64(baseline.time), "", target);
    }

    pub fn seconds(&mut self, what: &str, time: Duration, target: f64) {
        self.at_most(what, time.as_secs_f64(), " s", target);
    }

    pub fn megabytes(&mut self, what: &str, cost: Cost, target: f64) {
        self.at_most(what, cost.megabytes, " MB", target);
    }

    pub fn at_most(&mut self, what: &str, figure: f64, unit: &str, target: f64) {
        self.missed += usize::from(figure > target);
        println!(
            "{} {what} = {figure:.3}{unit} (at most {target})",
            if figure > target { "MISSED" } else { "ok    " }
        );
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
