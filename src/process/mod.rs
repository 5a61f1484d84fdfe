//! Starting a command and ending everything it started, without a signal to any other process.
//!
//! There are four ways to run one: [`watch`] for an agent or a script, [`run_aside`] for a short script beside those,
//! [`attend`] for one at a person's terminal, and [`capture`] for git. All wait in the one loop of `child.rs`. Whether a
//! deadline, a veto or a signal to us cuts a command short, `escalation.rs` ends it.

mod attended;
mod capture;
mod child;
mod ending;
mod escalation;
mod family;
mod limits;
mod shell_text;
mod side;
mod stop;
mod system;
mod tether;
mod tools;
mod watch;

pub use attended::attend;
pub use capture::{Captured, Group, capture, interrupt};
pub use ending::Ending;
pub use family::Family;
pub use limits::Limits;
pub use shell_text::{Started, first_program, is_shell, started_by};
pub use side::{ASIDE, run_aside, serve_aside};
pub use stop::Stop;
pub use system::{fit_address_limit, has_open};
pub use tether::Tether;
pub use tools::{equip, links, own_binary};
pub use watch::{Observer, in_own_session, shell, watch};
