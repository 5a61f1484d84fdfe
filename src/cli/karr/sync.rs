//! `karr sync`

use anyhow::Result;

use super::context::Context;
use crate::base::text::one_line;
use crate::board::{PullOptions, ReadOnlyMode, SyncOptions};
use crate::cli::asking::{Needs, serving};
use crate::cli::console::outln;
use crate::cli::environment::keep_to_own_board;
use crate::hub;

/// Pull and push the board, then the hub's refs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr sync\n  karr sync --pull --prune")]
pub struct Args {
    /// Only pull
    #[arg(long)]
    pull: bool,
    /// Only push
    #[arg(long)]
    push: bool,
    /// With --push: overwrite the remote's cards with this clone's
    #[arg(long, requires = "push", conflicts_with = "pull")]
    force: bool,
    /// Accept that the remote has lost the board, or most of its cards
    #[arg(long)]
    prune: bool,
    /// Merge with the remote's board although it is a different one
    #[arg(long)]
    accept_foreign_board: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        let is_bare = !(self.pull || self.push || self.force || self.prune || self.accept_foreign_board);
        if is_bare { Needs::ToWriteCards } else { Needs::Owner }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, repo) = (&context.board, context.board.repo());
    keep_to_own_board(Some(repo), "karr sync")?;
    // A hook of a remote on this machine may sync every clone, also the one that is pushing.
    if repo.is_inside_own_transport() {
        return Ok(());
    }
    let (pulls, pushes) = (args.pull || !args.push, args.push || !args.pull);
    let identity = repo.identity();
    let [name, email] =
        [identity.name, identity.email].map(|part| one_line(part.as_deref().unwrap_or("unknown")));
    outln!("User: {name} <{email}>");
    if !repo.has_remote() {
        tracing::info!(
            "This clone shares its board with no remote, so there is nothing to sync; see `karr remote`."
        );
    }
    let pull = pulls.then_some(PullOptions { prune: args.prune, accept_foreign: args.accept_foreign_board });
    board.sync_with(SyncOptions { pull, push: pushes, force: args.force, patient: true })?;
    if pulls {
        hub::pull(repo)?;
    }
    match board.read_only_mode() {
        _ if !pushes => {}
        Some(ReadOnlyMode::On) => tracing::info!("Nothing was pushed: this clone is read-only."),
        _ => hub::push(repo)?,
    }
    if serving::asker().is_none() {
        repo.pack_if_due();
    }
    outln!("Done.");
    Ok(())
}
