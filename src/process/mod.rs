//! Starting a command and ending everything it started.

mod ending;

pub use ending::Ending;
