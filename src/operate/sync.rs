//! Syncing every board at once, without starting anything.

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::config::{Candidate, Config, Reach};
use crate::git::Repo;
use crate::hub::Hub;
use crate::run::trust::Trust;
use crate::run::{Checkout, Hold};
use crate::tick::each_board;

/// A sync mostly waits for its remote, so more run at once than there are cores.
const SIDE_BY_SIDE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Synced {
    NoRemote,
    /// It is new under `scan`, and its git settings could make a fetch start any program.
    NotTrusted,
    Exchanged,
    /// The same, and it changed a board here.
    Changed,
}

/// What came of each board. With `dry_run` no remote is asked, and nothing changes.
pub fn boards(config: &Config, dry_run: bool) -> Result<Vec<(PathBuf, Result<Synced>)>> {
    each_remote(config, |candidate, checkout| {
        (
            candidate.path.clone(),
            checkout.map_err(|hold| anyhow!("{hold}")).and_then(|checkout| board(config, &checkout, dry_run)),
        )
    })
}

/// What came of the hub, which the config must name.
pub fn hub(config: &Config, dry_run: bool) -> Result<Synced> {
    if !Repo::open(Hub::require(config)?.root())?.is_some_and(|repo| repo.has_remote()) {
        return Ok(Synced::NoRemote);
    }
    if !dry_run {
        crate::hub::sync(config)?;
    }
    Ok(Synced::Exchanged)
}

/// [`each_board`], for visits that use the network.
pub(super) fn each_remote<T: Send>(
    config: &Config,
    visit: impl Fn(&Candidate, Result<Checkout, Hold>) -> T + Sync + Send,
) -> Result<Vec<T>> {
    rayon::ThreadPoolBuilder::new().num_threads(SIDE_BY_SIDE).build()?.install(|| each_board(config, visit))
}

fn board(config: &Config, checkout: &Checkout, dry_run: bool) -> Result<Synced> {
    let Some(board) = checkout.shared_board() else {
        return Ok(Synced::NoRemote);
    };
    if Trust::of(config, checkout).is_stranger() {
        return Ok(Synced::NotTrusted);
    }
    let before = board.fingerprint()?;
    if !dry_run {
        // Unlike a plain sync, this records that the board came from the remote, so that it still needs `trust`.
        if checkout.reach == Reach::Scanned {
            board.fetch_if_fresh_clone()?;
        }
        board.sync()?;
        board.repo().pack_if_due();
    }
    Ok(if board.fingerprint()? == before { Synced::Exchanged } else { Synced::Changed })
}
