//! The `karr` command.

use std::ffi::OsString;
use std::process::ExitCode;

/// `args` are those after the program's name. Use `cli::events::listen` to show the lower layers' warnings.
pub fn main(_args: Vec<OsString>) -> ExitCode {
    ExitCode::FAILURE
}
