//! `completions`: a shell's completion script, made from the flags' own definitions.

use clap_complete::Shell;

use crate::cli::console::out;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  karr-foundation completions bash > ~/.local/share/bash-completion/completions/karr-foundation
  karr-foundation completions fish > ~/.config/fish/completions/karr-foundation.fish")]
pub struct Args {
    /// The shell to complete for
    shell: Shell,
}

pub fn run(args: Args, whole: &clap::Command) {
    // The generators would offer hidden flags and commands too.
    let mut public = clap::Command::new("karr-foundation")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments().filter(|flag| !flag.is_hide_set()).cloned())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
    // They also panic if a write fails, as it does on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public, "karr-foundation", &mut script);
    // For bash the generator spells a name with a hyphen in two ways, and then no command's flags are offered.
    out(String::from_utf8_lossy(&script).replace("karr__subcmd__foundation", "karr__foundation"));
}
