//! The boards that the config covers: all of them on every core, or one by its name.

use std::path::Path;

use anyhow::{Result, bail};
use rayon::prelude::*;
use tracing::warn;

use crate::base::text;
use crate::config::{Candidate, Config, Reach, board_name};
use crate::run::{Checkout, Hold, enter_board};

/// Visits every board, or says why it cannot be opened. The results are in discovery order. Fails if there is
/// no board.
pub fn each_board<T: Send>(
    config: &Config,
    visit: impl Fn(&Candidate, Result<Checkout, Hold>) -> T + Sync,
) -> Result<Vec<T>> {
    let (candidates, complaints) = config.candidates();
    complaints.iter().for_each(|complaint| warn!("{complaint}"));
    let open = |candidate: &Candidate| {
        // A scanned bare repository is some board's remote, and no place for an agent.
        let has = |name| candidate.path.join(name).symlink_metadata().is_ok();
        if candidate.reach == Reach::Scanned && !has(".git") && !has(".karr") {
            return Ok(None);
        }
        let checkout = Checkout::open(config, candidate)?;
        anyhow::Ok((candidate.reach == Reach::Listed || checkout.is_board()?).then_some(checkout))
    };
    let visited: Vec<T> = candidates
        .par_iter()
        .filter_map(|candidate| {
            let _board = enter_board(&candidate.path);
            Some(visit(candidate, open(candidate).map_err(Hold::broken).transpose()?))
        })
        .collect();
    // Triage brings its own boards.
    if visited.is_empty() && config.triage.is_none() {
        bail!(
            "no repos found -- check config {}: list a board under `dirs:`, or run `karr-foundation init` in one",
            config.path.display()
        );
    }
    Ok(visited)
}

/// The board with this name or, failing that, at this path.
pub fn find_board(config: &Config, wanted: &str) -> Result<Checkout> {
    let (candidates, _) = config.candidates();
    let named: Vec<&Candidate> =
        candidates.iter().filter(|candidate| board_name(&candidate.path) == wanted).collect();
    match named[..] {
        [only] => return Checkout::open(config, only),
        [first, second, ..] => {
            bail!(
                "both {} and {} are named '{wanted}'; give the path of one",
                first.path.display(),
                second.path.display()
            )
        }
        [] => {}
    }
    let path = config.surroundings.expand(
        std::path::absolute(Path::new(wanted)).ok().filter(|path| path.exists()).unwrap_or(wanted.into()),
    );
    if !path.is_dir() {
        let names: Vec<String> = candidates.iter().map(|candidate| board_name(&candidate.path)).collect();
        match text::nearest(wanted, names.iter().map(String::as_str)) {
            Some(near) => bail!("there is no board '{wanted}'; did you mean '{near}'?"),
            None => bail!("there is no board '{wanted}'; `karr-foundation status` lists them"),
        }
    }
    Checkout::open(config, &config.covering(&path).unwrap_or_else(|| config.candidate(&path)))
}
