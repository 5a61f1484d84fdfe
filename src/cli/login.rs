//! `login`: sign a CLI in for its confined runs.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::Invocation;
use super::console::outln;
use crate::base::text::one_line;
use crate::operate::login;
use crate::run::Machine;

/// Log an agent's CLI in for its confined runs
///
/// A confined agent cannot use your own login, so this runs the CLI's login once more and keeps the result in the
/// state directory. It serves every agent of that kind that has no login of its own. An API key in the environment
/// needs none of this.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  karr-foundation login claude-code\n  karr-foundation login codex -- --device-auth"
)]
pub struct Args {
    /// An agent of the config, or a kind: claude-code, codex or gemini
    agent: String,
    /// Further arguments for the CLI's login
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<ExitCode> {
    let machine = Machine::new(invocation.load_config()?);
    let agent = login::agent_named(&machine, &args.agent)?;
    let account = agent.account().with_context(|| {
        format!(
            "agent '{}' is a plain command, which has no login that we know; give it its key with `sandbox: {{env: \
             [NAME]}}`",
            one_line(&args.agent)
        )
    })?;
    let name = one_line(account.name);
    if invocation.dry_run {
        outln!("Would log '{name}' in. Nothing changed (--dry-run).");
        return Ok(ExitCode::SUCCESS);
    }
    login::log_in(&machine.config, &agent, account, &args.arguments, |line| outln!("{}", one_line(line)))?;
    login::wake(&machine, account.kind)?;
    outln!("'{name}' is logged in for confined runs.");
    for other in login::others(&machine, account) {
        outln!("'{}' keeps the login that it has of its own.", one_line(other));
    }
    Ok(ExitCode::SUCCESS)
}
