//! `karr agent-name`

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::flags::Flags;
use crate::board::agent_name;
use crate::cli::console::outln;
use crate::cli::environment::find_repository;

/// Print a claim name made from the directory's name
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr agent-name --unique")]
pub struct Args {
    /// Add three random characters, for several agents in one directory
    #[arg(long)]
    unique: bool,
}

pub fn run(args: &Args, dir: Option<&Path>, flags: Flags) -> Result<()> {
    let mut name = match find_repository(dir)? {
        Some(repo) => agent_name(repo.root()),
        None => agent_name(&dir.unwrap_or(Path::new(".")).canonicalize()?),
    };
    if args.unique {
        name.push('-');
        name.extend((0..3).map(|_| fastrand::digit(36)));
    }
    if flags.json {
        outln!("{}", json!({"name": name}))
    } else {
        outln!("{name}")
    }
    Ok(())
}
