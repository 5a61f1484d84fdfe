//! Issues in, pull requests out. Ticks poll a board's forge, and nothing listens.
//!
//! Each thing happens once, with any number of machines and kills. What has been done for a card is written on the card,
//! only the holder of a lease writes to the forge, and each post has a hidden mark by which it is found again if its
//! writer died before the card was told. A forge that is away only delays all that.

mod act;
pub mod api;
mod ci;
mod exchange;
mod intake;
mod link;
mod look;
mod memory;
mod next;
mod phase;
mod posts;
mod talk;
mod visit;
mod writers;

pub use api::{Access, examine};
pub use exchange::{check_board, is_due, poll, see_to, tell};
pub use memory::{trouble, wake};

use anyhow::Result;

use crate::base::text;

/// The hub's questions, which a writer can answer from the forge.
pub trait Mailbox {
    /// `None` if this machine does not have it, or if it has its answer.
    fn open_question(&self, id: u64) -> Option<OpenQuestion>;
    fn answer(&self, id: u64, text: &str, login: &str) -> Result<()>;
}

pub struct OpenQuestion {
    /// With its context and its options.
    pub text: String,
    /// The only answers that it takes. Empty if it takes any.
    pub choices: Vec<String>,
}

impl OpenQuestion {
    /// The answer that a reply gives, if it is one.
    fn answer_in(&self, reply: &str) -> Option<String> {
        let reply = text::printable(reply.trim());
        let chosen = self.choices.iter().find(|choice| choice.to_lowercase() == reply.to_lowercase());
        if self.choices.is_empty() { Some(reply.into_owned()) } else { chosen.cloned() }
    }
}
