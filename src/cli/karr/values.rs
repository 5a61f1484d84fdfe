//! The values that arguments carry.

use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use chrono::NaiveDate;

use crate::board::{self, CardId, add_missing};

/// `12`, `k12` or `#12`.
pub fn id(text: &str) -> Result<CardId> {
    let text = text.trim();
    let digits = text.strip_prefix(['k', 'K', '#']).unwrap_or(text);
    digits.parse().map_err(|_| anyhow!("{text:?} is not a card id; write one like 12, or several like 12,15"))
}

/// Comma-separated ids, each once.
#[derive(Clone, Default)]
pub struct Ids(pub Vec<CardId>);

impl FromStr for Ids {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Ids> {
        let mut ids = Vec::new();
        add_missing(&mut ids, text.trim_end_matches(',').split(',').map(id).collect::<Result<Vec<_>>>()?);
        Ok(Ids(ids))
    }
}

/// One item of a comma-separated list.
pub fn item(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "the list has an empty item; remove the extra comma");
    Ok(text.trim().to_owned())
}

pub fn link(text: &str) -> Result<board::links::Link> {
    text.trim().parse()
}

pub fn date(text: &str) -> Result<NaiveDate> {
    board::parse_date(text).ok_or_else(|| anyhow!("write a real date as YYYY-MM-DD"))
}

pub fn at_least_one(text: &str) -> Result<usize> {
    text.parse().ok().filter(|count| *count > 0).ok_or_else(|| anyhow!("write a whole number, 1 or more"))
}
