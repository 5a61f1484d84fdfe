//! The names of a board's refs, and names made from free text.

use std::path::Path;

use super::CardId;
use crate::git::sync::Namespace;

pub(super) const BOARD: Namespace = Namespace::BOARD;

pub(super) const CONFIG: &str = "refs/karr/config";
pub(super) const NEXT_ID: &str = "refs/karr/meta/next-id";
pub(super) const BOARD_ID: &str = "refs/karr/meta/board-id";
pub(super) const ENCODING: &str = "refs/karr/meta/encoding";
pub(super) const TASKS: &str = "refs/karr/tasks/";
pub(super) const LOGS: &str = "refs/karr/log/";

/// What a board ref holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Card(CardId),
    Config,
    Log,
    NextId,
    BoardId,
    Other,
}

impl Kind {
    /// By the ref's full name, or by its name below `refs/karr/`.
    pub fn of(name: &str) -> Kind {
        match BOARD.within(name) {
            "config" => Kind::Config,
            "meta/next-id" => Kind::NextId,
            "meta/board-id" => Kind::BoardId,
            name if name.starts_with("log/") => Kind::Log,
            name => id_between(name, "tasks/", "/data").map_or(Kind::Other, Kind::Card),
        }
    }

    pub fn card(self) -> Option<CardId> {
        if let Kind::Card(id) = self { Some(id) } else { None }
    }
}

/// Whether two versions of this ref always merge, so that nobody's decision is at stake.
pub(super) fn merges_freely(name: &str) -> bool {
    matches!(Kind::of(name), Kind::Log | Kind::NextId)
}

/// A ref, by its name below `refs/karr/`, as a message calls it.
pub(super) fn describe(name: &str) -> String {
    Kind::of(name).card().map_or_else(|| BOARD.local(name), |id| format!("card {id}"))
}

/// The id in a ref's name. Only the one spelling counts, so that no card has two refs.
pub(super) fn id_between(name: &str, prefix: &str, suffix: &str) -> Option<CardId> {
    let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
    if digits == "0" || !digits.starts_with(['0', '+']) { digits.parse().ok() } else { None }
}

pub(super) fn card_ref(id: CardId) -> String {
    format!("{TASKS}{id}/data")
}

/// The text in lowercase, with one `-` for each run of anything but `a-z` and `0-9`, and none at the ends.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// The claim name of whoever works in `dir`.
pub fn agent_name(dir: &Path) -> String {
    let name = slug(&dir.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() { "agent".to_owned() } else { name }
}
