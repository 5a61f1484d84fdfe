//! Setting the program up and looking in on it. Each part gathers values and renders them as text; the
//! commands in `cli` only print.

pub mod digest;
pub mod doctor;
pub mod init;
pub mod login;
pub mod logs;
pub mod metrics;
mod overview;
pub mod review;
mod runs;
pub mod status;
pub mod sync;
pub mod timer;
pub mod wording;

pub use overview::Overview;
pub use wording::own_command;
