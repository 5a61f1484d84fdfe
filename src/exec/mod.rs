//! The one way to run a command: its environment, its sandbox, its log, its limits, and a trace by which its processes can be
//! ended if we are killed.

pub mod channel;
mod command;
mod confined;
mod environment;
mod log;
mod output;
mod place;
mod progress;
mod runner;
mod scratch;
mod trace;

pub use command::{Allowance, Command, Interrupted, Program, Ran};
pub use environment::{Prepared, RUN_VARIABLE, Rights, SUPERVISOR_VARIABLE, Start};
pub use log::{Log, event_line, rotated};
pub use place::{Place, Role};
pub use progress::Progress;
pub use runner::Runner;
pub use trace::Trace;
