//! `digest`: the morning read, as text or as a page.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use crate::base::{clock, files, host};
use crate::cli::Invocation;
use crate::cli::asking::serving;
use crate::cli::console::{out, outline, outln};
use crate::operate::Overview;
use crate::operate::digest::{self, Digest};

/// Sum up what needs you, what was delivered and what it cost
///
/// Each thing that needs you comes with the command that settles it. Like `status`, it pulls nothing.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  karr-foundation digest\n  karr-foundation digest --since 7d --html week.html"
)]
pub struct Args {
    /// How far back
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = clock::parse_seconds)]
    since: Duration,
    /// Write one self-contained page instead, with a timeline and the cost per day; - is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let machine = invocation.machine()?;
    let digest = Digest::gather(&machine, &Overview::take(&machine)?, args.since)?;
    let Some(file) = args.html else {
        outline(&digest::text(&digest));
        return Ok(());
    };
    let page = digest::html(&digest, &host::name());
    if file != Path::new("-") && !machine.dry_run && serving::save(&file, &page).is_some() {
        return Ok(());
    }
    match file.symlink_metadata() {
        _ if file.as_os_str() == "-" => out(page),
        _ if machine.dry_run => outln!("Would write {}.", file.display()),
        // A link or a device such as /dev/stdout is written through, not replaced.
        Ok(found) if !found.is_file() => {
            std::fs::write(&file, page).with_context(|| format!("cannot write {}", file.display()))?;
        }
        _ => {
            files::replace(&file, page).map_err(|error| anyhow!("{error:#}; choose another place for it"))?
        }
    }
    Ok(())
}
