//! Starting a command and ending everything it started. Whatever ends a command (its own exit, a deadline,
//! a signal to us), the same routine runs, and it signals no process that the command did not start.

mod attended;
mod ending;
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
