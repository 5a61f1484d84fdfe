//! Lists a program's commands under headings, which clap cannot do by itself. Only the names are repeated here;
//! what is said of each command comes from its definition.

use std::ffi::OsString;
use std::fmt::Write;

use clap::builder::StyledStr;
use clap::error::ErrorKind;
use clap::{ArgMatches, Command};

/// Each heading with the names of its commands.
pub type Groups = [(&'static str, &'static [&'static str])];

const TEMPLATE: &str = "{about-with-newline}\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}";

/// Parses the arguments after the program's name. The headings are laid out only once help has been asked for, so
/// that no other start pays for them.
pub fn parse(
    definition: fn() -> Command,
    groups: &Groups,
    args: Vec<OsString>,
) -> clap::error::Result<ArgMatches> {
    let attempt = |program: Command| program.no_binary_name(true).try_get_matches_from(&args);
    match attempt(definition()) {
        Err(request) if request.kind() == ErrorKind::DisplayHelp => attempt(grouped(definition(), groups)),
        parsed => parsed,
    }
}

/// The program as its help shows it. Its commands are hidden from clap's own list, so it is no source for
/// completions or the manual page.
pub fn grouped(mut program: Command, groups: &Groups) -> Command {
    let names = || groups.iter().flat_map(|(_, names)| *names);
    let (width, style) =
        (names().map(|name| name.len()).max().unwrap_or(0), *program.get_styles().get_header());
    let mut listing = StyledStr::new();
    for (heading, names) in groups {
        // Clap lines up each list by itself, so the names are padded to one width.
        let entries = names.iter().enumerate().filter_map(|(order, name)| {
            Some(program.find_subcommand(name)?.clone().name(format!("{name:width$}")).display_order(order))
        });
        let mut list = Command::new("group")
            .subcommands(entries)
            .disable_help_subcommand(true)
            .help_template("{subcommands}");
        // Writing to a string cannot fail.
        let _ = writeln!(listing, "{style}{heading}:{style:#}\n{}", list.render_help().ansi());
    }
    let name = program.get_name().to_owned();
    listing.push_str(&format!("`{name} COMMAND --help` has each command's options, and an example."));
    for name in names() {
        program = program.mut_subcommand(name, |command| command.hide(true));
    }
    program.override_usage(format!("{name} [OPTIONS] [COMMAND]")).before_help(listing).help_template(TEMPLATE)
}

#[cfg(test)]
#[track_caller]
pub fn assert_each_command_is_in_one_group(program: &Command, groups: &Groups) {
    let visible = program.get_subcommands().filter(|command| !command.is_hide_set());
    let mut visible = Vec::from_iter(visible.map(Command::get_name));
    let mut listed = Vec::from_iter(groups.iter().flat_map(|(_, names)| names.iter().copied()));
    visible.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, visible);
}
