//! Cards that wait for an answer: blocked when the question is asked, and given the answer by a tick.
//!
//! The note in a card's body is the proof that it has its answer, so two machines do not both append it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::question::{Effect, Question, WaitingCard};
use crate::base::clock::{self, Time};
use crate::base::{files, text};
use crate::board::{Action, Actor, Board, Card, CardId};
use crate::config::{Config, board_name};
use crate::git::Repo;
use crate::hub::store::Hub;

const BLOCK_REASON: &str = "waiting for the answer to question #";

/// A card that exists, and that a question is about to block.
pub struct CardAtHand {
    board: Board,
    id: CardId,
}

impl CardAtHand {
    /// Finds the card on the board that `dir` is in.
    pub fn find(dir: &Path, id: CardId) -> Result<CardAtHand> {
        let no_board =
            || format!("{} is in no board; run `ask --card` in the card's repository", dir.display());
        let board = Board::new(Repo::discover(dir)?.with_context(no_board)?);
        if !board.exists()? {
            bail!(no_board());
        }
        if board.card(id)?.is_none() {
            bail!("there is no card {id} in {}; `karr list` shows its cards", board.repo().root().display());
        }
        Ok(CardAtHand { board, id })
    }

    /// A card's own worktree may be gone by the time of the answer, so this names the main checkout.
    pub fn address(&self) -> Result<WaitingCard> {
        let repo = self.board.repo();
        let main = Repo::open(repo.common_dir())?;
        let root = main.as_ref().map_or(repo.root(), Repo::root);
        Ok(WaitingCard { id: self.id, repo: root.to_owned(), board_id: board_id(&self.board) })
    }

    /// The block is written first and published after, because an agent's sandbox may have no network.
    pub fn block(&self, question: &Question, actor: &Actor) -> Result<()> {
        let reason =
            format!("{BLOCK_REASON}{}: {}", question.id, text::head(&text::one_line(&question.text), 200));
        let block = |card: &mut Card, _: &_| {
            card.block(&reason);
            Ok(true)
        };
        let failed = || format!("question #{} was asked, but card {} is not blocked", question.id, self.id);
        self.board.amend(self.id, actor, Action::Edit, block).with_context(failed)?.with_context(failed)?;
        publish(&self.board);
        Ok(())
    }
}

/// Appends each settled question to its card, and lifts the block once the card waits for no other.
pub fn give_answers_to_cards(hub: &Hub, config: &Config, questions: &[Question], now: Time) -> Result<()> {
    // Only saves opening the boards again at every tick.
    let path = hub.repo.private_dir().join("answers-given");
    let remembered = String::from_utf8_lossy(&files::read_own(&path)?.unwrap_or_default()).into_owned();
    let given_before: BTreeSet<String> = remembered.lines().map(str::to_owned).collect();
    let mut given = BTreeSet::new();
    for question in questions {
        let (Some(card), Some(note)) = (&question.card, note(question, now)) else { continue };
        let key = hex::encode(Sha256::digest(&note));
        let waits = |other: &Question| other.card.as_ref() == Some(card) && !other.is_settled(now);
        let give = || give(config, card, &note, !questions.iter().any(waits));
        let complain = |error: anyhow::Error| {
            warn!("the answer to question #{} has not reached card {} yet: {error:#}", question.id, card.id);
            false
        };
        if given_before.contains(&key) || give().unwrap_or_else(complain) {
            given.insert(key);
        }
    }
    if given != given_before {
        files::make_dir(&hub.repo.private_dir())?;
        files::replace(&path, Vec::from_iter(given).join("\n"))?;
    }
    Ok(())
}

/// What a settled question adds to its card.
fn note(question: &Question, now: Time) -> Option<String> {
    let Effect::Settled { answer } = question.effect(now) else { return None };
    let (source, remark) = match &question.answer {
        Some(given) => (
            given.answered_by.as_ref().map_or("Answer".to_owned(), |who| format!("Answer from {who}")),
            given.note.as_ref().map(|note| format!("\nNote: {note}")).unwrap_or_default(),
        ),
        None => ("Nobody answered in time, so the default holds".to_owned(), String::new()),
    };
    let asked = question.asked.map(|time| format!(" ({})", clock::utc_stamp(time))).unwrap_or_default();
    let note = format!("Question #{}{asked}: {}\n{source}: {answer}{remark}", question.id, question.text);
    Some(note.trim_end().to_owned())
}

/// False if this machine does not have the board.
fn give(config: &Config, address: &WaitingCard, note: &str, is_last: bool) -> Result<bool> {
    let Some(board) = locate(config, address) else { return Ok(false) };
    board.pull()?;
    let actor = Actor { role: "foundation".to_owned(), claim: Some("karr-foundation".to_owned()), run: None };
    let changed = board.amend(address.id, &actor, Action::Edit, |card, _| {
        if card.body.contains(note) {
            return Ok(false);
        }
        card.append_note(note);
        // A block for any other reason is somebody's decision.
        if is_last && is_waiting(card) {
            card.unblock();
        }
        Ok(true)
    })?;
    if changed.is_some() {
        info!("card {} in {} has its answer", address.id, board.repo().root().display());
        publish(&board);
    }
    Ok(true)
}

/// This machine's copy of the card's board. A question can name any path, so one that the config does not
/// cover counts only if the card there is really waiting.
fn locate(config: &Config, address: &WaitingCard) -> Option<Board> {
    let open = |path: &Path| {
        let board = Board::new(Repo::open(path).ok()??);
        (board.exists().ok()? && (address.board_id.is_none() || board_id(&board) == address.board_id))
            .then_some(board)
    };
    let is_waiting_on =
        |board: &Board| board.card(address.id).ok().flatten().is_some_and(|card| is_waiting(&card));
    let at_same_path =
        open(&address.repo).filter(|board| config.covering(&address.repo).is_some() || is_waiting_on(board));
    at_same_path.or_else(|| {
        address.board_id.as_ref()?;
        let mut paths: Vec<PathBuf> =
            config.candidates().0.into_iter().map(|candidate| candidate.path).collect();
        paths.sort_by_cached_key(|path| board_name(path) != board_name(&address.repo));
        paths.iter().find_map(|path| open(path))
    })
}

fn is_waiting(card: &Card) -> bool {
    card.blocked && card.block_reason.as_ref().is_some_and(|reason| reason.starts_with(BLOCK_REASON))
}

fn board_id(board: &Board) -> Option<String> {
    Some(board.repo().read("refs/karr/meta/board-id").ok()??.text.trim().to_owned())
}

fn publish(board: &Board) {
    if let Err(error) = board.sync() {
        warn!(
            "cannot sync {}: {error:#}; the card's change stays in that clone",
            board.repo().root().display()
        );
    }
}
