//! The flags that many commands share, and the spellings that App::karr allows for every option.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::cli::console::Usage;

#[derive(Clone, Copy)]
pub struct Flags {
    pub json: bool,
    pub compact: bool,
    pub quiet: bool,
    pub local_only: bool,
    /// Whether a person is looking, so that columns may be lined up and lines cut to fit.
    pub on_terminal: bool,
    pub color: bool,
}

/// The commands that take a flag.
enum Takers {
    Only(&'static [&'static str]),
    AllBut(&'static [&'static str]),
}

/// Each flag with its help, and the commands that take it.
const SHARED: [(&str, &str, Takers); 5] = [
    (
        "json",
        "Print one line of JSON",
        Takers::AllBut(&["sync", "backup", "restore", "destroy", "set-refs", "get-refs", "completion"]),
    ),
    (
        "compact",
        "Print terse text",
        Takers::Only(&["board", "config", "context", "dashboard", "list", "log", "metrics", "pick", "show"]),
    ),
    (
        "quiet",
        "Hide progress and warnings about cards, but no errors",
        Takers::AllBut(&["remote", "readonly", "agent-name", "dashboard", "skill", "completion"]),
    ),
    (
        "local-only",
        "Neither pull nor push",
        Takers::AllBut(&[
            "init",
            "sync",
            "remote",
            "readonly",
            "agent-name",
            "dashboard",
            "skill",
            "completion",
            "set-refs",
            "get-refs",
        ]),
    ),
    ("no-color", "Use no colour, even on a terminal", Takers::Only(&["board", "dashboard"])),
];

impl Takers {
    fn include(&self, command: &str) -> bool {
        match self {
            Takers::Only(names) => names.contains(&command),
            Takers::AllBut(names) => !names.contains(&command),
        }
    }
}

/// Without a command `karr` is `karr board`, and takes its flags.
pub fn add_to(root: Command) -> Command {
    complete(root, "board").mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        complete(command, &name)
    })
}

fn complete(command: Command, name: &str) -> Command {
    let shared = SHARED.iter().filter(|(_, _, takers)| takers.include(name));
    let shared =
        shared.map(|&(flag, help, _)| Arg::new(flag).long(flag).help(help).action(ArgAction::SetTrue));
    command.next_display_order(100).args(shared).mut_args(|arg| {
        let underscored = arg.get_long().filter(|long| long.contains('-')).map(|long| long.replace('-', "_"));
        // A note or a title may well start with a dash.
        let takes_text = arg.get_long().is_some() && arg.get_action().takes_values();
        arg.aliases(underscored).allow_hyphen_values(takes_text)
    })
}

impl Flags {
    /// A flag may stand before the command or after it.
    pub fn from_matches(root: &ArgMatches) -> Result<Flags> {
        let (name, command) = root.subcommand().unwrap_or(("board", root));
        let mut given = [false; SHARED.len()];
        for (given, (flag, _, takers)) in given.iter_mut().zip(&SHARED) {
            *given = root.get_flag(flag) || (takers.include(name) && command.get_flag(flag));
            if *given && !takers.include(name) && *flag != "no-color" {
                bail!(Usage(format!("`karr {name}` takes no --{flag}")));
            }
        }
        let [json, compact, quiet, local_only, no_color] = given;
        let color = !no_color && console::colors_enabled();
        Ok(Flags { json, compact, quiet, local_only, on_terminal: std::io::stdout().is_terminal(), color })
    }
}
