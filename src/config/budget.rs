//! A spending limit over a rolling window, as it stands in the config, an agent's definition or `.karr`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::section::{self, Section};
use crate::base::clock;
use crate::base::yaml::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub runs: Option<u32>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
    pub per: Duration,
}

impl Budget {
    pub(super) fn read(section: &mut Section) -> Result<Budget> {
        let window =
            |node: &Node| section::time_limit(node)?.context("a window cannot be 0; write one like 24h");
        let budget = Budget {
            runs: section.get("runs", section::count)?,
            tokens: section.get("tokens", section::amount)?,
            usd: section.get("usd", dollars)?,
            per: section.get("per", window)?.unwrap_or(clock::DAY),
        };
        section.refuse_unknown_keys()?;
        Ok(budget)
    }
}

fn dollars(node: &Node) -> Result<f64> {
    let amount = node.as_str().and_then(|text| text.trim().trim_start_matches('$').parse::<f64>().ok());
    amount.filter(|amount| amount.is_finite() && *amount >= 0.0).with_context(|| {
        format!("{} is not an amount of dollars; write one like 20 or 7.50", section::shown(node))
    })
}
