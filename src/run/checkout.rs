//! The owner's checkout, or any other directory in which work may happen: its repository, its names, and where
//! our own files about it go.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::{files, host, text};
use crate::board::{self, Board, CardId, Snapshot};
use crate::config::{BoardSettings, Candidate, Config, Reach, board_name};
use crate::git::Repo;
use crate::sandbox::Site;
use crate::workspace::Workspaces;

/// `.karr` is among them because a committed one runs on every clone, and needs trust there.
const OWN_FILES: [&str; 4] = [".karr", ".karr.lock", ".karr.log*", ".karr.state*"];

/// Holds the claim name, and the host and path that it was made from.
const CLAIM_FILE: &str = "claim-name";

pub struct Checkout {
    /// As discovered.
    pub path: PathBuf,
    pub reach: Reach,
    /// `None` outside git, where a `.karr` can still run a command.
    pub board: Option<Board>,
    /// Locks and run records. Linked worktrees share it, and `git clean` does not reach it.
    pub private: PathBuf,
}

impl Checkout {
    pub fn open(config: &Config, candidate: &Candidate) -> Result<Checkout> {
        let Candidate { path, reach } = candidate.clone();
        let repo = match Repo::open(&path)? {
            None if path.join(".karr").exists() => Repo::discover(&path)?,
            repo => repo,
        };
        let private = match &repo {
            Some(repo) => repo.private_dir(),
            None => config.state_dir.join("plain").join(key(&path)),
        };
        Ok(Checkout { path, reach, board: repo.map(Board::new), private })
    }

    pub fn is_board(&self) -> Result<bool> {
        let has_refs = || self.board.as_ref().map_or(Ok(false), Board::exists);
        Ok(self.path.join(".karr").symlink_metadata().is_ok() || has_refs()?)
    }

    pub fn name(&self) -> String {
        board_name(&self.path)
    }

    pub fn real_path(&self) -> PathBuf {
        real(&self.path)
    }

    /// A file name for this board's things in the state directory.
    pub fn key(&self) -> String {
        key(&self.path)
    }

    pub fn repo(&self) -> Option<&Repo> {
        self.board.as_ref().map(Board::repo)
    }

    pub fn has_remote(&self) -> bool {
        self.shared_board().is_some()
    }

    /// The board, if it has a remote.
    pub fn shared_board(&self) -> Option<&Board> {
        self.board.as_ref().filter(|board| board.repo().has_remote())
    }

    /// `None` outside git.
    pub fn workspaces<'a>(&'a self, config: &'a Config, settings: &BoardSettings) -> Option<Workspaces<'a>> {
        Some(Workspaces::of(self.board.as_ref()?, self.site(config, settings)))
    }

    pub fn site<'a>(&'a self, config: &'a Config, settings: &BoardSettings) -> Site<'a> {
        let settings = settings.sandbox.clone();
        Site { config, settings, checkout: &self.path, repo: self.repo(), key: self.key() }
    }

    pub fn log(&self) -> PathBuf {
        self.path.join(".karr.log")
    }

    /// Where the output goes when a card is worked in a directory of its own.
    pub fn card_log(&self, config: &Config, card: CardId) -> PathBuf {
        config.state_dir.join("logs").join(self.key()).join(format!("{card}.log"))
    }

    /// Has a file `ID.json` for each card that a run has submitted, until its delivery is over.
    pub fn submitted_dir(&self) -> PathBuf {
        self.private.join("submitted")
    }

    /// Held by the one process of this clone that deals with its forge.
    pub fn forge_lock(&self) -> PathBuf {
        self.private.join("forge.lock")
    }

    pub fn submitted(&self) -> BTreeSet<CardId> {
        let card = |file: PathBuf| file.file_name()?.to_str()?.strip_suffix(".json")?.parse().ok();
        files::entries(&self.submitted_dir()).filter_map(card).collect()
    }

    /// `BASE-xyz`: the same on every run for one host and board, so a run can go on with the last one's card.
    /// A board that was renamed keeps the name that it had.
    pub fn claim_name(&self) -> String {
        let (host, path) = (host::name(), self.real_path());
        let remembered = files::read_own(&self.private.join(CLAIM_FILE)).ok().flatten().unwrap_or_default();
        if let [name, on_host, at] =
            String::from_utf8_lossy(&remembered).splitn(3, '\n').collect::<Vec<_>>()[..]
            && on_host == host
            && !Path::new(at).exists()
        {
            return name.to_owned();
        }
        let digest = text::digest([host.as_bytes(), b"\0", path.as_os_str().as_bytes()].concat());
        let number = u32::from_str_radix(&digest[..8], 16).unwrap_or_default();
        let suffix: String =
            [1, 36, 36 * 36].iter().filter_map(|unit| char::from_digit(number / unit % 36, 36)).collect();
        format!("{}-{suffix}", board::agent_name(self.repo().map_or(&path, Repo::root)))
    }

    pub(super) fn remember_claim_name(&self) -> Result<()> {
        let (file, name) = (self.private.join(CLAIM_FILE), self.claim_name() + "\n");
        if files::read_own(&file)?.is_some_and(|remembered| remembered.starts_with(name.as_bytes())) {
            return Ok(());
        }
        files::replace(&file, format!("{name}{}\n{}", host::name(), self.real_path().display()))
    }

    /// Outside git: no cards, and the empty fingerprint that Perl gives such a directory.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.board.as_ref().map_or_else(|| Ok(Snapshot::default()), Board::snapshot)
    }

    /// Keeps our files out of `git add -A`.
    pub fn exclude_own_files(&self) -> Result<()> {
        self.repo().map_or(Ok(()), |repo| repo.exclude(&OWN_FILES))
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn key(path: &Path) -> String {
    let path = real(path);
    format!(
        "{}-{}",
        text::head(&board::agent_name(&path), 60),
        &text::digest(path.as_os_str().as_bytes())[..12]
    )
}
