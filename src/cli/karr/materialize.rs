//! `karr materialize`

use std::fs;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::Context;
use crate::base::files;
use crate::board::kanban_md::{Export, Overwrite, ignore};
use crate::cli::console::errln;
use crate::cli::user_files::save;

/// Write the board as files for kanban-md or an editor: config.yml and tasks/*.md
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr materialize")]
pub struct Args {
    /// Also replace edits that are not imported, files that git tracks, and a config.yml that is not a board's
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, repo) = (context.read()?, context.board.repo());
    let overwrite = if args.force { Overwrite::Anything } else { Overwrite::OnlyOurs };
    let Export { directory, differing, outdated, edited, baseline } =
        context.board.plan_export(&board, overwrite)?;
    if !edited.is_empty() {
        let copies = context.board.leave_copies(&edited).context("nothing was written")?;
        errln!("{} file(s) differed from the board. Copies are in {}", edited.len(), copies.display());
    }
    ignore::exclude(repo, directory.strip_prefix(repo.root())?)?;
    fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
    differing.iter().try_for_each(|(path, text)| save(path, text))?;
    outdated.iter().try_for_each(|path| files::remove(path))?;
    context.board.set_baseline(baseline, Default::default())?;
    let count = board.cards.len();
    let json =
        json!({"materialized": count, "directory": directory.to_string_lossy(), "removed": outdated.len()});
    context.print(json, &format!("Materialized {count} task(s) to {}", directory.display()));
    Ok(())
}
