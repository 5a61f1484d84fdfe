//! Keeps coding agents working through kanban boards kept in git refs.
//!
//! The product is the command line; outside a fuzzing build, this library exports only its entry point. The
//! modules are listed from the top layer down, and each uses only those after it (see `docs/architecture.md`).

mod cli;

mod operate;

mod tick;

mod hub;
mod triage;

mod supervisor;

mod forge;

mod delivery;

mod run;

mod exec;
mod workspace;

mod agent;
mod classify;
mod notify;
mod process;
mod sandbox;

mod board;
mod ledger;

mod config;
mod git;

mod base;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

/// Runs the program with this process's arguments and environment, and returns its exit code.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
