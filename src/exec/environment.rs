//! The process that a command becomes: its directory, its variables, its home and its sandbox.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::scratch::Scratch;
use super::{Place, Role, confined};
use crate::agent::Agent;
use crate::base::text;
use crate::config::{Access, Config};
use crate::process;
use crate::sandbox::{Home, Sandbox};

/// Marks the processes of a pass.
pub const RUN_VARIABLE: &str = "KARR_RUN";

/// The directory through which a command reaches its supervisor.
pub const SUPERVISOR_VARIABLE: &str = "KARR_SUPERVISOR";

/// Linux refuses an environment variable of 128 KiB.
pub(super) const LONGEST_VALUE: usize = 120_000;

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

/// What a command can reach.
pub enum Rights {
    /// All that cron would give it.
    Owners,
    /// The same, but with a home that has nothing which an agent left in the owner's. The variables lead to the
    /// owner's toolchains.
    OwnHome(Home, Vec<(&'static str, PathBuf)>),
    Confined(Box<Sandbox>),
}

/// A command that is about to be started.
pub struct Start<'a> {
    pub role: Role,
    pub place: &'a Place,
    pub rights: Rights,
    /// The agent whose provider's variables and login it gets.
    pub agent: Option<&'a Agent>,
    /// Its shell text. The files that this starts are opened to it if it is confined.
    pub text: &'a str,
    /// The value of [`RUN_VARIABLE`].
    pub run: &'a str,
}

pub struct Prepared {
    pub process: std::process::Command,
    /// Both are there if it is confined.
    pub sandbox: Option<Box<Sandbox>>,
    pub scratch: Option<Scratch>,
}

impl Rights {
    pub fn sandbox(&self) -> Option<&Sandbox> {
        if let Rights::Confined(sandbox) = self { Some(sandbox) } else { None }
    }
}

impl Start<'_> {
    /// The process that runs `executable`. Its arguments and its streams are for the caller to add.
    pub fn prepare(self, executable: &std::ffi::OsStr, config: &Config) -> Result<Prepared> {
        let Start { role, place, rights, agent, text, run } = self;
        let channel = place.variable(SUPERVISOR_VARIABLE).map(PathBuf::from);
        let (mut process, mut sandbox, mut scratch) = (std::process::Command::new(executable), None, None);
        match rights {
            Rights::Owners => {}
            Rights::OwnHome(home, toolchains) => {
                process.env("HOME", home.dir()).envs(toolchains);
                for name in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"] {
                    process.env_remove(name);
                }
            }
            Rights::Confined(mut inside) => {
                inside.use_scratch(scratch.insert(Scratch::make(run)?).dir());
                inside.allow(Access::Read, &process::links(&config.state_dir)?);
                channel.iter().for_each(|dir| inside.allow(Access::Write, dir));
                agent
                    .map(|agent| confined::admit_agent(&mut inside, agent, &place.dir, config))
                    .transpose()?;
                inside.allow_started_by(text, &place.dir)?;
                process = inside.command(executable)?;
                sandbox = Some(inside);
            }
        }
        process::equip(process.current_dir(&place.dir), config)?;
        for name in INHERITED {
            process.env_remove(name);
        }
        process.env("KARR_REPO", &place.dir).env("KARR_ROLE", role.name()).env("PROMPT", "");
        for (name, value) in &place.variables {
            process.env(name, text::head(value, LONGEST_VALUE).replace('\0', ""));
        }
        for name in agent.iter().flat_map(|agent| agent.kind.removed_variables()) {
            process.env_remove(name);
        }
        // Some tools pass on `PATH` and drop the variables that they do not know. Their `karr` must not pass for a
        // person's, so the way to the supervisor is there too.
        let own_programs = sandbox.iter().flat_map(|sandbox| sandbox.own_programs());
        add_to_path(&mut process, own_programs.chain(channel));
        Ok(Prepared { process, sandbox, scratch })
    }
}

fn add_to_path(process: &mut std::process::Command, dirs: impl Iterator<Item = PathBuf>) {
    let path = process.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let mut path: OsString = path.unwrap_or_default().to_owned();
    for dir in dirs {
        path.push(":");
        path.push(dir);
    }
    process.env("PATH", path);
}
