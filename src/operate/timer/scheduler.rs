//! What cron and systemd have in common: how their programs are run, and what is found out about a timer.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow};

use crate::base::text;

/// A timer that is in place.
pub struct Installed {
    pub scheduler: &'static str,
    pub binary: PathBuf,
    pub path: String,
    /// The other variables that the scheduler sets, by name.
    pub variables: Vec<String>,
    /// What keeps it from ticking, and the remedy.
    pub obstacle: Option<(String, String)>,
}

/// Runs one of the scheduler's own programs.
pub fn run(program: &str, arguments: &[&str], input: &[u8]) -> Result<Output> {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env("LC_ALL", "C")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().with_context(|| format!("cannot start {program}"))?;
    // A program that does not take its input says why by itself.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    Ok(child.wait_with_output()?)
}

pub fn complaint(program: &str, output: &Output) -> anyhow::Error {
    anyhow!(
        "{program} failed ({}): {}",
        output.status,
        text::one_line(&String::from_utf8_lossy(&output.stderr))
    )
}
