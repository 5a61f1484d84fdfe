//! Whether a timer's tick would find the program that a command starts with, and could run it.

use std::path::Path;
use std::process::{Command, Stdio};

use super::notes::{Level, Notes};
use crate::agent::{Agent, Walls};
use crate::config::Config;
use crate::operate::timer::{self, Installed};
use crate::operate::wording::own_command;
use crate::process::first_program;

/// The remedy for a variable that the timer lacks.
pub const GIVE_TO_TIMER: &str =
    "set it at the top of your crontab, or for systemd in ~/.config/environment.d";

pub struct Programs<'a> {
    config: &'a Config,
    timer: Option<&'a Installed>,
    /// The timer's; without one, what a timer installed now would get.
    path: String,
}

impl<'a> Programs<'a> {
    pub fn of(config: &'a Config, timer: Option<&'a Installed>) -> Programs<'a> {
        let path = timer.map_or_else(|| timer::search_path(config).join(":"), |timer| timer.path.clone());
        Programs { config, timer, path }
    }

    /// Checks the first program of the shell text `command`, which would run in `dir` as `what`.
    pub fn check(&self, notes: &mut Notes, level: Level, what: &str, command: &str, dir: &Path) {
        let Some(program) = first_program(command) else { return };
        let file = program
            .strip_prefix("~/")
            .map_or(program.clone().into(), |rest| self.config.surroundings.home.join(rest));
        let finds = |path: &str| which::which_in(&file, Some(path), dir).is_ok();
        if ["karr", "karr-foundation"].contains(&program.as_str())
            || finds(&self.path)
            || is_builtin(&program)
        {
            return;
        }
        let here = (self.config.surroundings.variable)("PATH").unwrap_or_default();
        let (problem, remedy) = match self.timer {
            _ if program.contains('/') => {
                ("is no executable file", "correct the path, or `chmod +x` it".to_owned())
            }
            Some(timer) if finds(&here) => {
                let install = own_command(self.config, &format!("timer {} --install", timer.scheduler));
                ("is on your PATH, but not on the timer's", format!("`{install}` gives it your PATH"))
            }
            _ => ("is not on the PATH", "install it, or give its full path".to_owned()),
        };
        notes.add(level, format!("{what} starts `{program}`, which {problem}"), remedy);
    }

    pub fn check_agent(&self, notes: &mut Notes, agent: &Agent, dir: &Path) {
        let what = agent.name.as_ref().map_or("its agent".to_owned(), |name| format!("agent '{name}'"));
        let command = agent.command_line(Walls::Ours, None);
        self.check(notes, Level::Fault, &what, &command, dir);
        if nix::unistd::geteuid().is_root() && is_refused_to_root(&command) {
            let remedy = "run as another user, or define the agent with `kind: claude-code` and \
                          `allowed_tools: [Bash, Read, Edit, Write]`";
            notes.add(
                Level::Fault,
                format!("{what} bypasses permissions, which Claude Code refuses to root"),
                remedy,
            );
        }
    }

    /// Whether the user's shell has a variable that the timer's ticks will lack.
    pub fn timer_lacks(&self, name: &str) -> bool {
        let is_set = (self.config.surroundings.variable)(name).is_some_and(|value| !value.is_empty());
        is_set && !self.timer.is_some_and(|timer| timer.variables.iter().any(|known| known == name))
    }
}

fn is_refused_to_root(command: &str) -> bool {
    let bypasses =
        ["bypassPermissions", "--dangerously-skip-permissions"].iter().any(|flag| command.contains(flag));
    bypasses && !command.contains("IS_SANDBOX=1")
}

/// Asks the shell, which looks the word up and does not run it.
fn is_builtin(word: &str) -> bool {
    let mut ask = Command::new("/bin/sh");
    ask.args(["-c", r#"command -v "$0""#, word]).env("PATH", "/nonexistent").stdout(Stdio::null());
    !word.contains('/') && ask.status().is_ok_and(|status| status.success())
}
