//! `metrics`: the machine's state for Prometheus.

use anyhow::Result;

use crate::cli::Invocation;
use crate::cli::console::out;
use crate::operate::{Overview, metrics};

/// Print cards, waits, runs and cost in Prometheus's text format
///
/// It is meant for the node exporter's textfile collector, and pulls nothing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation metrics > karr.tmp && mv karr.tmp karr.prom")]
pub struct Args {}

pub fn run(invocation: &Invocation) -> Result<()> {
    let machine = invocation.machine()?;
    out(metrics::text(&machine.config, &Overview::take(&machine)?)?);
    Ok(())
}
