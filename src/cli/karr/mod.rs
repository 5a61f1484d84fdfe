//! The `karr` command: a board, for people and for agents.

mod agent_name;
mod archive;
mod backup;
mod batch;
mod board;
mod briefing;
mod config;
mod conflicts;
mod context;
mod create;
mod dashboard;
mod delete;
mod edit;
mod fields;
mod flags;
mod handoff;
mod import;
mod init;
mod list;
mod log;
mod materialize;
mod metrics;
mod move_cards;
mod needs;
mod payloads;
mod pick;
mod readonly;
mod remote;
mod render;
mod repair;
mod show;
mod skill;
mod sync;
mod unlock;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use tracing::Level;

use super::asking::{self, Needs, Routed};
use super::console::{self, Usage, errln};
use super::{events, help};
use crate::base::text::printable;
use crate::exec::channel::Tool;
use context::Context;
use flags::Flags;

/// A kanban board kept in git refs, and shared through the repository's remote.
///
/// Without a command, shows the board.
#[derive(Parser)]
#[command(name = "karr", bin_name = "karr", version, infer_long_args = true, args_override_self = true)]
#[command(after_help = "Example:
  karr init --name Shop
  karr create 'Export orders as CSV' --status todo
  karr pick --claim shop-dev --move in-progress
  karr handoff 1 --claim shop-dev --note 'Ready for a look'")]
struct Cli {
    /// Look for the repository from here upward, instead of from the current directory
    #[arg(long, global = true, value_name = "PATH", display_order = 200)]
    dir: Option<PathBuf>,
    /// Without a command, also show the finished cards
    #[arg(long)]
    done: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Create(create::Args),
    List(list::Args),
    #[command(visible_alias = "view")]
    Show(show::Args),
    Board(board::Args),
    Pick(pick::Args),
    Move(move_cards::Args),
    Edit(Box<edit::Args>),
    Handoff(handoff::Args),
    Archive(archive::Args),
    Delete(delete::Args),
    Log(log::Args),
    Context(briefing::Args),
    Needs(needs::Args),
    Metrics(metrics::Args),
    Dashboard(dashboard::Args),
    Config(config::Args),
    Disable(config::DisableArgs),
    /// Let karr-foundation work this board again
    #[command(after_help = "Example:\n  karr enable")]
    Enable,
    Remote(remote::Args),
    Sync(sync::Args),
    Conflicts(conflicts::Args),
    Readonly(readonly::Args),
    Unlock(unlock::Args),
    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
    Destroy(backup::DestroyArgs),
    Materialize(materialize::Args),
    Import(import::Args),
    Repair(repair::Args),
    SetRefs(payloads::SetArgs),
    GetRefs(payloads::GetArgs),
    #[command(alias = "agentname")]
    AgentName(agent_name::Args),
    Skill(skill::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  karr completion bash > ~/.local/share/bash-completion/completions/karr"
    )]
    Completion {
        /// The shell to complete for
        shell: Shell,
    },
}

const GROUPS: &help::Groups = &[
    ("Looking at cards", &["board", "list", "show", "log", "needs", "metrics", "dashboard"]),
    ("Working on cards", &["create", "pick", "move", "edit", "handoff", "archive", "delete"]),
    ("Setting up", &["init", "config", "disable", "enable", "completion"]),
    ("For agents", &["context", "skill", "agent-name", "set-refs", "get-refs"]),
    ("Sharing with other clones", &["sync", "remote", "conflicts", "readonly"]),
    ("The board as files", &["materialize", "import", "backup", "restore"]),
    ("Mending and removing", &["unlock", "repair", "destroy"]),
];

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// `args` are those after the program's name.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let error = match asking::route(Tool::Karr, args, parse, |(cli, _)| needs(cli.command.as_ref())) {
        Ok(Routed::Answered(code)) => return code,
        Ok(Routed::Here((cli, flags))) => match run(cli, flags) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => error,
        },
        Err(error) => error,
    };
    if let Some(refusal) = error.downcast_ref() {
        return console::refuse_arguments(refusal);
    }
    let prefix = if error.is::<batch::Failures>() { "" } else { "karr: " };
    errln!("{prefix}{}", printable(&batch::explain(&error)));
    ExitCode::from(if context::is_misuse(&error) { 2 } else { 1 })
}

fn needs(command: Option<&Command>) -> Needs {
    // `Needs` is also a command's name here, so the type is spelt with its module.
    use Command::*;
    match command {
        Some(Dashboard(_) | Skill(_) | AgentName(_) | Completion { .. }) => asking::Needs::Nothing,
        None
        | Some(List(_) | Show(_) | Board(_) | Log(_) | Context(_) | Metrics(_) | Backup(_) | GetRefs(_)) => {
            asking::Needs::ToRead
        }
        Some(Create(_) | Pick(_) | Move(_) | Edit(_) | Handoff(_) | Archive(_)) => {
            asking::Needs::ToWriteCards
        }
        Some(Disable(_)) => asking::Needs::ToWrite,
        Some(
            Init(_) | Delete(_) | Enable | Restore(_) | Destroy(_) | Materialize(_) | Import(_) | SetRefs(_),
        ) => asking::Needs::Owner,
        Some(Needs(args)) => args.needs(),
        Some(Config(args)) => args.needs(),
        Some(Remote(args)) => args.needs(),
        Some(Sync(args)) => args.needs(),
        Some(Conflicts(args)) => args.needs(),
        Some(Readonly(args)) => args.needs(),
        Some(Unlock(args)) => args.needs(),
        Some(Repair(args)) => args.needs(),
    }
}

fn definition() -> clap::Command {
    flags::add_to(Cli::command())
}

fn parse(args: Vec<OsString>) -> Result<(Cli, Flags)> {
    // An unset shell variable must not pass for a value, or for the lack of one.
    let is_empty =
        |arg: &str| arg.is_empty() || (arg.starts_with("--") && arg.find('=') == Some(arg.len() - 1));
    if let Some(position) = args.iter().position(|arg| arg.to_str().is_some_and(is_empty)) {
        bail!(Usage(format!("argument {} is empty; is a shell variable unset?", position + 1)));
    }
    let matches = help::parse(definition, GROUPS, args)?;
    Ok((Cli::from_arg_matches(&matches)?, Flags::from_matches(&matches)?))
}

#[cfg(any(test, fuzzing))]
pub fn check_arguments(args: Vec<OsString>) -> Result<()> {
    parse(args).map(|(cli, _)| _ = needs(cli.command.as_ref()))
}

fn run(cli: Cli, flags: Flags) -> Result<()> {
    events::listen(move |level, message| match level {
        Level::ERROR | Level::WARN => errln!("Warning: {}", printable(message)),
        Level::INFO if !flags.quiet => errln!("{}", printable(message)),
        Level::DEBUG if !flags.quiet && console::shows_progress() => errln!("{}", printable(message)),
        _ => {}
    });
    let dir = cli.dir.as_deref();
    let command = match cli.command {
        None => Command::Board(board::Args::default()),
        Some(command) if !cli.done || matches!(command, Command::Board(_)) => command,
        Some(_) => bail!(Usage("--done belongs to `karr board`".to_owned())),
    };
    let in_repository = |work: &dyn Fn(&Context) -> Result<()>| Context::run(dir, flags, work);
    match &command {
        Command::Dashboard(_) | Command::Skill(_) if dir.is_some() => {
            bail!(Usage("this command takes no --dir; change to the directory instead".to_owned()))
        }
        Command::Dashboard(args) => dashboard::run(args, flags),
        Command::Skill(args) => skill::run(args, flags),
        Command::AgentName(args) => agent_name::run(args, dir, flags),
        Command::Completion { shell } => print_completion(*shell),
        Command::Config(args) if args.defaults => config::show_defaults(args, flags),
        Command::Config(args) => in_repository(&|context| config::run(args, context)),
        Command::Disable(args) => in_repository(&|context| config::disable(args, context)),
        Command::Enable => in_repository(&config::enable),
        Command::Init(args) => in_repository(&|context| init::run(args, context)),
        Command::Create(args) => in_repository(&|context| create::run(args, context)),
        Command::List(args) => in_repository(&|context| list::run(args, context)),
        Command::Show(args) => in_repository(&|context| show::run(args, context)),
        Command::Board(args) => in_repository(&|context| board::run(args, cli.done, context)),
        Command::Pick(args) => in_repository(&|context| pick::run(args, context)),
        Command::Move(args) => in_repository(&|context| move_cards::run(args, context)),
        Command::Edit(args) => in_repository(&|context| edit::run(args, context)),
        Command::Handoff(args) => in_repository(&|context| handoff::run(args, context)),
        Command::Archive(args) => in_repository(&|context| archive::run(args, context)),
        Command::Delete(args) => in_repository(&|context| delete::run(args, context)),
        Command::Log(args) => in_repository(&|context| log::run(args, context)),
        Command::Context(args) => in_repository(&|context| briefing::run(args, context)),
        Command::Needs(args) => in_repository(&|context| needs::run(args, context)),
        Command::Metrics(args) => in_repository(&|context| metrics::run(args, context)),
        Command::Remote(args) => in_repository(&|context| remote::run(args, context)),
        Command::Sync(args) => in_repository(&|context| sync::run(args, context)),
        Command::Conflicts(args) => in_repository(&|context| conflicts::run(args, context)),
        Command::Readonly(args) => in_repository(&|context| readonly::run(args, context)),
        Command::Unlock(args) => in_repository(&|context| unlock::run(args, context)),
        Command::Backup(args) => in_repository(&|context| backup::backup(args, context)),
        Command::Restore(args) => in_repository(&|context| backup::restore(args, context)),
        Command::Destroy(args) => in_repository(&|context| backup::destroy(args, context)),
        Command::Materialize(args) => in_repository(&|context| materialize::run(args, context)),
        Command::Import(args) => in_repository(&|context| import::run(args, context)),
        Command::Repair(args) => in_repository(&|context| repair::run(args, context)),
        Command::SetRefs(args) => in_repository(&|context| payloads::set(args, context)),
        Command::GetRefs(args) => in_repository(&|context| payloads::get(args, context)),
    }
}

fn print_completion(shell: Shell) -> Result<()> {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "karr", &mut script);
    console::out(script);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_every_command_under_one_heading() {
        help::assert_each_command_is_in_one_group(&definition(), GROUPS);
    }

    #[test]
    fn every_command_has_help_and_examples_that_parse() {
        definition().debug_assert();
        for command in definition().get_subcommands() {
            let name = command.get_name();
            assert!(command.get_about().is_some(), "{name}");
            assert!(command.get_arguments().all(|arg| arg.get_help().is_some()), "{name}");
            let help = command.get_after_help().expect(name).to_string();
            let examples: Vec<&str> = help.lines().filter_map(|line| line.strip_prefix("  karr ")).collect();
            assert!(!examples.is_empty(), "{name}");
            for example in examples {
                let words = shlex::split(example.split(['>', '<']).next().unwrap()).unwrap();
                assert!(parse(words.into_iter().map(Into::into).collect()).is_ok(), "{example}");
            }
        }
    }
}
