//! The board that `init` keeps, fetches or creates, and where its cards go. A new one is shared only on request,
//! because `origin` may be public and cards often say what is wrong with the code.

use anyhow::{Result, anyhow, ensure};

use crate::board::{Board, BoardConfig};
use crate::git::Sharing;
use crate::git::sync::Namespace;
use crate::operate::wording::counted;

/// Returns the two parts of the report: what became of the board, and where its cards go.
pub fn make(
    board: &Board,
    name: &str,
    share: Option<String>,
    dry_run: bool,
) -> Result<[(&'static str, String); 2]> {
    let (repo, asked) = (board.repo(), share.map(Sharing::Through));
    match &asked {
        Some(sharing) if dry_run => repo.check_sharing(sharing)?,
        Some(sharing) => repo.set_sharing(sharing)?,
        None => {}
    }
    let cards = || anyhow::Ok(counted(board.snapshot()?.cards.len(), "card"));
    let is_new = !board.exists()?;
    let news = if !is_new {
        format!("kept, with {}", cards()?)
    } else if dry_run {
        "created, unless the remote has one".to_owned()
    } else if fetch(board)? {
        format!("fetched from {}, with {}", repo.require_remote()?.name(), cards()?)
    } else {
        // This comes first, so that no kill can leave a new board that goes to origin.
        if repo.sharing()?.is_none() {
            ensure!(
                !repo.has_remote() || repo.list(Namespace::FLEET.prefix)?.is_empty(),
                "this clone shares a hub through origin, and a board here would go the same way. \
                 Give --share if it may, or make the board in another clone"
            );
            repo.set_sharing(&Sharing::Local)?;
        }
        let config = BoardConfig::default()
            .with("board.name", Some(name.into()))?
            .with("defaults.status", Some("todo".into()))?;
        board.init(&config)?;
        "created".to_owned()
    };
    let remote = match asked.or(repo.sharing()?) {
        Some(Sharing::Through(name)) if dry_run => repo.remote_named(&name)?,
        None if is_new && dry_run => None,
        _ => repo.remote()?,
    };
    let whereabouts = remote
        .map_or("stay in this clone; `karr remote NAME` shares them".to_owned(), |remote| {
            format!("go to {remote}, where all its readers see them; `karr remote` changes that")
        });
    Ok([("board", format!("{name}: {news}")), ("cards", whereabouts)])
}

/// Takes the remote's board, if it has one. A second board beside it could never be merged with it.
fn fetch(board: &Board) -> Result<bool> {
    let is_there = board.remote_has_board().map_err(|error| {
        anyhow!(
            "{error:#}; it may have a board already. Try again once `git fetch` works there, or first run \
             `karr remote --none` to keep a new board in this clone"
        )
    })?;
    if is_there {
        board.pull()?;
    }
    board.exists()
}
