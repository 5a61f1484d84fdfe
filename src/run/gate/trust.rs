//! Cloning a repository into a scanned directory must run neither its code nor its cards. Such a board waits
//! until its owner has trusted it, with its `.karr` exactly as it is.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::base::{files, text};
use crate::config::{Config, KarrFile, Reach};
use crate::run::Checkout;

/// Why the board may not run, with the remedy.
pub fn objection(config: &Config, checkout: &Checkout, karr: &KarrFile) -> Result<Option<String>> {
    let Some(doubt) = doubt(checkout, karr)? else { return Ok(None) };
    let doubt = match files::read_own(&seal_path(config, checkout))? {
        Some(seal) if seal == seal_of(karr).as_bytes() => return Ok(None),
        Some(_) => "its .karr has changed since it was trusted",
        None => doubt,
    };
    let named = if config.is_default() {
        String::new()
    } else {
        format!(" --config {}", text::quote_path(&config.path))
    };
    let dir = text::quote_path(&checkout.path);
    Ok(Some(format!("not trusted, as {doubt}; read it, then run `karr-foundation{named} trust {dir}`")))
}

/// Trusts the board with this `.karr`.
pub fn grant(config: &Config, checkout: &Checkout, karr: &KarrFile) -> Result<()> {
    files::make_dir(&config.state_dir.join("trusted"))?;
    files::replace(&seal_path(config, checkout), seal_of(karr))
}

/// What suggests that somebody else wrote what this board would run.
fn doubt(checkout: &Checkout, karr: &KarrFile) -> Result<Option<&'static str>> {
    if checkout.reach == Reach::Listed {
        return Ok(None);
    }
    if karr.text.is_none() {
        let was_fetched = checkout.board.as_ref().is_some_and(|board| board.arrived_by_auto_fetch());
        return Ok(was_fetched.then_some("its cards came with a clone and it has no .karr"));
    }
    let me = nix::unistd::geteuid().as_raw();
    if karr.path.symlink_metadata()?.uid() != me || karr.path.metadata()?.uid() != me {
        return Ok(Some("another user owns its .karr"));
    }
    let Some(repo) = checkout.repo() else { return Ok(None) };
    let (file, root) = (checkout.real_path().join(".karr"), repo.root().canonicalize()?);
    Ok(repo.tracks(file.strip_prefix(root)?)?.then_some("git tracks its .karr"))
}

fn seal_of(karr: &KarrFile) -> String {
    karr.text.as_ref().map_or_else(|| "no .karr".to_owned(), text::digest)
}

fn seal_path(config: &Config, checkout: &Checkout) -> PathBuf {
    let path = checkout.real_path().into_os_string();
    config.state_dir.join("trusted").join(text::digest(path.as_encoded_bytes()))
}
