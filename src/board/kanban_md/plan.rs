//! What an import does with one card, given its file then and now, and the board. Pure.

use crate::board::merge::{Merged, merge_cards};
use crate::board::resolve::are_created_together;
use crate::board::{Card, parse_time};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Nothing,
    Write(Card),
    Delete,
    /// The file is gone, but the card has changed since, so it stays.
    Spare,
    /// The file's version is parked for this reason. What of it could be merged is written.
    Park {
        why: String,
        merged: Option<Card>,
    },
}

fn park(why: &str) -> Step {
    Step::Park { why: why.to_owned(), merged: None }
}

/// For a card whose file is known to have held `before`.
pub(super) fn since(before: &Card, file: Option<&Card>, board: Option<&Card>) -> Step {
    match (file, board.filter(|board| are_created_together(before, board))) {
        (Some(file), _) if file == before => Step::Nothing,
        (None, None) => Step::Nothing,
        (Some(_), None) => park("has left the board since its file was written"),
        (None, Some(board)) if says_the_same(before, board) => Step::Delete,
        (None, Some(_)) => Step::Spare,
        (Some(file), Some(board)) if before == board => Step::Write(file.clone()),
        (Some(file), Some(board)) => {
            let Merged { value, lost } = merge_cards(before, file, board);
            let merged = (value != *board).then_some(value);
            if lost.is_empty() {
                return merged.map_or(Step::Nothing, Step::Write);
            }
            let why =
                format!("was changed in its file and on the board, and the board's {} won", lost.join(", "));
            Step::Park { why, merged }
        }
    }
}

/// For a file of unknown age, and the board's card of the same id. Every edit on the board sets `updated`, so
/// while the file has the same value there, all differences are the file's.
pub(super) fn of_unknown_age(file: &Card, board: &Card) -> Step {
    if says_the_same(file, board) {
        Step::Nothing
    } else if parse_time(&file.updated) == parse_time(&board.updated) {
        Step::Write(file.clone())
    } else {
        park("differs from its file, and there is no telling which of the two was changed")
    }
}

pub(super) fn deleted_earlier() -> Step {
    park("was deleted from the board, and its file may be from before that")
}

/// Whether the two are equal but for their dates, which a file may leave to the board.
pub(super) fn says_the_same(file: &Card, board: &Card) -> bool {
    Card { created: board.created.clone(), updated: board.updated.clone(), ..file.clone() } == *board
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_in_the_file_is_applied_and_no_change_on_the_board_is_undone() {
        let before = Card { title: "Old".into(), created: "2026-02-03".into(), ..Card::default() };
        let with = |change: fn(&mut Card)| {
            let mut card = before.clone();
            change(&mut card);
            Some(card)
        };
        let (same, moved) = (with(|_| ()), with(|card| card.status = "done".into()));
        let (renamed, rival) =
            (with(|card| card.title = "New".into()), with(|card| card.title = "Rival".into()));
        let both = with(|card| (card.title, card.status) = ("New".into(), "done".into()));
        let stranger = with(|card| card.created = "2026-05-06".into());
        let step = |file: &Option<Card>, board: &Option<Card>| since(&before, file.as_ref(), board.as_ref());
        assert_eq!(step(&same, &moved), Step::Nothing);
        assert_eq!(step(&same, &None), Step::Nothing);
        assert_eq!(step(&renamed, &renamed), Step::Nothing);
        assert_eq!(step(&renamed, &same), Step::Write(renamed.clone().unwrap()));
        assert_eq!(step(&renamed, &moved), Step::Write(both.unwrap()));
        assert_eq!(step(&None, &same), Step::Delete);
        assert_eq!(step(&None, &moved), Step::Spare);
        assert_eq!(step(&None, &stranger), Step::Nothing);
        for board in [&rival, &stranger, &None] {
            assert!(matches!(step(&renamed, board), Step::Park { merged: None, .. }), "{board:?}");
        }
    }
}
