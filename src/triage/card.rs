//! An issue's card on its owner's board. Boards get pushed, so it names the family and holds no sample. Its
//! tag keeps the ordinary drain away from it.

use anyhow::{Context, Result, ensure};
use tracing::info;

use super::{Issue, IssueState, board_dir, update};
use crate::base::{clock, text};
use crate::board::{
    Action, Actor, Blocker, Board, BoardConfig, Card, CardId, Snapshot, Subject, Transaction, parse_time,
};
use crate::config::{Config, TRIAGE_TAG};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::ledger::triage::Store;
use crate::run::Checkout;

pub fn board_of(config: &Config, owner: &str) -> Result<Board> {
    let dir = board_dir(config, owner)?;
    let no_board = || format!("{} holds no board; correct `triage.owners.{owner}`", dir.display());
    let board = Board::new(Repo::open(dir)?.with_context(no_board)?);
    ensure!(board.exists()?, no_board());
    Ok(board)
}

pub fn checkout_of(config: &Config, owner: &str) -> Result<Checkout> {
    Checkout::open(config, &config.candidate(board_dir(config, owner)?))
}

/// The issue's card, created unless the board has an open one: from an earlier try, or from a sweep that was
/// killed before it could note the id.
pub fn provide(board: &Board, issue: &Issue) -> Result<CardId> {
    let provided =
        board.transact(Transaction { subject: Subject::Chosen, ..Transaction::default() }, || {
            let snapshot = board.snapshot()?;
            match find(&snapshot, issue).filter(|card| !snapshot.config.is_terminal(&card.status)) {
                Some(card) => Ok(card.id),
                None => Ok(board.create(&actor(), draft(issue, &snapshot.config))?.id),
            }
        })?;
    provided.published()
}

/// By the fingerprint in its body, because a merge can give a card another id.
pub fn find<'a>(board: &'a Snapshot, issue: &Issue) -> Option<&'a Card> {
    let is_its = |card: &&Card| card.has_tag(TRIAGE_TAG) && card.body.contains(&mark(issue));
    let noted = issue.card.and_then(|id| board.cards.get(&id));
    noted
        .filter(is_its)
        .or_else(|| board.cards.values().rfind(is_its))
        .or(noted.filter(|card| card.has_tag(TRIAGE_TAG)))
}

pub fn is_finished(config: &Config, issue: &Issue) -> Result<bool> {
    let board = board_of(config, &issue.owner)?.snapshot()?;
    Ok(find(&board, issue).is_some_and(|card| board.config.is_terminal(&card.status)))
}

/// Ends the wait of a fix whose card has left review. From then on, a failure is a recurrence. After an error the next
/// sweep looks again.
pub fn note_landing(config: &Config, ledger: &Ledger, issue: &Issue) {
    let note = || {
        let board = board_of(config, &issue.owner)?.snapshot()?;
        let card = find(&board, issue);
        if card.is_some_and(|card| waits_for_a_person(card, &board.config)) {
            return Ok(());
        }
        let now = clock::now();
        let landed =
            card.and_then(|card| parse_time(card.completed.as_deref()?)).map_or(now, |at| at.min(now));
        let end_wait = |stored: &mut Issue| {
            if stored.awaits_landing {
                (stored.awaits_landing, stored.since) = (false, stored.since.max(landed));
            }
            Ok(())
        };
        ledger.write(|transaction| update(&Store(transaction), &issue.fingerprint, end_wait)).map(drop)
    };
    if issue.awaits_landing
        && let Err(error) = note()
    {
        info!("triage: cannot tell whether the fix for {} has landed: {error:#}", issue.fingerprint);
    }
}

fn waits_for_a_person(card: &Card, config: &BoardConfig) -> bool {
    !config.is_terminal(&card.status) && (card.blocked || config.handoff_status() == Some(&card.status))
}

/// Makes the card show the issue's state, in this clone only.
pub fn show_state(board: &Board, issue: &Issue) -> Result<()> {
    let Some(id) = find(&board.snapshot()?, issue).map(|card| card.id) else { return Ok(()) };
    let action = if issue.state == IssueState::Recommendation { Action::Handoff } else { Action::Move };
    let change = |card: &mut Card, config: &BoardConfig| {
        let before = card.clone();
        apply(card, config, issue)?;
        Ok(*card != before)
    };
    board.amend(id, &actor(), action, change).map(drop)
}

/// [`show_state`], published, if it is owed. After an error it stays owed, and the next sweep tries again.
/// A push that fails is made up for by the board's next pull.
pub fn settle(config: &Config, ledger: &Ledger, issue: &Issue) -> Result<()> {
    let (board, checkout) = (board_of(config, &issue.owner)?, checkout_of(config, &issue.owner)?);
    if issue.unsettled {
        checkout.owe_push();
        show_state(&board, issue)?;
        ledger.write(|transaction| {
            update(&Store(transaction), &issue.fingerprint, |stored| {
                // An outcome that it has got meanwhile is still owed to the card.
                if stored.since == issue.since {
                    stored.unsettled = false;
                }
                Ok(())
            })
        })?;
    }
    checkout.publish();
    Ok(())
}

fn apply(card: &mut Card, config: &BoardConfig, issue: &Issue) -> Result<()> {
    let note = issue.note.as_deref().unwrap_or("no reason was given");
    if card.blocker == our_block() {
        card.unblock();
    }
    let is_closed = config.is_terminal(&card.status);
    let target = match issue.state {
        IssueState::Skipped | IssueState::Running => return Ok(()),
        IssueState::Queued => Some(waiting_status(config)),
        IssueState::Failed => is_closed.then(|| waiting_status(config)),
        IssueState::Recommendation => config.handoff_status(),
        IssueState::Fixed | IssueState::Recurred | IssueState::ResolvedNoise | IssueState::Ignored => {
            (!is_closed).then(|| config.final_status())
        }
    };
    if let Some(target) = target {
        card.move_released(config, target, clock::now())?;
    }
    // Whoever looks at it next must be able to take it.
    card.release();
    match issue.state {
        IssueState::Queued => card.unblock(),
        IssueState::Failed => {
            card.block_as(our_block(), format!("triage: {}", text::one_line(text::head(note, 300))))
        }
        IssueState::Recommendation if target.is_none() => {
            card.block_as(our_block(), "triage: a recommendation waits")
        }
        _ => {}
    }
    let entry = issue.note.as_ref().map_or_else(String::new, |note| format!("\n\n{}", text::fence(note)));
    let entry = format!("Triage: {}{entry}", issue.state);
    if !card.body.ends_with(&entry) {
        card.append_note(&entry);
    }
    Ok(())
}

fn draft(issue: &Issue, config: &BoardConfig) -> Card {
    let kind = if issue.escalated_from.is_some() { "Escalation" } else { "Triage" };
    let title = format!("{kind}: {}: {}", text::head(&issue.surface, 40), text::head(&issue.family, 100));
    let body = format!(
        "A failure that was reported to triage. `karr-foundation triage show {}` has its samples.\n\n{}\n\n{}",
        issue.fingerprint,
        text::fence(&format!(
            "owner:   {}\nsurface: {}\nfamily:  {}",
            issue.owner, issue.surface, issue.family
        )),
        mark(issue),
    );
    let (status, tags) = (waiting_status(config).to_owned(), vec![TRIAGE_TAG.to_owned()]);
    Card { status, tags, body, ..Card::draft(title, config) }
}

fn mark(issue: &Issue) -> String {
    format!("Fingerprint: {}", issue.fingerprint)
}

fn waiting_status(config: &BoardConfig) -> &str {
    config.promotion_status().unwrap_or(&config.default_status)
}

fn actor() -> Actor {
    Actor { claim: Some(TRIAGE_TAG.to_owned()), ..Actor::foundation() }
}

fn our_block() -> Blocker {
    Blocker::Job(TRIAGE_TAG.to_owned())
}
