//! Cards that wait for an answer: blocked when the question is asked, and given the answer by a tick.
//!
//! The note in a card's body is the proof that it has its answer, so two machines do not both append it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use tracing::{info, warn};

use super::question::{Effect, Question, QuestionId, WaitingCard};
use crate::base::clock::{self, DAY, Time};
use crate::base::{files, text};
use crate::board::{Action, Actor, Blocker, Board, Card, CardId};
use crate::config::{Config, board_name};
use crate::git::Repo;
use crate::hub::store::Hub;
use crate::run::{Checkout, enter_board};

/// For this long after an answer, its card is still checked for a block that has arrived late.
const LATE_BLOCK_DAYS: u32 = 3;

/// A card that exists, and that a question is about to block.
pub struct CardAtHand {
    board: Board,
    id: CardId,
}

impl CardAtHand {
    /// `board` is the one that `dir` is in, if any.
    pub fn find(board: Option<Board>, dir: &Path, id: CardId) -> Result<CardAtHand> {
        let no_board =
            || format!("{} is in no board; run `ask --card` in the card's repository", dir.display());
        let board = board.with_context(no_board)?;
        if !board.exists()? {
            bail!(no_board());
        }
        if board.card(id)?.is_none() {
            bail!("there is no card {id} in {}; `karr list` shows its cards", board.repo().root().display());
        }
        Ok(CardAtHand { board, id })
    }

    /// A linked worktree may be gone by the time of the answer, so this names the main checkout.
    pub fn address(&self) -> Result<WaitingCard> {
        let repo = self.board.repo();
        let main = Repo::open(repo.common_dir())?;
        let root = main.as_ref().map_or(repo.root(), Repo::root);
        Ok(WaitingCard { id: self.id, repo: root.to_owned(), board_id: self.board.id() })
    }

    /// The block is written first and published after, so that a remote that is away cannot keep it from holding.
    pub fn block(&self, config: &Config, question: &Question, actor: &Actor) -> Result<()> {
        let reason = format!(
            "waiting for the answer to question #{}: {}",
            question.id,
            text::head(&text::one_line(&question.text), 200)
        );
        let block = |card: &mut Card, _: &_| {
            card.block_as(Blocker::Question(question.id), &reason);
            Ok(true)
        };
        let failed = || format!("question #{} was asked, but card {} is not blocked", question.id, self.id);
        self.board.amend(self.id, actor, Action::Edit, block).with_context(failed)?.with_context(failed)?;
        publish(config, &self.board)
    }
}

/// Appends each settled question to its card, and lifts the block once the card waits for no other.
pub fn give_answers_to_cards(hub: &Hub, config: &Config, questions: &[Question], now: Time) -> Result<()> {
    // This file lists the answers that were given. It saves opening the boards at every tick, and keeps a note
    // that a person has deleted from coming back.
    let path = hub.repo.private_dir().join("answers-given");
    let remembered = String::from_utf8_lossy(&files::read_own(&path)?.unwrap_or_default()).into_owned();
    let given_before: BTreeSet<String> = remembered.lines().map(str::to_owned).collect();
    let mut given = BTreeSet::new();
    for question in questions {
        let (Some(card), Some(note)) = (&question.card, note(question, now)) else { continue };
        let key = text::digest(&note);
        let is_given = given_before.contains(&key);
        // The block travels with the board and the answer with the hub, so the block may come second.
        let settled = question.answer.as_ref().map_or(question.deadline, |answer| answer.answered);
        let is_recent = settled.is_some_and(|settled| clock::between(settled, now) < DAY * LATE_BLOCK_DAYS);
        let is_free = |on_board: &Card| is_free(on_board, card, questions, now);
        let serve = |board: Board| {
            let _board = enter_board(board.repo().root());
            give(config, &board, card, (!is_given).then_some(&note), is_free)
                .inspect_err(|error| {
                    warn!(
                        "the answer to question #{} has not reached card {} yet: {error:#}",
                        question.id, card.id
                    )
                })
                .is_ok()
        };
        let is_served = (!is_given || is_recent) && locate(config, card).is_some_and(serve);
        if is_given || is_served {
            given.insert(key);
        }
    }
    if given != given_before {
        files::make_dir(&hub.repo.private_dir())?;
        files::replace(&path, Vec::from_iter(given).join("\n"))?;
    }
    Ok(())
}

/// Whether the card's block is a question's and has served its purpose. A block for any other reason is
/// somebody's decision, and one for a question that has not arrived here yet is still needed.
fn is_free(card: &Card, address: &WaitingCard, questions: &[Question], now: Time) -> bool {
    let is_about_it = |other: &WaitingCard| {
        other.id == address.id
            && other.board_id == address.board_id
            && (other.board_id.is_some() || other.repo == address.repo)
    };
    let holds_it =
        |question: &Question| question.card.as_ref().is_some_and(is_about_it) && !question.is_settled(now);
    awaited(card).is_some_and(|id| questions.iter().any(|question| question.id == id))
        && !questions.iter().any(holds_it)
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

fn give(
    config: &Config,
    board: &Board,
    address: &WaitingCard,
    note: Option<&String>,
    is_free: impl Fn(&Card) -> bool,
) -> Result<()> {
    if note.is_none() && !board.card(address.id)?.is_some_and(|card| is_free(&card)) {
        return Ok(());
    }
    board.pull()?;
    let actor = Actor::foundation();
    let changed = board.amend(address.id, &actor, Action::Edit, |card, _| {
        let before = card.clone();
        if let Some(note) = note.filter(|note| !card.body.contains(*note)) {
            card.append_note(note);
        }
        if is_free(card) {
            card.unblock();
        }
        Ok(*card != before)
    })?;
    if changed.is_some() {
        info!("card {} in {} has its answer", address.id, board.repo().root().display());
        publish(config, board)?;
    }
    Ok(())
}

/// This machine's copy of the card's board. A question can name any path, so one that the config does not
/// cover counts only if the card there is really waiting.
fn locate(config: &Config, address: &WaitingCard) -> Option<Board> {
    let open = |path: &Path| {
        let board = Board::new(Repo::open(path).ok()??);
        (board.exists().ok()? && (address.board_id.is_none() || board.id() == address.board_id))
            .then_some(board)
    };
    let at_same_path = || config.covering(&address.repo).and_then(|covered| open(&covered.path));
    let at_another_path = || {
        address.board_id.as_ref()?;
        let mut paths: Vec<PathBuf> =
            config.candidates().0.into_iter().map(|candidate| candidate.path).collect();
        paths.sort_by_cached_key(|path| board_name(path) != board_name(&address.repo));
        paths.iter().find_map(|path| open(path))
    };
    let has_waiting_card =
        |board: &Board| board.card(address.id).ok().flatten().is_some_and(|card| awaited(&card).is_some());
    at_same_path().or_else(at_another_path).or_else(|| open(&address.repo).filter(has_waiting_card))
}

/// The question that the card is blocked for.
fn awaited(card: &Card) -> Option<QuestionId> {
    if let Blocker::Question(id) = card.blocker { Some(id) } else { None }
}

/// A push that fails now is made up for by a later tick.
fn publish(config: &Config, board: &Board) -> Result<()> {
    Checkout::open(config, &config.candidate(board.repo().root()))?.publish();
    Ok(())
}
