//! One supervised pass over one board: the gate, the lock and the slot, the commands, the verdict and the
//! bookkeeping. Ticks, chains and triage all get their work done by handing a [`Job`] to a [`Crew`].

mod gate;
mod job;
mod lease;
mod log;
mod machine;
mod pass;
mod record;
mod site;
mod span;
mod state;
mod supervision;
pub mod worktree;

pub use gate::{Hold, Look, Plan, Reason, Route, Survey, pause, preview, trust, wake};
pub use job::{Job, Outcome, Pass, Source, Work, Worked};
pub use log::{board_log, card_log, rotated};
pub use machine::{Machine, Progress};
pub use record::{RUN_VARIABLE, end_orphans, is_running};
pub use site::Site;
pub use span::enter_board;
pub use state::State;
pub use supervision::{Crew, Limits, Message, Order, SUPERVISE, has_free_slot, supervise};
