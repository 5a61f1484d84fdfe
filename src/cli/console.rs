//! The only way out to stdout and stderr. A closed pipe is not a failure and never a panic; any other
//! failure to write the result makes the exit code 1.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use super::asking::serving;
use crate::exec::channel::Stream;

static OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

/// `println!`, safe on a closed pipe.
macro_rules! outln {
    () => { $crate::cli::console::out("\n") };
    ($($format:tt)*) => { $crate::cli::console::out(format!($($format)*) + "\n") };
}

/// `eprintln!`, safe on a closed pipe.
macro_rules! errln {
    ($($format:tt)*) => { $crate::cli::console::err(format!($($format)*) + "\n") };
}

pub(crate) use {errln, outln};

/// Writes to stdout. Returns nothing; [`output_lost`] tells of a failure.
pub fn out(bytes: impl AsRef<[u8]>) {
    if serving::print(Stream::Out, bytes.as_ref()).is_some() {
        return;
    }
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
        && !OUTPUT_LOST.swap(true, Ordering::Relaxed)
    {
        errln!("cannot write to standard output: {error}");
    }
}

pub fn err(bytes: impl AsRef<[u8]>) {
    if serving::print(Stream::Err, bytes.as_ref()).is_none() {
        // There is nowhere left to report a failure to write an error.
        let _ = io::stderr().write_all(bytes.as_ref());
    }
}

/// Prints text whose unindented lines are headings, which a terminal shows in bold.
pub fn outline(text: &str) {
    let styled = |line: &str| {
        let is_heading = line.starts_with(|first: char| first != ' ');
        if is_heading { format!("{}\n", console::style(line).bold()) } else { format!("{line}\n") }
    };
    out(text.lines().map(styled).collect::<String>());
}

/// Shows why the arguments were refused. `--help` and `--version` end up here too.
pub fn refuse_arguments(refusal: &clap::Error) -> ExitCode {
    let stream = if refusal.use_stderr() { Stream::Err } else { Stream::Out };
    if serving::print(stream, refusal.to_string().as_bytes()).is_none() {
        // A closed pipe is the only way for this to fail.
        let _ = refusal.print();
    }
    ExitCode::from(if refusal.use_stderr() { 2 } else { 0 })
}

/// Whether somebody is there to read how far a long job has come. The lower layers say that at the debug level.
pub fn shows_progress() -> bool {
    serving::asker().is_none() && io::stderr().is_terminal()
}

pub fn output_lost() -> bool {
    OUTPUT_LOST.load(Ordering::Relaxed)
}

/// An error in how the program was called, which exits 2.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}
