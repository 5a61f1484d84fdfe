//! One supervised pass over one board: the gate, the lock and the slot, the commands, the verdict and the
//! bookkeeping. Ticks, chains and triage all get their work done by handing a [`Job`] to a [`Scheduler`].

mod checkout;
mod gate;
mod job;
mod lease;
mod log;
mod machine;
mod pass;
mod record;
mod span;
mod state;
mod supervision;
pub mod worktree;

pub use checkout::Checkout;
pub use gate::{BoardFacts, Hold, MachineFacts, Plan, Reason, Route, pause, preview, trust, wake};
pub use job::{Job, Outcome, Pass, Source, Work, Worked};
pub use log::{board_log, card_log, rotated};
pub use machine::{Machine, Progress};
pub use record::{RUN_VARIABLE, end_orphans, is_running};
pub use span::enter_board;
pub use state::BoardState;
pub use supervision::{Limits, Message, Order, SUPERVISE, Scheduler, has_free_slot, supervise};
