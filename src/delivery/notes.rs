//! The form of the notes that a delivery leaves on its card.

use crate::base::clock;

pub(super) fn dated(note: &str) -> String {
    format!("{} {note}", clock::now().format("%Y-%m-%d %H:%M:%S"))
}
