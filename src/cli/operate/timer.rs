//! `timer`: print, install or remove what calls the tick.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::base::clock::{self, SECOND};
use crate::cli::Invocation;
use crate::cli::console::{Usage, outln};
use crate::config::Config;
use crate::operate::own_command;
use crate::operate::timer::{Call, cron, systemd};

/// Print, install or remove a systemd user timer or a crontab line that runs the tick
///
/// It names this binary, this config and your present PATH, so install it again after changing one of them.
/// Ticks overlap: a long run on one board never holds up the others.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  karr-foundation timer systemd --install
  karr-foundation timer cron --every 1m")]
pub struct Args {
    /// What calls the tick
    scheduler: Scheduler,
    /// The time between ticks
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = clock::parse_seconds)]
    every: Duration,
    /// Install and start it, in place of an earlier one
    #[arg(long)]
    install: bool,
    /// Remove it. Runs in progress finish
    #[arg(long, conflicts_with = "install")]
    remove: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Scheduler {
    Systemd,
    Cron,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let dry_run = invocation.dry_run;
    if args.remove {
        // The timer of a config that is broken or gone must still be removable.
        let (path, surroundings) = invocation.config_place()?;
        return remove(&Config::parse(&path, None, surroundings)?, args.scheduler, dry_run);
    }
    if invocation.command.is_some() {
        bail!(Usage("a timer takes no --command; put it into the config as `default_command`".to_owned()));
    }
    let config = invocation.load_config()?;
    let (call, every) = (Call::new(&config)?, clock::span(args.every));
    let is_new = match args.scheduler {
        Scheduler::Cron => {
            let Some(schedule) = cron::schedule(args.every) else {
                bail!(Usage(format!(
                    "cron cannot repeat every {every}; choose minutes that divide an hour \
                     or hours that divide a day, such as 5m or 2h"
                )));
            };
            let line = cron::line(&call, &schedule)?;
            if !args.install {
                outln!("{line}");
                return Ok(());
            }
            cron::set(&config, Some(&line), dry_run)?
        }
        Scheduler::Systemd if args.every < 10 * SECOND => {
            bail!(Usage(format!("a tick every {every} is too often; choose 10s or more, such as 5m")))
        }
        Scheduler::Systemd => {
            let units = systemd::units(&config, &call, args.every)?;
            if !args.install {
                units.iter().for_each(|unit| outln!("# {}\n{}", unit.path.display(), unit.text));
                return Ok(());
            }
            systemd::install(&config, &units, dry_run)?
        }
    };
    let did = if !is_new {
        "Already installed"
    } else if dry_run {
        "Would install"
    } else {
        "Installed"
    };
    outln!("{did}: a tick every {every}. `{}` checks the rest.", own_command(&config, "doctor"));
    if args.scheduler == Scheduler::Systemd
        && let Some(command) = systemd::linger_command()
    {
        outln!("To keep it ticking after you log out: {command}");
    }
    Ok(())
}

fn remove(config: &Config, scheduler: Scheduler, dry_run: bool) -> Result<()> {
    let was_there = match scheduler {
        Scheduler::Cron => cron::set(config, None, dry_run)?,
        Scheduler::Systemd => systemd::remove(config, dry_run)?,
    };
    match (was_there, dry_run) {
        (false, _) => outln!("No such timer is installed for {}.", config.path.display()),
        (true, true) => outln!("Would remove the timer."),
        (true, false) => outln!("Removed the timer. Runs in progress finish."),
    }
    Ok(())
}
