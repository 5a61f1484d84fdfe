//! `karr set-refs` and `karr get-refs`: a text of any kind in a ref of its own, outside the board.

use std::io::{self, IsTerminal};

use anyhow::{Context as _, Result, bail, ensure};

use super::context::Context;
use crate::base::files::{self, MEGABYTE};
use crate::base::text::printable;
use crate::cli::console::{Usage, errln, outln};
use crate::git::sync::Namespace;
use crate::git::{Oid, RefUpdate, Repo};

/// Git's own, and the board's.
const PROTECTED: [&str; 10] = [
    "heads",
    "tags",
    "remotes",
    "bisect",
    "replace",
    "stash",
    "karr",
    "karr-local",
    "karr-remote",
    "karr-conflict",
];

/// These may be read, but only their owners write them.
const READ_ONLY: [&str; 4] =
    ["karr-foundation/chain", "karr-foundation/log", "karr-foundation/questions", "karr-lease"];

/// Store a text in a ref and push it, replacing whatever the remote has there
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr set-refs plans/export Start with the CSV writer\n  karr set-refs plans/export < plan.md"
)]
pub struct SetArgs {
    /// The ref; `refs/` is put in front if it is missing
    #[arg(value_name = "REF")]
    name: String,
    /// The text; without any, standard input
    text: Vec<String>,
}

/// Fetch a ref that `karr set-refs` wrote, and print its text
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr get-refs plans/export")]
pub struct GetArgs {
    /// The ref; `refs/` is put in front if it is missing
    #[arg(value_name = "REF")]
    name: String,
}

fn full_name<'a>(name: &str, refused: impl IntoIterator<Item = &'a &'a str>) -> Result<String> {
    let below = name.strip_prefix("refs/").unwrap_or(name);
    let full = format!("refs/{below}");
    if !git2::Reference::is_valid_name(&full) {
        bail!(Usage(format!("{full:?} is not a valid name for a git ref")));
    }
    // A ref in the place of a protected directory would be in its way just the same.
    let overlaps = |area: &str| {
        format!("{below}/").starts_with(&format!("{area}/")) || area.starts_with(&format!("{below}/"))
    };
    match refused.into_iter().find(|area| overlaps(area)) {
        Some(area) => bail!(Usage(format!("refs/{area} is protected; choose a name such as plans/NAME"))),
        None => Ok(full),
    }
}

pub fn set(args: &SetArgs, context: &Context) -> Result<()> {
    let (name, repo) = (full_name(&args.name, PROTECTED.iter().chain(&READ_ONLY))?, context.board.repo());
    let text = match args.text.as_slice() {
        [] if !io::stdin().is_terminal() => {
            files::read_from(io::stdin(), MEGABYTE).context("cannot read standard input")?
        }
        words => words.join(" "),
    };
    if text.is_empty() {
        bail!(Usage("there is no text to store: give it as arguments or on standard input".to_owned()));
    }
    if let Some(reason) = context.board.read_only() {
        bail!("nothing was written: {reason}");
    }
    let new = Some(repo.store(&text)?);
    repo.set(&name, new)?;
    if let Some(remote) = repo.remote()? {
        let update = RefUpdate { name: name.clone(), expected: None, new };
        remote
            .push_forced(&[update])
            .with_context(|| format!("{name} is saved in this clone, not on the remote"))?;
    }
    errln!("Stored {name}");
    Ok(())
}

pub fn get(args: &GetArgs, context: &Context) -> Result<()> {
    let (name, repo) = (full_name(&args.name, &PROTECTED)?, context.board.repo());
    let fetched = fetch(repo, &name)?;
    // A synced ref moves only by a sync, which knows whether it has unpublished changes.
    if fetched.is_some() && !name.starts_with(Namespace::FLEET.prefix) {
        repo.set(&name, fetched)?;
    }
    let version = fetched
        .or(repo.target(&name)?)
        .with_context(|| format!("{name} exists neither here nor on the remote"))?;
    let text = repo.text(version).with_context(|| format!("cannot read {name}"))?;
    outln!("{}", if context.flags.on_terminal { printable(&text) } else { text.as_str().into() });
    Ok(())
}

/// The remote's commit for this ref, if it has one.
fn fetch(repo: &Repo, name: &str) -> Result<Option<Oid>> {
    let Some(remote) = repo.remote()? else { return Ok(None) };
    let landing = format!("refs/karr-local/payload-{:016x}", fastrand::u64(..));
    if let Err(error) = remote.fetch(&format!("+{name}:{landing}")) {
        ensure!(error.to_string().contains("couldn't find remote ref"), error);
        return Ok(None);
    }
    let version = repo.target(&landing)?;
    repo.set(&landing, None)?;
    Ok(version)
}
