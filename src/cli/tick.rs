//! The program without a command: one tick, or one of the flags that stand in for a command.

use std::process::ExitCode;

use anyhow::Result;

use super::asking::Needs;
use super::console::outln;
use super::{Invocation, operate};
use crate::run::Machine;
use crate::tick::Tick;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Options of a tick")]
pub struct Args {
    /// Run also on a board that has no workable card or is resting. Cooldowns, budgets and pauses still hold
    #[arg(long)]
    force: bool,
    /// Print the overview instead (the `status` command)
    #[arg(long)]
    status: bool,
    /// With --status: print JSON
    #[arg(long, requires = "status")]
    json: bool,
    #[arg(long, alias = "man", hide = true)]
    pub usage: bool,
    // Perl has one set of flags for all its commands, and its tick ignores these.
    #[arg(long, hide = true)]
    context: Option<String>,
    #[arg(long, hide = true)]
    options: Option<String>,
    #[arg(long, hide = true)]
    default: Option<String>,
    #[arg(long, hide = true)]
    policy: Option<String>,
    #[arg(long, hide = true, value_parser = crate::base::clock::parse_seconds)]
    wait: Option<std::time::Duration>,
    #[arg(long, hide = true)]
    step: Option<String>,
    #[arg(long, hide = true)]
    note: Option<String>,
    #[arg(long, hide = true)]
    input: Option<String>,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.status || self.usage { Needs::ToRead } else { Needs::Owner }
    }
}

pub fn run(invocation: &Invocation, args: Args) -> Result<ExitCode> {
    let machine = invocation.machine()?;
    if args.status {
        return operate::print_status(&machine, args.json, invocation.verbose).map(|()| ExitCode::SUCCESS);
    }
    let tick = Tick::begin(&machine, args.force)?;
    if !tick.has_agent() {
        outln!(
            "No agent will run on any board. Showing overview. To enable one, put `claude: true`, `agent: NAME` or \
             `command: ...` into a board's .karr, or `default_agent: NAME` into {}.\n",
            machine.config.path.display()
        );
        operate::print_status(&machine, false, invocation.verbose)?;
    }
    tick.run();
    Ok(exit_code(&machine))
}

/// Success, unless a signal stopped the work.
pub fn exit_code(machine: &Machine) -> ExitCode {
    machine.stop.signal().map_or(ExitCode::SUCCESS, |signal| ExitCode::from(128 + signal as u8))
}
