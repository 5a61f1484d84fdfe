//! `sync`: exchange every board and the hub with their remotes.

use anyhow::{Result, ensure};
use tracing::warn;

use crate::base::text::one_line;
use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::config::board_name;
use crate::operate::sync::{self, Synced};

/// Pull and push every board and the hub, and start nothing
///
/// For a machine that only looks and answers. The exit code is 1 if any of them failed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation sync && karr-foundation status")]
pub struct Args {}

pub fn run(invocation: &Invocation) -> Result<()> {
    let (config, dry_run) = (invocation.machine()?.config, invocation.dry_run);
    let has_only_hub = config.hub.is_some() && config.dirs.is_empty() && config.scan.is_empty();
    let hub = config.hub.is_some().then(|| ("the hub".to_owned(), sync::hub(&config, dry_run)));
    let boards = if has_only_hub { Vec::new() } else { sync::boards(&config, dry_run)? };
    let mut failures = 0;
    for (name, result) in boards.into_iter().map(|(path, result)| (board_name(&path), result)).chain(hub) {
        let news = match result {
            Ok(Synced::NoRemote) => "no remote",
            Ok(Synced::NotTrusted) => "not synced, as it is new in a scanned directory; `trust` it first",
            Ok(_) if dry_run => "would be synced",
            Ok(Synced::Exchanged) => "synced",
            Ok(Synced::Changed) => "synced, with news",
            Err(error) => {
                warn!("sync error in {name}: {error:#}");
                failures += 1;
                continue;
            }
        };
        outln!("{}: {news}", one_line(&name));
    }
    ensure!(failures == 0, "{failures} could not be synced; `karr-foundation doctor` checks each remote");
    Ok(())
}
