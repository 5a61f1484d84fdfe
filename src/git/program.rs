//! Runs the `git` program: in a prepared environment, within a time limit, and so that nothing it
//! started outlives the call, even if this process is killed meanwhile.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use regex::Regex;

use crate::process::{Captured, Ending, Group, capture};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Checking out a large tree takes minutes. This limit is only for a hook or a filter that hangs.
const LOCAL_TIMEOUT: Duration = Duration::from_secs(3600);

/// A setting for `-c`, under which git finds none of the clone's hooks.
pub const NO_HOOKS: &str = "core.hooksPath=/dev/null";

/// A setting for `-c`, under which git flushes the objects and refs that it writes to disk.
pub const FLUSHED: &str = "core.fsync=loose-object,reference";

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

/// What a call says that [`super::interrupt`] has ended.
pub(super) const INTERRUPTED: &str = "git was stopped, as this process is ending";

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
    /// The terminal's, if a person is there to answer ssh's questions.
    group: Group,
}

pub(super) struct Output {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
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
        match self.ending {
            Ending::Exited(code) if lines.is_empty() => format!("git ended with exit status {code}"),
            Ending::Signalled(signal) if lines.is_empty() => format!("git was killed by signal {signal}"),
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
        let is_attended = io::stdin().is_terminal() && io::stderr().is_terminal();
        let group = if is_attended { Group::Terminal } else { Group::Own };
        let advice = "a hook or a filter may be hanging";
        Call { command, input: None, timeout: Some(LOCAL_TIMEOUT), advice, group }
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
            group: Group::Own,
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
        if let Some(ssh) = ssh.filter(|ssh| self.group == Group::Own && is_openssh(ssh)) {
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
        match output.ending {
            Ending::Exited(0) => Ok(Some(output.stdout)),
            Ending::Exited(1) => Ok(None),
            _ => bail!("git failed: {}", output.complaint()),
        }
    }

    pub(super) fn output(self) -> Result<Output> {
        let Captured { ending, stdout, stderr } = capture(self.command, self.input, self.timeout, self.group)
            .context("cannot run git; is it installed and on PATH?")?;
        let stderr = match (ending, self.timeout) {
            (Ending::Interrupted(_), _) => INTERRUPTED.to_owned(),
            (Ending::TimedOut, Some(limit)) => {
                format!("timed out after {:.1} s ({})", limit.as_secs_f64(), self.advice)
            }
            _ => without_userinfo(&stderr),
        };
        Ok(Output { ending, stdout, stderr })
    }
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
