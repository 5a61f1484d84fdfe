//! `karr skill`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::flags::Flags;
use super::render::align;
use crate::base::files::{self, MEGABYTE};
use crate::cli::console::outln;
use crate::cli::environment::find_repository;
use crate::cli::user_files::save;

const SKILLS: [(&str, &str); 3] = [
    ("kanban-issues-karr-coordination", include_str!("skills/coordination.md")),
    ("kanban-issues-karr-ticket", include_str!("skills/ticket.md")),
    ("karr-foundation", include_str!("skills/foundation.md")),
];

/// Install the skills that teach coding agents to use karr and karr-foundation
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr skill install --agent claude-code\n  karr skill check")]
pub struct Args {
    /// What to do
    #[arg(default_value = "install")]
    action: Action,
    /// For these agents [default: those whose directory exists, or else all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    agent: Vec<Agent>,
    /// In the home directory instead of this project
    #[arg(long)]
    global: bool,
    /// Let install replace skills that are already there
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Write the skills that are missing
    Install,
    /// Exit 1 if an installed skill differs from this release's
    Check,
    /// Replace the installed skills that differ
    Update,
    /// Print the skills
    Show,
}

#[derive(Clone, Copy, ValueEnum)]
enum Agent {
    ClaudeCode,
    Codex,
    Cursor,
}

impl Agent {
    /// Its name, and its directory in a project or in the home directory.
    fn place(self, global: bool) -> (&'static str, &'static str) {
        match self {
            Agent::ClaudeCode => ("claude-code", ".claude"),
            Agent::Codex => ("codex", if global { ".codex" } else { ".agents" }),
            Agent::Cursor => ("cursor", ".cursor"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Installation {
    Missing,
    Current,
    Outdated,
    Installed,
    Updated,
}

impl Installation {
    fn name(self) -> &'static str {
        match self {
            Installation::Missing => "not installed",
            Installation::Current => "current",
            Installation::Outdated => "outdated",
            Installation::Installed => "installed",
            Installation::Updated => "updated",
        }
    }
}

/// Returns the directory that holds them.
pub fn install_for_claude(root: &Path) -> Result<PathBuf> {
    let home = root.join(Agent::ClaudeCode.place(false).1);
    SKILLS.iter().try_for_each(|(name, text)| {
        tend(&skill_file(&home, name), text, Action::Install, false).map(drop)
    })?;
    Ok(home.join("skills"))
}

pub fn run(args: &Args, flags: Flags) -> Result<()> {
    match args.action {
        Action::Show if flags.json => outln!(
            "{}",
            SKILLS.iter().map(|(name, text)| json!({"name": name, "content": text})).collect::<Value>()
        ),
        Action::Show => outln!("{}", SKILLS.map(|(_, text)| text.trim_end()).join("\n\n")),
        _ => return tend_all(args, flags),
    }
    Ok(())
}

fn tend_all(args: &Args, flags: Flags) -> Result<()> {
    let root = if args.global {
        std::env::home_dir().context("there is no home directory; set HOME")?
    } else {
        find_repository(None)?.map_or(std::env::current_dir()?, |repo| repo.root().to_owned())
    };
    let all = Agent::value_variants();
    let present: Vec<Agent> =
        all.iter().copied().filter(|agent| root.join(agent.place(args.global).1).is_dir()).collect();
    let agents =
        [&args.agent, &present].into_iter().find(|agents| !agents.is_empty()).map_or(all, Vec::as_slice);
    let (mut objects, mut rows, mut outdated) = (Vec::new(), Vec::new(), 0);
    for (agent, directory) in agents.iter().map(|agent| agent.place(args.global)) {
        for (skill, text) in SKILLS {
            let path = skill_file(&root.join(directory), skill);
            let state = tend(&path, text, args.action, args.force)?;
            outdated += usize::from(state == Installation::Outdated);
            objects.push(json!({"agent": agent, "skill": skill, "path": path.to_string_lossy(), "status": state.name()}));
            rows.push(vec![agent.to_owned(), state.name().to_owned(), path.display().to_string()]);
        }
    }
    if flags.json {
        outln!("{}", json!(objects))
    } else {
        outln!("{}", align(&rows, "  ").join("\n"))
    }
    let remedy = format!(
        "{outdated} skill(s) differ from this release's. To replace them, run:\nkarr skill update{}",
        if args.global { " --global" } else { "" }
    );
    match outdated {
        0 => {}
        _ if args.action == Action::Check => bail!(remedy),
        _ => tracing::warn!("{remedy}"),
    }
    Ok(())
}

fn skill_file(agent_directory: &Path, skill: &str) -> PathBuf {
    agent_directory.join("skills").join(skill).join("SKILL.md")
}

/// Does to one skill's file what the action asks, and returns the state that it is in afterwards.
fn tend(path: &Path, text: &str, action: Action, force: bool) -> Result<Installation> {
    let state = match files::read(path, MEGABYTE)? {
        None => Installation::Missing,
        Some(installed) if installed.lines().eq(text.lines()) => Installation::Current,
        Some(_) => Installation::Outdated,
    };
    let after = match (action, state) {
        (Action::Install, Installation::Missing) => Installation::Installed,
        (Action::Install, Installation::Outdated) if force => Installation::Updated,
        (Action::Update, Installation::Outdated) => Installation::Updated,
        _ => return Ok(state),
    };
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    }
    save(path, text).map(|()| after)
}
