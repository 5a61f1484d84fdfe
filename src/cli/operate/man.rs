//! `man`: one manual page for the program and all its commands, made from the flags' own definitions.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::cli::console::out;

/// Print the manual page
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation man | man -l -")]
pub struct Args {}

pub fn run(program: &Command) -> Result<()> {
    let mut page = Vec::new();
    let man = Man::new(program.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    examples(program, &mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    commands(program, "", &mut page)?;
    out(page);
    Ok(())
}

/// A subsection for each command, where the library would refer to pages that nobody has installed.
fn commands(parent: &Command, prefix: &str, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{prefix}{}", command.get_name());
        let about = command.get_long_about().or(command.get_about()).map(ToString::to_string);
        Roff::new()
            .control("SS", [name.as_str()])
            .text([roman(about.unwrap_or_default())])
            .to_writer(page)?;
        let mut options = Vec::new();
        Man::new(command.clone().disable_help_flag(true)).render_options_section(&mut options)?;
        for line in String::from_utf8_lossy(&options).lines().filter(|line| !line.starts_with(".SH")) {
            writeln!(page, "{line}")?;
        }
        examples(command, page)?;
        commands(command, &format!("{name} "), page)?;
    }
    Ok(())
}

fn examples(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(text) = command.get_after_help() else { return Ok(()) };
    Roff::new()
        .control("PP", [])
        .control("nf", [])
        .text([roman(text.to_string())])
        .control("fi", [])
        .to_writer(page)
}
