//! Runs the `git` program: in a prepared environment, within a time limit, and so that nothing it
//! started outlives the call, even if this process is killed meanwhile.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use regex::Regex;

use super::watchdog::{Watchdog, Watched};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Checking out a large tree takes minutes. This limit is only for a hook or a filter that hangs.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(3600);

/// A setting for `-c`, under which git finds none of the clone's hooks.
pub const NO_HOOKS: &str = "core.hooksPath=/dev/null";

/// A setting for `-c`, under which git flushes the objects and refs that it writes to disk.
pub const FLUSHED: &str = "core.fsync=loose-object,reference";

/// Time for git to remove its lock files between TERM and KILL.
const GRACE: Duration = Duration::from_secs(2);

/// A remote can send messages without end; only this much is kept.
const MESSAGE_LIMIT: usize = 1 << 20;

/// Set inside git hooks, where they would point git at another repository than the one meant.
const REDIRECTING_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// What a call says that [`interrupt`] has ended.
pub(super) const INTERRUPTED: &str = "git was stopped, as this process is ending";

static INTERRUPTIONS: AtomicU64 = AtomicU64::new(0);

/// Ends the git calls now in progress as if they had timed out. Later calls run as usual.
/// Safe in a signal handler.
pub fn interrupt() {
    INTERRUPTIONS.fetch_add(1, Ordering::Relaxed);
}

/// Runs git in `dir`, for work that needs no network, and returns its standard output. The error holds what
/// git said, without credentials.
pub fn run<S: AsRef<OsStr>>(dir: impl AsRef<Path>, arguments: impl IntoIterator<Item = S>) -> Result<String> {
    Call::new(dir.as_ref(), arguments).succeed()
}

/// Removes `user:password@` from every URL in `text`.
pub fn without_userinfo(text: &str) -> String {
    static USERINFO: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(://)\S*@|[^\s'"/:@]+:[^\s/]+@"#).expect("the pattern is valid"));
    USERINFO.replace_all(text, "$1").into_owned()
}

/// `KARR_TRANSPORT_TIMEOUT`; `None` is no limit.
pub(super) fn transport_timeout() -> Option<Duration> {
    static TIMEOUT: LazyLock<Duration> = LazyLock::new(|| {
        let text = std::env::var("KARR_TRANSPORT_TIMEOUT").unwrap_or_default();
        let text = text.trim();
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds.or_else(|| humantime::parse_duration(text).ok()).unwrap_or_else(|| {
            if !text.is_empty() {
                tracing::warn!("KARR_TRANSPORT_TIMEOUT={text:?} is not a number of seconds; using 120");
            }
            DEFAULT_TIMEOUT
        })
    });
    Some(*TIMEOUT).filter(|timeout| !timeout.is_zero())
}

pub struct Call {
    command: Command,
    input: Option<String>,
    timeout: Option<Duration>,
    /// What to say after a timeout.
    advice: &'static str,
    /// Whether a person is there to answer ssh's questions.
    attended: bool,
}

pub(super) struct Output {
    /// `None` if git had to be stopped.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn met_a_lock(&self) -> bool {
        // A reftable's lock is not named.
        let phrases = [": File exists", "cannot lock references", "data is locked"];
        !self.succeeded() && phrases.iter().any(|phrase| self.stderr.contains(phrase))
    }

    /// What went wrong, in one line.
    pub fn complaint(&self) -> String {
        let lines =
            self.stderr.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("hint:"));
        let lines: Vec<&str> =
            lines.take_while(|line| !line.starts_with("Please make sure")).take(6).collect();
        match self.status {
            Some(status) if lines.is_empty() => format!("git ended with {status}"),
            _ => lines.join("; ").chars().filter(|c| !c.is_control()).take(600).collect(),
        }
    }
}

impl Call {
    pub fn new<S: AsRef<OsStr>>(dir: &Path, arguments: impl IntoIterator<Item = S>) -> Call {
        Call::through(Command::new("git"), dir, arguments)
    }

    /// `command` starts git in a way of its own, as in a sandbox.
    pub fn through<S: AsRef<OsStr>>(
        mut command: Command,
        dir: &Path,
        arguments: impl IntoIterator<Item = S>,
    ) -> Call {
        // Maintenance would detach itself and run on after us.
        command.current_dir(dir).args(["-c", "maintenance.auto=false"]).args(arguments);
        // Failures are told apart by git's English messages, and cron cannot type a password.
        command.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0");
        for variable in REDIRECTING_VARIABLES {
            command.env_remove(variable);
        }
        let attended = io::stdin().is_terminal() && io::stderr().is_terminal();
        let advice = "a hook or a filter may be hanging";
        Call { command, input: None, timeout: Some(LOCAL_TIMEOUT), advice, attended }
    }

    pub fn over_the_network(self) -> Call {
        Call { timeout: transport_timeout(), advice: "KARR_TRANSPORT_TIMEOUT sets the limit", ..self }
    }

    pub fn input(self, input: String) -> Call {
        Call { input: Some(input), ..self }
    }

    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Call {
        self.command.env(name, value);
        self
    }

    /// For a question that nobody asked for: it may neither prompt nor take longer than `limit`.
    pub fn in_passing(self, limit: Duration) -> Call {
        Call {
            timeout: Some(self.timeout.map_or(limit, |timeout| timeout.min(limit))),
            attended: false,
            ..self
        }
    }

    /// Makes ssh fail instead of asking, if nobody could answer. `configured` is git's `core.sshCommand`.
    pub fn batch_ssh_if_unattended(mut self, configured: Option<String>) -> Call {
        let plain = || std::env::var_os("GIT_SSH").is_none().then(|| "ssh".to_owned());
        let ssh =
            std::env::var("GIT_SSH_COMMAND").ok().filter(|ssh| !ssh.is_empty()).or(configured).or_else(plain);
        let is_openssh =
            |ssh: &String| ssh.split(' ').next().is_some_and(|program| Path::new(program).ends_with("ssh"));
        if let Some(ssh) = ssh.filter(|ssh| !self.attended && is_openssh(ssh)) {
            self.command.env("GIT_SSH_COMMAND", ssh + " -o BatchMode=yes");
        }
        self
    }

    pub fn succeed(self) -> Result<String> {
        let output = self.output()?;
        if !output.succeeded() {
            bail!("git failed: {}", output.complaint());
        }
        Ok(output.stdout)
    }

    /// For a command that says no by exiting with 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.and_then(|status| status.code()) {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => bail!("git failed: {}", output.complaint()),
        }
    }

    pub(super) fn output(mut self) -> Result<Output> {
        // Only the terminal's own process group may prompt, and there Ctrl-C does the watchdog's job.
        let watchdog = if self.attended { None } else { Some(Watchdog::get()?) };
        if watchdog.is_some() {
            self.command.process_group(0);
        }
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        let spawned = self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.context("cannot run git; is it installed and on PATH?")?;
        let watched = watchdog.map(|watchdog| watchdog.watch(&child));
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input) {
            // If git stops reading, its exit status says why.
            std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        let mut pipes = [
            Pipe::new(child.stdout.take().map(Into::into), usize::MAX),
            Pipe::new(child.stderr.take().map(Into::into), MESSAGE_LIMIT),
        ];
        let (start, interruptions) = (Instant::now(), INTERRUPTIONS.load(Ordering::Relaxed));
        let status = loop {
            let status = child.try_wait()?;
            // A helper that git left behind can hold the pipes open, so silence after the exit is enough.
            let heard = read_some(&mut pipes, if status.is_some() { 0 } else { 20 })?;
            let overdue = self.timeout.is_some_and(|timeout| start.elapsed() >= timeout);
            if (status.is_some() && !heard)
                || overdue
                || INTERRUPTIONS.load(Ordering::Relaxed) != interruptions
            {
                break status;
            }
        };
        let waited = start.elapsed().as_secs_f64();
        if status.is_none() {
            stop(&mut child, watched.as_ref(), &mut pipes)?;
        }
        let [stdout, stderr] = pipes.map(|pipe| String::from_utf8_lossy(&pipe.bytes).into_owned());
        let stderr = match status {
            Some(_) => without_userinfo(&stderr),
            None if INTERRUPTIONS.load(Ordering::Relaxed) != interruptions => INTERRUPTED.to_owned(),
            None => format!("timed out after {waited:.1} s ({})", self.advice),
        };
        Ok(Output { status, stdout, stderr })
    }
}

fn stop(git: &mut Child, watched: Option<&Watched>, pipes: &mut [Pipe]) -> Result<()> {
    // Either fails only if everything has ended already.
    let _ = match watched {
        Some(watched) => killpg(watched.group, Signal::SIGTERM),
        None => kill(Pid::from_raw(git.id().cast_signed()), Signal::SIGTERM),
    };
    let start = Instant::now();
    while start.elapsed() < GRACE && pipes.iter().any(|pipe| pipe.source.is_some()) {
        read_some(pipes, 20)?;
    }
    git.kill()?;
    git.wait()?;
    Ok(())
}

struct Pipe {
    source: Option<File>,
    bytes: Vec<u8>,
    limit: usize,
}

impl Pipe {
    fn new(source: Option<OwnedFd>, limit: usize) -> Pipe {
        Pipe { source: source.map(File::from), bytes: Vec::new(), limit }
    }
}

/// Waits up to `wait_ms` for the open pipes, and reads once from each that is ready. False if none was.
fn read_some(pipes: &mut [Pipe], wait_ms: u8) -> Result<bool> {
    let sources = pipes.iter().filter_map(|pipe| pipe.source.as_ref());
    let mut polled: Vec<PollFd> =
        sources.map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN)).collect();
    // With both pipes closed, git is about to exit.
    let wait_ms = if polled.is_empty() { wait_ms.min(1) } else { wait_ms };
    match poll(&mut polled, wait_ms) {
        Err(nix::Error::EINTR) => return Ok(true),
        other => other?,
    };
    let ready: Vec<bool> = polled.iter().map(|source| source.any().unwrap_or(true)).collect();
    let mut buffer = [0; 16 * 1024];
    for (pipe, _) in
        pipes.iter_mut().filter(|pipe| pipe.source.is_some()).zip(&ready).filter(|(_, ready)| **ready)
    {
        match pipe.source.as_mut().map_or(Ok(0), |source| source.read(&mut buffer))? {
            0 => pipe.source = None,
            length if pipe.bytes.len() < pipe.limit => pipe.bytes.extend(&buffer[..length]),
            _ => {}
        }
    }
    Ok(ready.contains(&true))
}

#[cfg(test)]
mod tests {
    use super::without_userinfo;

    #[test]
    fn credentials_leave_every_url() {
        for (text, clean) in [
            (
                "unable to access 'https://jo:s3cret@host/x.git/': 403",
                "unable to access 'https://host/x.git/': 403",
            ),
            ("https://token@host/a and ssh://u:p@ss/w@host/b", "https://host/a and ssh://host/b"),
            ("unable to look up jo:s3cret@host (port 9418)", "unable to look up host (port 9418)"),
            ("mail jo@example.org about https://host/x", "mail jo@example.org about https://host/x"),
        ] {
            assert_eq!(without_userinfo(text), clean);
        }
    }
}
