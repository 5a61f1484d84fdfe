//! The `triage` commands.

mod caller;
mod report;
mod show;
mod wrap;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;

use super::Invocation;
use super::asking::{Needs, serving};
use super::console::outln;
use super::environment::find_board;
use crate::notify;
use crate::triage::{self, Caller, Outcome, Step};
use caller::caller;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn reported errors into at most one card and one agent run each
    #[command(
        subcommand,
        after_help = "Example:\n  karr-foundation triage wrap --owner shop --surface backup -- ./backup.sh"
    )]
    Triage(Action),
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Record an error. Starts nothing, and uses neither git nor the network
    #[command(
        after_help = "Examples:\n  karr-foundation triage report --owner shop --surface export 'disk full'\n  \
                            karr-foundation triage report --jsonl < errors.jsonl"
    )]
    Report(report::ReportArgs),
    /// Run a command, pass on its output and exit code, and report the end of its output if it fails
    #[command(
        after_help = "Example:\n  karr-foundation triage wrap --owner shop --surface backup -- ./backup.sh"
    )]
    Wrap(report::WrapArgs),
    /// Start an agent on the oldest queued issue, if the limits allow. Every tick does this too
    #[command(after_help = "Example:\n  karr-foundation triage sweep --dry-run")]
    Sweep,
    /// List the issues, the lease, this hour's counters and the breaker
    #[command(after_help = "Example:\n  karr-foundation triage status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one issue: its state, its samples and who else is on it
    #[command(after_help = "Example:\n  karr-foundation triage show 3fa8")]
    Show(show::Args),
    /// Show who else is on an issue: siblings, open cards, recent commits and what peers_command says
    #[command(after_help = "Example:\n  karr-foundation triage peers 3fa8 --json")]
    Peers(show::Args),
    /// Close an issue with an outcome, or reopen it
    #[command(
        after_help = "Example:\n  karr-foundation triage record-outcome 3fa8 fixed --note 'retries added'"
    )]
    RecordOutcome {
        /// The issue's fingerprint, or a unique start of it
        #[arg(value_name = "FP")]
        fingerprint: String,
        /// What came of it
        #[arg(ignore_case = true)]
        outcome: Outcome,
        /// The cause, and what was done or is advised. It goes on the card and into chat
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Queue a linked issue for the escalate_to owner, once
    #[command(
        after_help = "Example:\n  karr-foundation triage escalate 3fa8 --note 'the shared proxy drops uploads'"
    )]
    Escalate {
        /// The issue's fingerprint, or a unique start of it
        #[arg(value_name = "FP")]
        fingerprint: String,
        /// What the other owner's agent should know
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
    },
    /// Print the fingerprint of each event on stdin, given as for `report --jsonl`. Stores nothing
    #[command(
        after_help = "Example:\n  karr-foundation triage fingerprint --family < errors.jsonl | sort | uniq -c"
    )]
    Fingerprint {
        /// Print the family after each fingerprint
        #[arg(long)]
        family: bool,
    },
}

impl Command {
    pub fn needs(&self, invocation: &Invocation) -> Needs {
        let Command::Triage(action) = self;
        match action {
            Action::Wrap(_) | Action::Fingerprint { .. } => Needs::Nothing,
            Action::Report(_) => Needs::ToReport,
            Action::Status { .. } | Action::Show(_) | Action::Peers(_) => Needs::ToRead,
            Action::Sweep if invocation.dry_run => Needs::ToRead,
            Action::Sweep => Needs::Owner,
            Action::RecordOutcome { .. } | Action::Escalate { .. } => Needs::ToWrite,
        }
    }
}

pub fn run(invocation: &Invocation, Command::Triage(action): Command) -> Result<ExitCode> {
    let dry_run = invocation.dry_run;
    let would = if dry_run { "would be" } else { "is" };
    match action {
        Action::Report(args) => return report::report(invocation, args),
        Action::Wrap(args) => return Ok(report::wrap(invocation, args)),
        Action::Fingerprint { family } => return report::fingerprint(family),
        Action::Sweep => return sweep(invocation),
        Action::Status { json } => show::status(&invocation.machine()?.config, json)?,
        Action::Show(args) => show::issue(&invocation.load_config()?, &args)?,
        Action::Peers(args) => show::peers(&invocation.load_config()?, &args)?,
        Action::RecordOutcome { fingerprint, outcome, note } => {
            let (config, caller) = (invocation.load_config()?, caller());
            let run = if matches!(caller, Caller::Triage(_)) { serving::asker() } else { None };
            let board = run.as_ref().map(|run| find_board(Some(&run.checkout))).transpose()?.flatten();
            let said = (outcome, note.as_deref());
            let issue =
                triage::record_outcome(&config, &fingerprint, said, (&caller, board.as_ref()), dry_run)?;
            // An agent that takes its word back does not want its fix shipped.
            if let (Some(run), false) = (run, dry_run || outcome == Outcome::Fixed) {
                run.withdraw()?;
            }
            outln!("{} {would} {}", issue.fingerprint, issue.state);
            // Whoever started a run delivers afterwards.
            if matches!(caller, Caller::Person) && !dry_run {
                notify::deliver(&config);
            }
        }
        Action::Escalate { fingerprint, note } => {
            let issue =
                triage::escalate(&invocation.load_config()?, &fingerprint, &note, &caller(), dry_run)?;
            outln!("{} {would} queued for {}", issue.fingerprint, issue.owner);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn sweep(invocation: &Invocation) -> Result<ExitCode> {
    let machine = invocation.machine()?;
    machine.stop.catch_signals()?;
    // Under cron, a sweep that changed nothing sends no mail.
    let tells_all = invocation.dry_run || invocation.verbose || std::io::stdout().is_terminal();
    let swept = triage::sweep(&machine, &mut |step| {
        if tells_all || matches!(step, Step::Changed(_)) {
            machine.say(step.to_string());
        }
    });
    if !invocation.dry_run && machine.stop.signal().is_none() {
        notify::deliver(&machine.config);
    }
    swept.map(|()| super::tick::exit_code(&machine))
}
