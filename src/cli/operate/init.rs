//! `init`: from a git repository to a board that is worked.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::agent::Kind;
use crate::base::text::one_line;
use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::config::ForgeKind;
use crate::git::ORIGIN;
use crate::operate::init::{Request, init};

/// Make a git repository a board, and add it to the config
///
/// It creates the board (or fetches the one that origin has), a commented .karr and, the first time, a config
/// with a daily budget. Whatever exists already is kept, with its comments. A new board stays in this clone
/// unless you give --share.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation init ~/src/shop --agent claude-code")]
pub struct Args {
    /// The repository, or a directory in it
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The agent CLI that works the board. Without one, no agent is enabled
    #[arg(long, value_name = "KIND", value_parser = kinds())]
    agent: Option<Kind>,
    /// Share the cards through this git remote, where all its readers see them
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = ORIGIN)]
    share: Option<String>,
    /// Make cards of origin's labelled issues, and a pull request of each finished card
    #[arg(long, value_name = "KIND", value_parser = forges())]
    forge: Option<ForgeKind>,
}

fn forges() -> impl TypedValueParser<Value = ForgeKind> {
    let kind =
        |name: String| ForgeKind::NAMES.into_iter().find(|(known, _)| *known == name).context("no such kind");
    PossibleValuesParser::new(ForgeKind::NAMES.map(|(name, _)| name))
        .try_map(move |name| kind(name).map(|(_, kind)| kind))
}

/// A plain shell agent is left out: it would need a command.
fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::all().filter(|kind| *kind != Kind::SHELL).map(Kind::name))
        .try_map(|name| Kind::named(&name).context("no such kind"))
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let ((config, surroundings), dry_run) = (invocation.config_place()?, invocation.dry_run);
    let dir = surroundings.expand(args.dir);
    let report = init(Request {
        dir: &dir,
        agent: args.agent,
        share: args.share,
        forge: args.forge,
        config: &config,
        surroundings,
        dry_run,
    })?;
    if dry_run {
        outln!("Nothing changes (--dry-run). Otherwise:");
    }
    for (part, news) in &report.parts {
        outln!("{part:8}{}", one_line(news));
    }
    if !report.next.is_empty() {
        outln!("\nNext:");
    }
    for (command, purpose) in &report.next {
        outln!("  {}\n  {}", console::style(format!("# {purpose}")).dim(), one_line(command));
    }
    Ok(())
}
