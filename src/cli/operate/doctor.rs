//! `doctor`: what would break a run that nobody watches.

use std::process::ExitCode;

use console::Style;
use serde_json::json;

use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::operate::doctor::{Level, examine};

/// Check what breaks unattended runs, and say how to mend it
///
/// It checks the config, the timer, the agents' programs on the timer's PATH, git's identity, trust, and that
/// each remote takes a push without a prompt. It starts no agent. The exit code is 1 if there is a fault.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation doctor")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> ExitCode {
    let findings = examine(invocation.load_config(), invocation.command.clone());
    let is_sound = findings.iter().all(|finding| finding.level != Level::Fault);
    if args.json {
        outln!("{}", json!({"ok": is_sound, "findings": findings}));
    } else {
        for finding in &findings {
            let style = match finding.level {
                Level::Ok => Style::new().green(),
                Level::Warning => Style::new().yellow(),
                Level::Fault => Style::new().red().bold(),
            };
            let (level, text) = finding.columns();
            outln!("{:9}{text}", style.apply_to(level));
        }
    }
    if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
