//! Migrates the checks that a killed pass of format 1 still owed into stored deliveries.
//!
//! Such a pass let its agent move cards itself, and noted how each had stood before. Each card that it finished is
//! put back as it stood, and submitted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Delivery, Origin, Stage, Store};
use crate::base::{clock, files};
use crate::board::{Action, CardId};
use crate::config::Workspace;
use crate::exec::Place;
use crate::run::confinement::Launcher;
use crate::run::lease::Lease;
use crate::run::record::Record;
use crate::run::{Handling, Pass, Standing};

#[derive(Deserialize)]
enum Owed {
    /// The agent was running. The record's lock lists its writes, of which the first few are earlier runs'.
    Running {
        before: BTreeMap<CardId, Before>,
        journal_lines: usize,
    },
    Deliveries(Vec<Finished>),
}

#[derive(Deserialize)]
struct Finished {
    card: CardId,
    before: Before,
    is_verified: bool,
}

#[derive(Clone, Deserialize)]
struct Before {
    status: String,
    claimed_by: Option<String>,
    claimed_at: Option<String>,
    completed: Option<String>,
}

#[derive(Deserialize)]
struct Placement {
    dir: PathBuf,
    claim: String,
    branch: Option<String>,
    env: Vec<(String, String)>,
}

/// Does nothing for a record of today's format.
pub fn migrate(pass: &mut Pass, record: &mut Record) -> Result<()> {
    let (Some(owed), Some(placement)) = (&record.notes.debt, &record.notes.placement) else { return Ok(()) };
    let damaged = || format!("the record {} is damaged", record.path().display());
    let placement = Placement::deserialize(placement).with_context(damaged)?;
    let finished = match serde_json::from_value(owed.clone()).with_context(damaged)? {
        Owed::Deliveries(finished) => finished,
        Owed::Running { before, journal_lines } => written_to(record, before, journal_lines)?,
    };
    for Finished { card: id, before, is_verified } in finished {
        let (board, settings) = (&pass.facts.board, &pass.facts.settings);
        let is_finished = |status: &str| board.config.means_finished(status, &settings.skip_statuses);
        let Some(found) =
            board.cards.get(&id).filter(|card| is_finished(&card.status) && card.status != before.status)
        else {
            continue;
        };
        let mut place = Place { dir: placement.dir.clone(), ..pass.place(Some(id), &placement.env) };
        let mut workspace = Workspace::Checkout;
        if let Some(branch) = &placement.branch {
            (place, workspace) = (place.with("KARR_BRANCH", branch), Workspace::Worktree);
        }
        let is_anothers = settings.skip_tags.iter().any(|tag| found.has_tag(tag));
        let handling = if is_anothers { Handling::ByTheCaller } else { Handling::ByTheBoard };
        let lease = Lease::new(id, &record.id, &placement.claim, settings);
        let run = Origin::new(place, (workspace, Launcher::Owner), settings, Some(lease), handling);

        // In a worktree it was a directory that passed, so its commit has yet to.
        let has_passed = workspace == Workspace::Checkout && (is_verified || settings.verify.is_none());
        let mut card = found.clone();
        if !has_passed {
            Before {
                status: card.status,
                claimed_by: card.claimed_by,
                claimed_at: card.claimed_at,
                completed: card.completed,
            } = before;
        }
        let standing = Standing::of(&card, &board.config, &placement.claim, clock::now());
        let mut delivery =
            Delivery::new(id, standing, &found.status, (&board.config, &settings.skip_statuses), run);
        if has_passed {
            delivery.stage = Stage::Shipping;
        }
        // A kill after this leaves the record as it is, so all of it is done again before the delivery goes on.
        Store::of(pass.checkout).save(&delivery)?;
        pass.amend(id, Action::Move, |now, _| {
            Ok(now == found && std::mem::replace(now, card.clone()) != card)
        })?;
    }
    record.notes.unsaved = placement.branch.is_some().then_some(placement.dir);
    (record.notes.debt, record.notes.placement) = (None, None);
    record.save()
}

/// The assigned card and those that the agent wrote to, each as it stood when the run began.
fn written_to(
    record: &Record,
    before: BTreeMap<CardId, Before>,
    earlier_lines: usize,
) -> Result<Vec<Finished>> {
    let journal = files::read_own(record.path())?.unwrap_or_default();
    let journal = String::from_utf8_lossy(&journal);
    let writes = journal.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let written: Vec<CardId> =
        writes.skip(earlier_lines).filter_map(|write| write["task_id"].as_u64()).collect();
    let is_its = |card: &CardId| written.contains(card) || record.notes.running.card == Some(*card);
    let cards = before.into_iter().filter(|(card, _)| is_its(card));
    Ok(cards.map(|(card, before)| Finished { card, before, is_verified: false }).collect())
}
