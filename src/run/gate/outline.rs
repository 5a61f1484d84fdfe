//! A board without the text of its dormant cards, which is all that an idle tick or the status needs.
//!
//! Most cards of a board are finished or in the backlog, and reading them is most of a tick's work. So the
//! status of each is remembered under the id of its commit. A commit never changes, so this cache can hide no
//! change; and the cards whose claims can expire are always read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::board::{ARCHIVED, BoardConfig, Card, CardId, Field, Snapshot};
use crate::git::{Oid, parse_oid};
use crate::run::Checkout;

/// With fewer dormant cards than this, reading them is as quick as reading the cache.
const WORTH_REMEMBERING: usize = 4;

type Dormant = BTreeMap<CardId, (Oid, String)>;

/// Whether a read also brings the stored cache up to date.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    Update,
    LeaveAlone,
}

/// The board, with only id and status for each card that is remembered as dormant.
pub fn read(checkout: &Checkout, cache: Cache) -> Result<Snapshot> {
    let Some(board) = &checkout.board else { return checkout.snapshot() };
    let known = read_cache(checkout);
    let snapshot = board.snapshot_with(|id, version, config| {
        let (known_version, status) = known.get(&id)?;
        (*known_version == version && is_dormant(status, config)).then(|| Card {
            id,
            status: status.clone(),
            ..Card::default()
        })
    })?;
    let dormant = dormant(&snapshot);
    if cache == Cache::Update && dormant != known && dormant.len() >= WORTH_REMEMBERING {
        // Without the cache the next tick is merely slower.
        let _ = files::make_dir(&checkout.private)
            .and_then(|()| files::replace(&path(checkout), to_text(&dormant)));
    }
    Ok(snapshot)
}

fn is_dormant(status: &str, config: &BoardConfig) -> bool {
    config.is_terminal(status) || config.is_held_back(status)
}

fn dormant(board: &Snapshot) -> Dormant {
    let entry = |card: &Card| Some((card.id, (*board.versions.get(&card.id)?, card.status.clone())));
    board
        .cards
        .values()
        .filter(|card| !card.blocked && is_dormant(&card.status, &board.config))
        // The digest lists the cards that runs have created.
        .filter(|card| card.field(Field::FiledBy).is_none() || board.config.is_terminal(&card.status))
        // No card may land that contains this one's commit.
        .filter(|card| card.status != ARCHIVED || card.field(Field::Commit).is_none())
        // Its pull request or its issue may have yet to be closed.
        .filter(|card| card.field(Field::Forge).is_none())
        .filter(|card| !card.status.contains('\n'))
        .filter_map(entry)
        .collect()
}

/// A line `ID COMMIT STATUS` for each card.
fn to_text(dormant: &Dormant) -> String {
    dormant.iter().map(|(id, (version, status))| format!("{id} {version} {status}\n")).collect()
}

fn read_cache(checkout: &Checkout) -> Dormant {
    let bytes = files::read_own(&path(checkout)).ok().flatten().unwrap_or_default();
    let entry = |line: &str| {
        let mut words = line.strip_suffix('\n')?.splitn(3, ' ');
        Some((words.next()?.parse().ok()?, (parse_oid(words.next()?)?, words.next()?.to_owned())))
    };
    String::from_utf8_lossy(&bytes).split_inclusive('\n').filter_map(entry).collect()
}

fn path(checkout: &Checkout) -> PathBuf {
    checkout.private.join("dormant-cards")
}
