//! The switches that a person throws by hand: `trust`, `pause`, `resume` and `wake`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Invocation;
use super::asking::Needs;
use super::console::outln;
use crate::agent::health::HealthFile;
use crate::base::{clock, text};
use crate::config::KarrFile;
use crate::run::pause::{EVERYTHING, Switch};
use crate::run::trust::Trust;
use crate::run::{self, Machine, MachineFacts};
use crate::tick::{each_board, find_board};
use crate::triage;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Allow a board that is not trusted to run, with its .karr as it is now
    #[command(after_help = "Example:\n  less ~/src/shop/.karr && karr-foundation trust ~/src/shop")]
    Trust {
        /// The board's directory or name
        dir: String,
    },
    /// Start no new agent run or chain step on this machine until `resume`
    #[command(after_help = "Example:\n  karr-foundation pause --reason 'release day'")]
    Pause {
        /// Shown wherever something is skipped for it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
        /// Pause only triage. Reports are still recorded
        #[arg(long)]
        triage: bool,
    },
    /// End a pause
    #[command(after_help = "Example:\n  karr-foundation resume")]
    Resume {
        /// End only the pause of triage
        #[arg(long)]
        triage: bool,
    },
    /// End the wait of a board (cooldown, rest, a failing base or setup) or of an agent; without either, of all
    #[command(after_help = "Examples:\n  karr-foundation wake shop\n  karr-foundation wake --agent claude")]
    Wake {
        /// A board's name or path
        board: Option<String>,
        /// A named agent
        #[arg(long, value_name = "NAME", conflicts_with = "board")]
        agent: Option<String>,
    },
}

impl Command {
    pub fn needs(&self) -> Needs {
        match self {
            Command::Pause { .. } => Needs::ToWrite,
            Command::Trust { .. } | Command::Resume { .. } | Command::Wake { .. } => Needs::Owner,
        }
    }
}

pub fn run(invocation: &Invocation, command: Command) -> Result<ExitCode> {
    let machine = invocation.machine()?;
    let switch = |only_triage| if only_triage { triage::PAUSE } else { EVERYTHING };
    match command {
        Command::Trust { dir } => grant_trust(&machine, &dir)?,
        Command::Pause { .. } | Command::Resume { .. } | Command::Wake { .. } if machine.dry_run => {
            outln!("Nothing changed (--dry-run). `karr-foundation status` shows the pauses and waits.");
        }
        Command::Pause { reason, triage } => {
            switch(triage).pause(&machine.config, reason.as_deref().unwrap_or_default())?;
            let (what, flag) = if triage { ("Triage is paused", " --triage") } else { ("Paused", "") };
            outln!("{what}. Runs in progress finish; none starts until `karr-foundation resume{flag}`.");
        }
        Command::Resume { triage } => resume(&machine, switch(triage))?,
        Command::Wake { board, agent } => wake(&machine, board.as_deref(), agent.as_deref())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn grant_trust(machine: &Machine, dir: &str) -> Result<()> {
    let checkout = find_board(&machine.config, dir)?;
    if !checkout.is_board()? {
        bail!("{} has no .karr and no board; give the board's top directory", checkout.path.display());
    }
    let karr = KarrFile::read(&checkout.path)?;
    if !machine.dry_run {
        Trust::of(&machine.config, &checkout).grant(&karr)?;
    }
    let did = if machine.dry_run { "Would trust" } else { "Trusted" };
    outln!("{did} {}, with its .karr as it is now.", text::one_line(&checkout.path.to_string_lossy()));
    Ok(())
}

fn resume(machine: &Machine, switch: Switch) -> Result<()> {
    switch.resume(&machine.config)?;
    // A plain `resume` ends every pause, that of triage included.
    triage::PAUSE.resume(&machine.config)?;
    match machine.paused() {
        Some(_) => outln!("The whole machine is still paused; `karr-foundation resume` ends that."),
        None => outln!("Resumed."),
    }
    Ok(())
}

fn wake(machine: &Machine, board: Option<&str>, agent: Option<&str>) -> Result<()> {
    let (config, machine_facts, now) = (&machine.config, MachineFacts::take(machine), clock::now());
    let mut woken = Vec::new();
    if let Some(board) = board {
        let checkout = find_board(config, board)?;
        woken.extend(wake_board(&machine_facts, &checkout, now)?.then(|| checkout.name()));
    } else if agent.is_none() {
        let wake = |checkout: run::Checkout| {
            let woke =
                wake_board(&machine_facts, &checkout, now).inspect_err(|error| tracing::warn!("{error:#}"));
            woke.ok()?.then(|| checkout.name())
        };
        woken.extend(each_board(config, |_, checkout| wake(checkout.ok()?))?.into_iter().flatten());
        let commands = HealthFile::of_commands(config).wake(None, now)?;
        woken.extend(commands.first().map(|_| "a command".to_owned()));
    }
    if board.is_none() {
        agent.map(|name| machine.roster.get(name)).transpose()?;
        woken.extend(
            HealthFile::of_agents(config).wake(agent, now)?.iter().map(|name| format!("agent '{name}'")),
        );
    }
    if woken.is_empty() {
        outln!("Nothing was waiting; `karr-foundation --dry-run` says what holds each board.");
    } else {
        outln!("Woke {}.", text::one_line(&woken.join(", ")));
    }
    Ok(())
}

fn wake_board(machine_facts: &MachineFacts, checkout: &run::Checkout, now: clock::Time) -> Result<bool> {
    crate::forge::wake(checkout)?;
    run::wake(machine_facts, checkout, now)
}
