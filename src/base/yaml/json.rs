//! Reads JSON into the same tree as YAML, within the same limit on its values.

use anyhow::{Result, anyhow};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Node;
use super::limits::{MAP_CELLS, MOST_CELLS};

/// `None` for what is not JSON.
pub fn parse_json(text: &str) -> Option<Result<Node>> {
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    // The JSON parser does not count as it goes.
    if json_cells(text) > MOST_CELLS {
        return Some(Err(anyhow!("it has more values than the limit of {MOST_CELLS}; make it smaller")));
    }
    serde_json::from_str(text).ok().map(from_json).map(Ok)
}

fn json_cells(json: &str) -> usize {
    let (mut cells, mut is_quoted, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'{' if !is_quoted => cells += MAP_CELLS,
            b'[' | b',' | b':' if !is_quoted => cells += 1,
            _ => {}
        }
    }
    cells
}

fn from_json(value: Value) -> Node {
    match value {
        Value::String(text) => Node::Text(text),
        Value::Array(items) => Node::List(items.into_iter().map(from_json).collect()),
        Value::Object(map) => {
            Node::Map(map.into_iter().map(|(key, value)| (key, from_json(value))).collect())
        }
        scalar => Node::Bare(scalar.to_string()),
    }
}
