//! A board without the text of its dormant cards, which is all that an idle tick or the status needs.
//!
//! Most cards of a board are finished or in the backlog, and reading them is most of a tick's work. So the
//! status of each is remembered under the id of its commit. A commit never changes, so this memory can hide no
//! change; and the cards whose claims can expire are always read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::board::{self, Board, Card, CardId, Snapshot};
use crate::git::Oid;
use crate::run::Site;

/// With fewer dormant cards than this, reading them is as quick as reading the memory.
const WORTH_REMEMBERING: usize = 4;

type Dormant = BTreeMap<CardId, (Oid, String)>;

/// The board, with only id and status for each card that is remembered as dormant.
pub fn read(site: &Site, remember: bool) -> Result<Snapshot> {
    let Some(board) = &site.board else { return site.snapshot() };
    let known = recall(site);
    let snapshot = outline(board, &known)?;
    let dormant = dormant(&snapshot);
    if remember && dormant != known && dormant.len() >= WORTH_REMEMBERING {
        // Without the memory the next tick is merely slower.
        let _ = files::make_dir(&site.private).and_then(|()| files::replace(&path(site), to_text(&dormant)));
    }
    Ok(snapshot)
}

fn outline(board: &Board, known: &Dormant) -> Result<Snapshot> {
    let mut refs = board.repo().list("refs/karr/")?;
    let (fingerprint, config) = (board::fingerprint_of(&refs), board.config()?);
    let mut skipped = Vec::new();
    for (id, (version, status)) in known {
        let name = format!("refs/karr/tasks/{id}/data");
        if refs.get(&name) == Some(version) && (config.is_terminal(status) || config.is_held_back(status)) {
            refs.remove(&name);
            skipped.push((*version, Card { id: *id, status: status.clone(), ..Card::default() }));
        }
    }
    let mut snapshot = Snapshot { fingerprint, ..board.snapshot_of(&refs)? };
    for (version, card) in skipped {
        snapshot.versions.insert(card.id, version);
        snapshot.cards.insert(card.id, card);
    }
    Ok(snapshot)
}

fn dormant(board: &Snapshot) -> Dormant {
    let is_dormant = |card: &&Card| {
        !card.blocked && (board.config.is_terminal(&card.status) || board.config.is_held_back(&card.status))
    };
    let entry = |card: &Card| Some((card.id, (*board.versions.get(&card.id)?, card.status.clone())));
    board
        .cards
        .values()
        .filter(is_dormant)
        .filter(|card| !card.status.contains('\n'))
        .filter_map(entry)
        .collect()
}

/// A line `ID COMMIT STATUS` for each card.
fn to_text(dormant: &Dormant) -> String {
    dormant.iter().map(|(id, (version, status))| format!("{id} {version} {status}\n")).collect()
}

fn recall(site: &Site) -> Dormant {
    let bytes = files::read_own(&path(site)).ok().flatten().unwrap_or_default();
    let entry = |line: &str| {
        let mut words = line.strip_suffix('\n')?.splitn(3, ' ');
        Some((words.next()?.parse().ok()?, (words.next()?.parse().ok()?, words.next()?.to_owned())))
    };
    String::from_utf8_lossy(&bytes).split_inclusive('\n').filter_map(entry).collect()
}

fn path(site: &Site) -> PathBuf {
    site.private.join("dormant-cards")
}
