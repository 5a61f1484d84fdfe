//! Running programs from a test, with a deadline, and looking at processes.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::NamedTempFile;

/// A finished program. `code` is 128 + N after signal N.
#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn ok(self) -> Done {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Done {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect(&self.stdout)
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        super::signal(self.pid(), signal);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    #[track_caller]
    pub fn wait(mut self) -> Done {
        let started = Instant::now();
        while !self.has_ended() {
            assert!(
                started.elapsed() < Duration::from_secs(180),
                "it hangs; stderr:\n{}",
                text(&self.stderr)
            );
            std::thread::sleep(
                (started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
        }
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap());
        Done { code, stdout: self.stdout(), stderr: text(&self.stderr) }
    }
}

pub trait Run {
    /// Starts the program in the background with this on its stdin.
    fn start_with(&mut self, input: impl AsRef<[u8]>) -> Running;

    fn start(&mut self) -> Running {
        self.start_with("")
    }

    #[track_caller]
    fn run_with(&mut self, input: impl AsRef<[u8]>) -> Done {
        self.start_with(input).wait()
    }

    #[track_caller]
    fn run(&mut self) -> Done {
        self.start().wait()
    }
}

impl Run for Command {
    // Files instead of pipes, so that neither a full pipe nor a surviving grandchild can hang a test.
    fn start_with(&mut self, input: impl AsRef<[u8]>) -> Running {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        stdin.rewind().unwrap();
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let appender = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = self.stdin(stdin).stdout(appender(&stdout)).stderr(appender(&stderr)).spawn().unwrap();
        Running { child, stdout, stderr }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// Whether the process exists and is no zombie.
pub fn alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The processes with this `NAME=value` in their environment.
pub(super) fn carrying(variable: &str) -> Vec<u32> {
    let pids =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let carries = |environ: Vec<u8>| environ.split(|&b| b == 0).any(|pair| pair == variable.as_bytes());
    pids.filter(|pid: &u32| fs::read(format!("/proc/{pid}/environ")).is_ok_and(carries)).collect()
}
