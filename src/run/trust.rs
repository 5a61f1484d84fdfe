//! A board runs only with a `.karr` that its owner stands behind. It waits for `trust` if somebody else may have
//! written that file: a stranger whose clone or archive lies in a scanned directory, a committer, or a run.
//!
//! For each board we keep the *seal* of the last `.karr` that was accepted, which is a digest of its text.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use tracing::{info, warn};

use super::{Checkout, record};
use crate::base::{files, text};
use crate::config::{Config, KarrFile, Reach, own_command};

/// Follows the seal of a file that git tracked. Format 1 had only the seal.
const TRACKED: &str = " tracked";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    FetchedCards,
    AnothersFile,
    Tracked,
    Appeared,
    Changed,
    ChangedDuringRun,
}

/// What is known of a board whose `.karr` is not the one that was accepted last.
#[derive(Clone, Copy)]
struct Facts {
    reach: Reach,
    earlier: Earlier,
    /// What suggests that somebody else wrote what it would run.
    origin: Option<Doubt>,
}

/// The last `.karr` that was accepted for a board.
struct Accepted {
    seal: String,
    file: Earlier,
}

/// What was accepted for a board before.
#[derive(Clone, Copy, PartialEq)]
enum Earlier {
    /// No tick has looked at this config's boards yet.
    NoTick,
    Absent,
    OwnFile,
    TrackedFile,
}

fn judge(Facts { reach, earlier, origin }: Facts) -> Option<Doubt> {
    match (reach, earlier) {
        (_, Earlier::TrackedFile) => Some(Doubt::Changed),
        (_, Earlier::OwnFile) if origin == Some(Doubt::Tracked) => Some(Doubt::Changed),
        (Reach::Listed, _) => None,
        (Reach::Scanned, Earlier::OwnFile) => origin.and(Some(Doubt::Changed)),
        (Reach::Scanned, Earlier::NoTick) => origin,
        (Reach::Scanned, Earlier::Absent) => origin.or(Some(Doubt::Appeared)),
    }
}

impl Doubt {
    /// Why the board may not run, with the remedy.
    pub fn explain(self, config: &Config, checkout: &Checkout) -> String {
        let why = match self {
            Doubt::FetchedCards => "its cards came with a clone and it has no .karr",
            Doubt::AnothersFile => "another user owns its .karr",
            Doubt::Tracked => "git tracks its .karr",
            Doubt::Appeared => "it is new in a scanned directory",
            Doubt::Changed => "its .karr has changed since it was trusted",
            Doubt::ChangedDuringRun => "its .karr changed during a run that could write it",
        };
        let trust = own_command(config, &format!("trust {}", text::quote_path(&checkout.path)));
        format!("not trusted, as {why}; read it, then run `{trust}`")
    }
}

/// What is stored about one board.
pub struct Trust<'a> {
    config: &'a Config,
    checkout: &'a Checkout,
    path: PathBuf,
}

impl<'a> Trust<'a> {
    pub fn of(config: &'a Config, checkout: &'a Checkout) -> Trust<'a> {
        Trust { config, checkout, path: stored_as(config, &checkout.real_path()) }
    }

    /// Why the board may not run with this `.karr`. Changes nothing.
    pub fn doubt(&self, karr: &KarrFile) -> Result<Option<Doubt>> {
        let seal = seal_of(karr);
        for watch in self.watches() {
            if read(&watch)?.is_some_and(|before| before != seal) {
                return Ok(Some(Doubt::ChangedDuringRun));
            }
        }
        let earlier = match self.stored()? {
            Some(accepted) if accepted.seal == seal => return Ok(None),
            Some(accepted) => accepted.file,
            None if first_tick(self.config).exists() => Earlier::Absent,
            None => Earlier::NoTick,
        };
        Ok(judge(Facts { reach: self.checkout.reach, earlier, origin: self.origin(karr)? }))
    }

    /// Whether it has turned up in a scanned directory and was never accepted. Nothing in such a directory may be
    /// acted on, not even git's settings.
    pub fn is_stranger(&self) -> bool {
        self.checkout.reach == Reach::Scanned
            && matches!(self.stored(), Ok(None))
            && first_tick(self.config).exists()
    }

    /// Stores the seal of a `.karr` that raises no doubt, so that a later change to it can.
    pub fn remember(&self) {
        let remember = || {
            let karr = KarrFile::read(&self.checkout.path)?;
            let is_known = self.stored()?.is_some_and(|accepted| accepted.seal == seal_of(&karr));
            if !is_known && self.doubt(&karr)?.is_none() { self.store(&karr) } else { Ok(()) }
        };
        // Whatever is wrong with the file or the state directory is reported by those who need them.
        remember().unwrap_or_else(|error: anyhow::Error| info!("{error:#}"));
    }

    /// The owner's word for this `.karr`. A run that is still going on is watched from here.
    pub fn grant(&self, karr: &KarrFile) -> Result<()> {
        for watch in self.watches() {
            if record::is_alive(self.checkout, &watch.file_name().unwrap_or_default().to_string_lossy()) {
                files::replace(&watch, seal_of(karr))?;
            } else {
                files::remove(&watch)?;
            }
        }
        self.store(karr)
    }

    /// Notes the `.karr` as it is before a command of this pass that could write it. The note outlasts a kill.
    pub(super) fn watch(&self, pass: &str) -> Result<()> {
        let path = self.watch_dir().join(pass);
        if !path.exists() {
            files::make_dir(&self.watch_dir())?;
            files::replace(&path, seal_of(&KarrFile::read(&self.checkout.path)?))?;
        }
        Ok(())
    }

    /// Ends the watch once the pass's processes are gone. If the file has changed, the note stays as the evidence.
    pub(super) fn end_watch(&self, pass: &str) {
        let path = self.watch_dir().join(pass);
        let end = || match (read(&path)?, KarrFile::read(&self.checkout.path)) {
            (Some(before), Ok(karr)) if before == seal_of(&karr) => files::remove(&path),
            _ => Ok(()),
        };
        end().unwrap_or_else(|error| warn!("{error:#}"));
    }

    /// Ends the watches of the passes that were killed, once their processes have been ended.
    pub fn end_dead_watches(&self) {
        let passes = self.watches().filter_map(|watch| Some(watch.file_name()?.to_str()?.to_owned()));
        passes.filter(|pass| !record::is_alive(self.checkout, pass)).for_each(|pass| self.end_watch(&pass));
    }

    /// Under `scan`, the seal of another directory that was in this place does not count.
    fn stored(&self) -> Result<Option<Accepted>> {
        let Some(text) = read(&self.path)? else { return Ok(None) };
        let (line, birth) = text.split_once('\n').unwrap_or((&text, ""));
        if self.checkout.reach == Reach::Scanned && !birth.is_empty() && birth != self.birth() {
            return Ok(None);
        }
        Ok(Some(match line.strip_suffix(TRACKED) {
            Some(seal) => Accepted { seal: seal.to_owned(), file: Earlier::TrackedFile },
            None => Accepted { seal: line.to_owned(), file: Earlier::OwnFile },
        }))
    }

    fn store(&self, karr: &KarrFile) -> Result<()> {
        let tracked = if karr.text.is_some() && self.is_tracked()? { TRACKED } else { "" };
        self.path.parent().map(files::make_dir).transpose()?;
        files::replace(&self.path, format!("{}{tracked}\n{}", seal_of(karr), self.birth()))
    }

    /// When the directory was made, which tells it from any other. Empty if the file system does not know.
    fn birth(&self) -> String {
        let made = || self.checkout.path.metadata().ok()?.created().ok()?.duration_since(UNIX_EPOCH).ok();
        made().map(|made| made.as_nanos().to_string()).unwrap_or_default()
    }

    fn origin(&self, karr: &KarrFile) -> Result<Option<Doubt>> {
        if karr.text.is_none() {
            let was_fetched = self.checkout.board.as_ref().is_some_and(|board| board.arrived_by_auto_fetch());
            return Ok(was_fetched.then_some(Doubt::FetchedCards));
        }
        if self.is_tracked()? {
            return Ok(Some(Doubt::Tracked));
        }
        let me = nix::unistd::geteuid().as_raw();
        let is_anothers = karr.path.symlink_metadata()?.uid() != me || karr.path.metadata()?.uid() != me;
        Ok(is_anothers.then_some(Doubt::AnothersFile))
    }

    fn is_tracked(&self) -> Result<bool> {
        let Some(repo) = self.checkout.repo() else { return Ok(false) };
        let (file, root) = (self.checkout.real_path().join(".karr"), repo.root().canonicalize()?);
        repo.tracks(file.strip_prefix(root)?)
    }

    fn watch_dir(&self) -> PathBuf {
        self.path.with_extension("watched")
    }

    /// Each is named after its pass. A draft that a kill has left has an extension.
    fn watches(&self) -> impl Iterator<Item = PathBuf> {
        files::entries(&self.watch_dir()).filter(|watch| watch.extension().is_none())
    }
}

/// Notes that a tick has seen the boards that were there from the start. Later ones under `scan` need trust.
pub fn note_first_tick(config: &Config) {
    let path = first_tick(config);
    if config.found && !path.exists() {
        let noted = path.parent().map(files::make_dir).transpose().and_then(|_| files::replace(&path, ""));
        noted.unwrap_or_else(|error| info!("{error:#}"));
    }
}

fn first_tick(config: &Config) -> PathBuf {
    // Its directory, since the file itself may become a link into a repository of dotfiles.
    let dir = config.path.parent().and_then(|dir| dir.canonicalize().ok()).unwrap_or_default();
    stored_as(config, &dir.join(config.path.file_name().unwrap_or_default())).with_extension("ticked")
}

fn stored_as(config: &Config, real: &Path) -> PathBuf {
    config.state_dir.join("trusted").join(text::digest(real.as_os_str().as_bytes()))
}

fn read(path: &Path) -> Result<Option<String>> {
    Ok(files::read_own(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn seal_of(karr: &KarrFile) -> String {
    karr.text.as_ref().map_or_else(|| "no .karr".to_owned(), text::digest)
}
