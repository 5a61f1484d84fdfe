//! Agents' runs on one board: the gate, the lock and the slot, what a run may do to the cards, the verdict, and
//! the stored result.

mod agent_run;
mod backoff;
mod blocks;
mod checkout;
pub mod confinement;
mod gate;
mod giving_way;
mod history;
mod job;
mod judged;
mod judging;
mod last_run;
pub mod lease;
mod locks;
mod looked;
mod machine;
mod open_row;
mod pass;
mod provider_errors;
mod publishing;
mod receipt;
pub mod record;
mod remote_watch;
mod result;
mod rights;
mod run_end;
mod served;
mod span;
mod spending;
mod state;
mod stop;
pub mod tally;
mod trial;
pub mod trust;
mod veto;

pub use agent_run::AgentRun;
pub use backoff::{AfterFailedSetup, close_pass};
pub use blocks::{auto_block, release_claim};
pub use checkout::Checkout;
pub use gate::{
    BoardFacts, CardWait, Halt, Hold, MachineFacts, Phase, Plan, Reason, Route, cards_digest, pause, preview,
    ticket, wake,
};
pub use history::in_ledger;
pub use job::{Handling, Job, Ticket, Work};
pub use judged::{CardsSoFar, Judged};
pub use judging::RunOrder;
pub use last_run::{LastRun, LastRuns, Told};
pub use locks::{BoardLock, Occupancy, card_lock, card_lock_within, has_free_slot, slot};
pub use looked::Looked;
pub use machine::Machine;
pub use pass::Pass;
pub use receipt::{Collected, Receipt};
pub use record::{end_orphans, is_running};
pub use result::{JobResult, Left, Outcome, RunResult};
pub use rights::{Asker, Assignment, Interpreter, LONGEST_FEEDBACK, LONGEST_NOTE, Opinion, Submissions};
pub use run_end::RunEnd;
pub use served::run_served;
pub use span::enter_board;
pub use state::{BoardState, RedBase};
pub use stop::stop;
pub use trial::Trial;
pub use veto::{Standing, Veto};
