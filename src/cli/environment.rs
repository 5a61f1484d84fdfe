//! What the environment says about whoever runs a command, and which board that command is in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Invocation;
use super::asking::serving;
use crate::board::{Actor, Board};
use crate::config::{BoardSettings, KarrFile, Workspace};
use crate::git::Repo;
use crate::run::trust::Trust;
use crate::run::{Asker, Checkout};
use crate::workspace;

const ONLY_KNOWN_BOARDS: &str =
    "a confined run reaches only the boards of this machine's config. Leave that option out";

/// An environment variable; empty is as good as unset.
pub fn variable(name: &str) -> Option<String> {
    serving::variable(name).unwrap_or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
}

/// `claim` is the name for the activity log, if the command was given one.
pub fn actor(claim: Option<&String>) -> Actor {
    Actor { role: variable("KARR_ROLE").unwrap_or_else(|| "user".to_owned()), claim: claim.cloned() }
}

/// A path that the user typed, as this process has to name it.
pub fn path(typed: &Path) -> PathBuf {
    serving::current_dir().map_or_else(|| typed.to_owned(), |dir| dir.join(typed))
}

/// The repository around `dir`, or else around the current directory.
pub fn find_repository(dir: Option<&Path>) -> Result<Option<Repo>> {
    let dir = dir.unwrap_or(Path::new("."));
    Repo::discover(path(dir).canonicalize().with_context(|| format!("cannot look in {}", dir.display()))?)
}

/// The board there. That of a card's worktree is the owner's. For a run, every write to it is held to its rights.
pub fn find_board(dir: Option<&Path>) -> Result<Option<Board>> {
    let found = || match find_repository(dir)? {
        Some(repo) => anyhow::Ok(workspace::owner_of(&repo)?.or(Some(repo))),
        None => Ok(None),
    };
    let Some(asker) = serving::asker() else { return Ok(found()?.map(Board::new)) };
    if asker.is_confined {
        return Ok(for_the_confined(&asker, dir)?.map(|repo| asker.board(repo, settings_of)));
    }
    // The run may have written anything into its own directory, so no repository is opened there.
    let is_at_work = |place: PathBuf| asker.place.dir.canonicalize().is_ok_and(|own| place.starts_with(own));
    let is_in_own_clone = asker.place.dir != asker.checkout
        && path(dir.unwrap_or(Path::new("."))).canonicalize().is_ok_and(is_at_work);
    let repo = match (is_in_own_clone, dir) {
        (true, _) => Repo::discover(&asker.checkout)?,
        (false, Some(_)) => found()?,
        // A run that has wandered off, or sees other paths in a container, still means its own board.
        (false, None) => {
            found().unwrap_or(None).map_or_else(|| Repo::discover(&asker.checkout), |repo| Ok(Some(repo)))?
        }
    };
    Ok(repo.map(|repo| asker.board(repo, settings_of)))
}

/// A confined run reaches its own board and the others of this machine. In any other repository, such as one that it
/// has made, a sync would run git with our rights and its settings.
fn for_the_confined(asker: &Asker, dir: Option<&Path>) -> Result<Option<Repo>> {
    let own = || Repo::discover(&asker.checkout);
    let named = path(dir.unwrap_or(Path::new(".")));
    let place = match (named.canonicalize(), dir) {
        (Ok(place), _) => place,
        (Err(_), None) => return own(),
        (Err(error), Some(dir)) => {
            return Err(error).with_context(|| format!("cannot look in {}", dir.display()));
        }
    };
    let is_in = |top: &Path| top.canonicalize().is_ok_and(|top| place.starts_with(top));
    if is_in(&asker.place.dir) {
        return own();
    }
    let config = Invocation::default().load_config()?;
    let for_triage = config.triage.iter().flat_map(|triage| triage.owners.values());
    let listed = config.hub.iter().chain(for_triage).map(|dir| config.candidate(dir));
    let known = config.candidates().0.into_iter().chain(listed).chain([config.candidate(&asker.checkout)]);
    let nearest = known.filter(|board| is_in(&board.path)).max_by_key(|board| board.path.canonicalize().ok());
    let found = nearest.map(|board| Checkout::open(&config, &board)).transpose()?;
    match found {
        Some(found) if found.repo().is_some_and(|repo| asker.is_own(repo)) => own(),
        Some(found) if !Trust::of(&config, &found).is_stranger() => Repo::discover(&found.path),
        _ if dir.is_none() => own(),
        _ => Err(asker.refuse(&format!("--dir {}", place.display()), ONLY_KNOWN_BOARDS)),
    }
}

/// For an option that names a repository. `what` is the command, for the log.
pub fn refuse_if_confined(what: &str) -> Result<()> {
    let confined = serving::asker().filter(|asker| asker.is_confined);
    confined.map_or(Ok(()), |asker| Err(asker.refuse(what, ONLY_KNOWN_BOARDS)))
}

/// Fails for a confined run, unless `repo` is its own. `what` is the command, for the log.
pub fn keep_to_own_board(repo: Option<&Repo>, what: &str) -> Result<()> {
    serving::asker().map_or(Ok(()), |asker| asker.keep_to_own(repo, what))
}

/// A board whose settings cannot be read may have any checks.
fn settings_of(board: &Path) -> BoardSettings {
    let read = || KarrFile::read(board)?.settings(&Invocation::default().load_config()?);
    read().map_or_else(
        |_| BoardSettings { workspace: Workspace::Worktree, ..BoardSettings::default() },
        |(settings, _)| settings,
    )
}
