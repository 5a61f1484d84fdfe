//! What happens when an agent says that a card is finished, and the worktree that it did the work in.

mod hidden_files;
mod verify;
mod worktrees;
