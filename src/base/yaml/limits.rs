//! How large a document may be, since cards and plans come from other people. `serde_yaml` loads all of a
//! document before it hands over the first value, which takes minutes for a megabyte of `[`, so the text is
//! screened first.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::tokens::{Kind, tokens};
use crate::base::files::MEGABYTE;

pub const DEEPEST: usize = 64;
/// Bounds the tree's memory at about 64 MB. A scalar is one cell, and a mapping allocates as much as 16.
pub const MOST_CELLS: usize = 1_000_000;
pub const LIST_CELLS: usize = 2;
pub const MAP_CELLS: usize = 16;
/// A copy costs its author next to nothing to write, so it is counted as if it were spelt out with its indentation.
const ALIAS_WEIGHT: usize = 4;
/// In bytes. A text of this length cannot spell out too many cells.
const SHORT: usize = 4096;

/// Refuses what `serde_yaml` would choke on or misread. Returns the number of cells that the tree may have.
pub fn screen(text: &str, limit: usize) -> Result<usize> {
    // An ordinary card is short and has no brackets, anchors or tags, so there is nothing to look for.
    if text.len() < SHORT && !text.bytes().any(|byte| matches!(byte, b'[' | b'{' | b'&' | b'!')) {
        return Ok(MOST_CELLS);
    }
    let (mut cells, mut depth, mut has_aliases) = (0, 0, false);
    let (mut brackets, mut anchors) = (Vec::new(), HashSet::new());
    for token in tokens(text) {
        let spelling = &text[token.start..token.end];
        let line = || text[..token.start].matches('\n').count() + 1;
        // Values are counted by the punctuation that announces them, since a value may be left out.
        cells += match (token.kind, brackets.last().copied()) {
            (Kind::Open, _) if spelling == "[" => LIST_CELLS,
            (Kind::Open | Kind::Question, _) | (Kind::Colon, Some("[")) => MAP_CELLS,
            (Kind::Colon, None) if token.depth > depth => MAP_CELLS + 2,
            (Kind::Colon, None) | (Kind::Comma, Some("{")) => 2,
            (Kind::Comma | Kind::Dash, _) => 1,
            _ => 0,
        };
        match token.kind {
            Kind::Open => brackets.push(spelling),
            Kind::Close => _ = brackets.pop(),
            Kind::Alias => has_aliases = true,
            // The parser would drop the `!urgent` of `[!urgent, b]` without a word.
            Kind::Tag if text[token.end..].starts_with(',') => {
                bail!("line {}: a `!` tag cannot be read; put text that starts with ! in quotes", line())
            }
            // Once a name has been used twice, the parser gives aliases the values of other anchors.
            Kind::Anchor if spelling != "&" && !anchors.insert(spelling) => {
                bail!("line {}: the anchor {spelling} is defined twice; rename one of the two", line())
            }
            _ => {}
        }
        depth = token.depth;
        // The deepest value may be an empty list, whose bracket opens one more level.
        if depth > DEEPEST + 1 {
            bail!("line {}: {}", line(), too_deep());
        }
        if cells > MOST_CELLS || anchors.len() > MOST_CELLS {
            bail!("line {}: {}", line(), too_large(limit));
        }
    }
    Ok(if has_aliases { cells + (MOST_CELLS - cells) / ALIAS_WEIGHT } else { MOST_CELLS })
}

pub fn too_deep() -> String {
    format!("values are nested more than {DEEPEST} deep; flatten them")
}

pub fn too_large(limit: usize) -> String {
    let megabytes = limit.div_ceil(MEGABYTE);
    format!("its values and aliases expand past the limit of {megabytes} MB; use fewer of them")
}
