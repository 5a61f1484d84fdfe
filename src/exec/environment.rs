//! The process that a command becomes: its shell, its directory, its variables and its home.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Command, Program};
use crate::base::{files, text};
use crate::config::Config;
use crate::process;

/// Marks the processes of a pass.
pub const RUN_VARIABLE: &str = "KARR_RUN";

/// The directory through which a command reaches its supervisor.
pub const SUPERVISOR_VARIABLE: &str = "KARR_SUPERVISOR";

/// Linux refuses an environment variable of 128 KiB.
const LONGEST_VALUE: usize = 120_000;

/// This program may itself have been started by a pass or a git hook, whose values must not reach our commands.
const INHERITED: [&str; 9] = [
    SUPERVISOR_VARIABLE,
    "KARR_BRANCH",
    "KARR_COMMIT",
    "KARR_BASE",
    "KARR_ANSWER",
    "KARR_FINGERPRINT",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
];

/// Version managers keep their compilers in the owner's home, and find them by these variables in another.
const TOOLCHAINS: [(&str, &str); 8] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("SDKMAN_DIR", ".sdkman"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];

pub enum Home {
    Owners,
    /// A directory that keeps its caches, and has nothing that an agent left in the owner's home.
    Private(PathBuf),
}

pub(super) fn prepare(command: &Command, text: &str, config: &Config) -> Result<std::process::Command> {
    let mut shell = process::shell(text, &command.place.dir);
    process::equip(&mut shell, config)?;
    for name in INHERITED {
        shell.env_remove(name);
    }
    shell.env("KARR_REPO", &command.place.dir).env("KARR_ROLE", command.role.name()).env("PROMPT", "");
    for (name, value) in &command.place.variables {
        shell.env(name, text::head(value, LONGEST_VALUE).replace('\0', ""));
    }
    if let Some((_, dir)) = command.place.variables.iter().find(|(name, _)| name == SUPERVISOR_VARIABLE) {
        add_to_path(&mut shell, dir);
    }
    if let Home::Private(home) = &command.home {
        move_home(&mut shell, home, config)?;
    }
    if let Program::Agent { agent, prompt, .. } = &command.program {
        ensure!(
            prompt.len() <= LONGEST_VALUE,
            "the prompt has over {LONGEST_VALUE} bytes, more than a command can be given; shorten `prompt`"
        );
        shell.env("PROMPT", agent.prompt(prompt.replace('\0', "")));
        for (name, value) in agent.environment() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
    }
    Ok(shell)
}

/// Some tools pass on `PATH` and drop the variables that they do not know. Their `karr` must not pass for a person's.
fn add_to_path(shell: &mut std::process::Command, channel: &str) {
    let path = shell.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let mut path = path.unwrap_or_default().to_owned();
    path.push(format!(":{channel}"));
    shell.env("PATH", path);
}

fn move_home(shell: &mut std::process::Command, home: &Path, config: &Config) -> Result<()> {
    files::make_dir(home)?;
    shell.env("HOME", home);
    for name in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
        shell.env_remove(name);
    }
    for (name, dir) in TOOLCHAINS {
        let dir = config.surroundings.home.join(dir);
        if (config.surroundings.variable)(name).is_none() && dir.is_dir() {
            shell.env(name, dir);
        }
    }
    Ok(())
}
