//! What kind of write is made to a card, and by whom. The activity log records both.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Create,
    Edit,
    Move,
    Pick,
    Handoff,
    Archive,
    Delete,
    Needs,
}

impl Action {
    pub const NAMES: [&str; 8] = ["create", "edit", "move", "pick", "handoff", "archive", "delete", "needs"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// Who is writing.
#[derive(Clone, Debug)]
pub struct Actor {
    /// Part of the log ref's name, such as `user` or `agent`.
    pub role: String,
    /// The name for the log. Without one it is the card's claimant, or else git's user.
    pub claim: Option<String>,
}

impl Actor {
    /// This program, acting on its own.
    pub fn foundation() -> Actor {
        Actor { role: "foundation".to_owned(), claim: Some("karr-foundation".to_owned()) }
    }
}
