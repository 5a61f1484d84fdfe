//! `sync`: exchange every board and the hub with their remotes.

use anyhow::{Result, ensure};
use tracing::warn;

use crate::base::text::one_line;
use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::config::board_name;
use crate::hub;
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
    let hub = (config.hub.is_some()).then(|| if dry_run { Ok(()) } else { hub::sync(&config) });
    let mut failures = 0;
    let mut report = |name: &str, result: Result<&str>| match result {
        Ok(news) => outln!("{}: {news}", one_line(name)),
        Err(error) => {
            warn!("sync error in {name}: {error:#}");
            failures += 1;
        }
    };
    let synced = if dry_run { "would be synced" } else { "synced" };
    for (path, result) in if has_only_hub { Vec::new() } else { sync::boards(&config, dry_run)? } {
        let news = |outcome| match outcome {
            Synced::NoRemote => "no remote",
            Synced::Unchanged => synced,
            Synced::Changed => "synced, with news",
        };
        report(&board_name(&path), result.map(news));
    }
    hub.into_iter().for_each(|result| report("the hub", result.map(|()| synced)));
    ensure!(failures == 0, "{failures} could not be synced; `karr-foundation doctor` checks each remote");
    Ok(())
}
