//! The command line: flags in, text and exit codes out. Only this layer prints or reads the user's
//! environment. The clap types here are also the source of the completions and the man page.

mod aside;
mod asking;
mod classify;
mod confine;
pub(crate) mod console;
mod display;
mod environment;
mod events;
mod fleet;
mod help;
mod history;
mod hub;
mod invocation;
mod karr;
mod login;
mod morning;
mod operate;
mod shell;
mod supervise;
mod tick;
mod triage;
mod user_files;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::base::text;
use crate::exec::channel::{Answer, Request, Tool};
use crate::ledger;
use crate::run::Asker;
use asking::{Needs, Routed, serving};
use console::{Usage, errln};
use invocation::Invocation;

/// Keeps coding agents working through kanban boards kept in git refs.
///
/// Without a command it runs one tick: it finds the boards with work, runs an agent on each under a lock and a
/// deadline, judges what the agent did, and backs off, blocks or asks a person. Call it from cron or a timer.
#[derive(Parser)]
#[command(
    name = "karr-foundation",
    bin_name = "karr-foundation",
    version,
    infer_long_args = true,
    args_override_self = true
)]
#[command(after_help = "\
Examples:
  karr-foundation init --agent claude-code   make this repository a board that an agent works
  karr-foundation --dry-run                  what a tick would do now, and why
  karr-foundation                            one tick
  karr-foundation review                     what waits for you")]
struct Cli {
    #[command(flatten)]
    invocation: Invocation,
    #[command(flatten)]
    tick: tick::Args,
    #[command(subcommand)]
    subcommand: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Read and change the board of a repository (also started as `karr`)
    #[command(disable_help_flag = true)]
    Karr {
        /// See `karr-foundation karr --help`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Morning(morning::Command),
    Login(login::Args),
    Shell(shell::Args),
    History(history::Args),
    #[command(flatten)]
    Fleet(fleet::Command),
    #[command(flatten)]
    Hub(hub::Command),
    #[command(flatten)]
    Triage(triage::Command),
    Classify(classify::Args),
    #[command(name = crate::supervisor::SUPERVISE, hide = true)]
    Supervise,
    #[command(name = crate::process::ASIDE, hide = true)]
    Aside(aside::Args),
}

const GROUPS: &help::Groups = &[
    ("Setting up", &["init", "login", "trust", "doctor", "shell", "timer", "completions", "man"]),
    ("The morning's review", &["digest", "review", "accept", "revise", "reject"]),
    ("Looking in", &["status", "logs", "history", "metrics"]),
    ("Steering", &["karr", "stop", "pause", "resume", "wake", "sync"]),
    ("Plans and questions across machines", &["plan", "chain", "questions", "answer"]),
    ("Errors", &["triage", "classify"]),
    ("Inside a run", &["ask", "verdict"]),
];

pub fn main() -> ExitCode {
    crate::process::fit_address_limit();
    let mut args = std::env::args_os();
    let is_karr = args.next().is_some_and(|name| Path::new(&name).ends_with("karr"));
    let args: Vec<OsString> = args.collect();
    let code = match args.split_first() {
        _ if is_karr => run_tool(Tool::Karr, args),
        Some((first, rest)) if first == "karr" => run_tool(Tool::Karr, rest.to_vec()),
        // Before the other commands are defined, as this one starts before every confined command.
        Some((first, _)) if first == crate::sandbox::CONFINE => confine::main(args),
        _ => run_tool(Tool::Foundation, args),
    };
    if console::output_lost() { ExitCode::FAILURE } else { code }
}

/// `args` are those after the program's name.
fn run_tool(tool: Tool, args: Vec<OsString>) -> ExitCode {
    if tool == Tool::Karr {
        return karr::main(args);
    }
    let done = asking::route(tool, args, parse, needs).and_then(|routed| match routed {
        Routed::Here(cli) => run(cli),
        Routed::Answered(code) => Ok(code),
    });
    done.unwrap_or_else(|error| {
        if let Some(refusal) = error.downcast_ref() {
            return console::refuse_arguments(refusal);
        }
        errln!("karr-foundation: {}", text::printable(&format!("{error:#}")));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

/// Carries out what a run has typed. It is handed to the commands that start a run.
fn interpret(request: Request, asker: &Arc<Asker>) -> Answer {
    serving::carry_out(request, asker, run_tool)
}

fn parse(args: Vec<OsString>) -> Result<Cli> {
    Ok(Cli::from_arg_matches(&help::parse(Cli::command, GROUPS, command_first(args)?)?)?)
}

/// Whether either tool would take these arguments. Nothing is carried out.
#[cfg(any(test, fuzzing))]
pub fn check_arguments(tool: Tool, args: Vec<OsString>) -> Result<()> {
    if tool == Tool::Karr { karr::check_arguments(args) } else { parse(args).map(|cli| _ = needs(&cli)) }
}

fn needs(Cli { invocation, tick, subcommand }: &Cli) -> Needs {
    let needs = match subcommand {
        None if invocation.dry_run => Needs::ToRead,
        None => tick.needs(),
        Some(Command::Karr { .. } | Command::Classify(_)) => Needs::Nothing,
        Some(Command::History(_)) => Needs::ToRead,
        Some(Command::Operate(command)) => command.needs(),
        Some(Command::Morning(command)) => command.needs(),
        Some(Command::Fleet(command)) => command.needs(),
        Some(Command::Hub(command)) => command.needs(invocation),
        Some(Command::Triage(command)) => command.needs(invocation),
        Some(Command::Login(_) | Command::Shell(_) | Command::Supervise | Command::Aside(_)) => Needs::Owner,
    };
    // Another config would be other boards, agents and limits, and a file that the run names.
    if invocation.config.is_some() && needs != Needs::Nothing { Needs::AnotherConfig } else { needs }
}

fn run(Cli { invocation, tick, subcommand }: Cli) -> Result<ExitCode> {
    if !matches!(subcommand, Some(Command::Karr { .. } | Command::Supervise | Command::Aside(_))) {
        display::show_events(invocation.verbose);
    }
    let done = match subcommand {
        None if tick.usage => {
            console::out(help::grouped(Cli::command(), GROUPS).render_long_help().to_string());
            Ok(ExitCode::SUCCESS)
        }
        None => tick::run(&invocation, tick),
        Some(Command::Karr { args }) => Ok(karr::main(args)),
        Some(Command::Operate(command)) => operate::run(&invocation, command, Cli::command),
        Some(Command::Morning(command)) => morning::run(&invocation, command, interpret),
        Some(Command::Login(args)) => login::run(&invocation, args),
        Some(Command::Shell(args)) => shell::run(&invocation, args, interpret),
        Some(Command::History(args)) => history::run(&invocation, args),
        Some(Command::Fleet(command)) => fleet::run(&invocation, command),
        Some(Command::Hub(command)) => hub::run(&invocation, command),
        Some(Command::Triage(command)) => triage::run(&invocation, command),
        Some(Command::Classify(args)) => classify::run(args),
        Some(Command::Supervise) => supervise::run(&invocation, interpret),
        Some(Command::Aside(args)) => aside::run(args),
    };
    // Any command that reads the ledger can be the first to meet damage in it.
    done.map_err(|error| match invocation.load_config() {
        Ok(config) => ledger::explain(&config.state_dir, error),
        Err(_) => error,
    })
}

/// Moves the command's name before the flags. In Perl, `--options a,b ask` and `--force plan` are valid.
fn command_first(mut args: Vec<OsString>) -> Result<Vec<OsString>, Usage> {
    if args.is_empty() {
        return Ok(args);
    }
    let cli = Cli::command();
    let takes_value = |flag: &str| {
        let mut meant =
            cli.get_arguments().filter(|arg| arg.get_long().is_some_and(|long| long.starts_with(flag)));
        meant.any(|arg| arg.get_action().takes_values())
    };
    let mut index = 0;
    while let Some(word) = args.get(index).map(|word| word.to_string_lossy()) {
        if let Some(flag) = word.strip_prefix('-') {
            index += if flag.len() > 1 && flag.strip_prefix('-').is_some_and(takes_value) { 2 } else { 1 };
            continue;
        }
        if cli.find_subcommand(&*word).is_none() && word != "help" {
            let names =
                cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
            let advice = text::nearest(&word, names)
                .map_or("see `karr-foundation --help`".to_owned(), |near| format!("did you mean '{near}'?"));
            return Err(Usage(format!("Unknown command: '{word}' -- {advice}")));
        }
        if word != "karr" {
            args[..=index].rotate_right(1);
        }
        break;
    }
    Ok(args)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_command_under_one_heading() {
        help::assert_each_command_is_in_one_group(&Cli::command(), GROUPS);
    }
}
