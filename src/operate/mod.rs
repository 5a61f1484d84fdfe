//! Setting the program up and looking in on it. Each part gathers values and renders them as text; the
//! commands in `cli` only print.

mod overview;
pub mod status;

pub use overview::Overview;
