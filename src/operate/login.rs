//! Making a login for confined use. The CLI's own login runs in a new directory, and its result replaces the old
//! one only if it worked.

use std::io::{self, BufRead, IsTerminal};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use crate::agent::health::HealthFile;
use crate::agent::login::Account;
use crate::agent::{Agent, Handover, Kind};
use crate::base::{clock, files, text};
use crate::classify::Class;
use crate::config::Config;
use crate::process::{self, Ending};
use crate::run::{self, Machine, MachineFacts};
use crate::tick::each_board;

/// A token has far more characters than this.
const SHORTEST_TOKEN: usize = 12;

/// The agent with this name, or else the CLI of this kind, as `claude: true` or a plain command starts it.
pub fn agent_named(machine: &Machine, name: &str) -> Result<Agent> {
    let is_meant = |kind: &Kind| kind.cli().is_some_and(|cli| kind.name() == name || cli.program == name);
    let (Some(kind), None) = (Kind::all().find(is_meant), machine.config.agents.get(name)) else {
        return machine.roster.get(name).cloned();
    };
    let program = match kind.cli() {
        Some(cli) if kind != Kind::CLAUDE_CODE => cli.program,
        _ => &machine.config.board_defaults.claude.bin,
    };
    let defined = machine.roster.iter().find(|agent| agent.kind == kind).cloned();
    let agent = defined.unwrap_or_else(|| Agent { shorthand: Some(kind), ..Agent::plain(program) });
    Ok(Agent { name: None, ..agent })
}

/// The other agents of this account's kind that have a login of their own, and so do not use this one.
pub fn others<'a>(machine: &'a Machine, account: Account) -> Vec<&'a str> {
    let accounts = machine.roster.iter().filter_map(Agent::account);
    let others = accounts.filter(|other| other.kind == account.kind && other.name != account.name);
    others
        .filter(|other| other.file_in(&other.login_home(&machine.config)).exists())
        .map(|other| other.name)
        .collect()
}

/// Runs the CLI's login on our terminal. `say` shows a line to the person.
pub fn log_in(
    config: &Config,
    agent: &Agent,
    account: Account,
    more: &[String],
    say: fn(&str),
) -> Result<()> {
    let (cli, home) = (account.cli, account.login_home(config));
    files::make_dir(&home.join(cli.dir))?;
    // Runs can write to the directory of a login, so the CLI must not find its settings there.
    let draft = tempfile::tempdir_in(&home).with_context(|| format!("cannot write to {}", home.display()))?;
    files::make_dir(&draft.path().join(cli.dir))?;
    let start = start_of(&agent.definition.command, cli.program);
    let words = cli.login.arguments.iter().copied().chain(more.iter().map(String::as_str)).map(text::quote);
    let mut command = process::shell(&format!("{start} {}", Vec::from_iter(words).join(" ")), draft.path());
    let (variable, value) = cli.moved_to(draft.path());
    command.env(variable, value).stdin(Stdio::inherit());
    // With a key in sight, Gemini CLI would not ask anybody to sign in.
    cli.keys.iter().for_each(|key| _ = command.env_remove(key));
    let prints_token = matches!(cli.login.handover, Handover::Token { .. });
    // On a terminal the CLI draws its own screen. Elsewhere, what it prints would put the token into a log.
    command.stdout(if prints_token && !io::stdout().is_terminal() {
        Stdio::piped()
    } else {
        Stdio::inherit()
    });
    say(cli.login.advice);
    let mut child = command.spawn().context("cannot start /bin/sh")?;
    let mut printed = None;
    for line in child.stdout.take().map(io::BufReader::new).into_iter().flat_map(BufRead::lines) {
        let line = console::strip_ansi_codes(&line?).into_owned();
        match (cli.login.handover, &printed) {
            (Handover::Token { prefix, .. }, None) if line.contains(prefix) => {
                printed = line.split_whitespace().find(|word| word.starts_with(prefix)).map(str::to_owned);
            }
            _ => say(&line),
        }
    }
    let ending = Ending::of(child.wait()?);
    ensure!(
        ending == Ending::Exited(0),
        "`{start}` failed (exit={}), so nothing was changed",
        ending.exit_code()
    );
    let login = match cli.login.handover {
        Handover::Token { prefix, .. } => {
            printed.map_or_else(|| ask_for_token(prefix, say), Ok)?.into_bytes()
        }
        Handover::Link | Handover::Copy { .. } => files::read_own(&account.file_in(draft.path()))?
            .with_context(|| {
                format!("`{start}` saved no login, so nothing was changed; sign in before you leave it")
            })?,
    };
    files::remove(&account.file_in(&home))?;
    files::replace(&account.file_in(&home), login)
}

/// The command up to the CLI's name. What follows may be flags or a subcommand that its login does not take.
fn start_of<'a>(command: &'a str, program: &str) -> &'a str {
    let ends = command.match_indices(program).map(|(at, _)| at + program.len());
    let mut ends = ends.filter(|end| command[*end..].starts_with(' '));
    let is_named = |end: &usize| command[..*end].rsplit([' ', '/']).next() == Some(program);
    command[..ends.find(is_named).unwrap_or(command.len())].trim_end()
}

/// A token that is copied from a narrow terminal comes in several lines, so an empty line ends it.
fn ask_for_token(prefix: &str, say: fn(&str)) -> Result<String> {
    say("Paste the token here, and press Enter twice.");
    let lines = io::stdin().lock().lines().map_while(Result::ok).skip_while(|line| line.trim().is_empty());
    let token: String = lines.take_while(|line| !line.trim().is_empty()).collect();
    let token: String = token.split_whitespace().collect();
    if !token.starts_with(prefix)
        || token.len() < SHORTEST_TOKEN
        || !token.bytes().all(|byte| byte.is_ascii_graphic())
    {
        bail!("that is no token, as those start with {prefix}; nothing was changed, so run this again");
    }
    Ok(token)
}

/// Ends the waits of the agents and boards that a missing login of this kind has stopped.
pub fn wake(machine: &Machine, kind: Kind) -> Result<()> {
    let (config, machine_facts, now) = (&machine.config, MachineFacts::take(machine), clock::now());
    let is_of_kind = |agent: &&Agent| agent.cli_kind() == Some(kind);
    for name in machine.roster.iter().filter(is_of_kind).filter_map(|agent| agent.name.as_deref()) {
        HealthFile::of_agents(config).wake(Some(name), now)?;
    }
    let wake_board = |checkout: run::Checkout| {
        let has_failed = run::BoardState::read(&checkout)?.last_error_class == Some(Class::Auth);
        anyhow::Ok(has_failed && run::wake(&machine_facts, &checkout, now)?)
    };
    // A login is worth having before there is any board, and a broken board says so elsewhere.
    let _ = each_board(config, |_, checkout| checkout.map(wake_board).is_ok());
    Ok(())
}
