//! What happens when an agent says that a card is finished, and the worktree that it did the work in.

mod verify;
mod worktrees;
