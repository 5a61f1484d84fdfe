//! Builds the tree from libyaml's events, counting as it goes, since cards and plans come from other people.

use std::collections::HashMap;
use std::io::{Chain, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Result, anyhow, bail};
use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Map, Node, looks_typed};
use crate::base::files::MEGABYTE;

const DEEPEST: usize = 64;
/// Bounds the tree's memory at about 64 MB. A mapping allocates as much as 16 scalars.
const MOST_CELLS: usize = 1_000_000;
const MAP_CELLS: usize = 16;
/// A copy costs its author next to nothing to write, so it is counted as if it were spelt out with its indentation.
const ALIAS_WEIGHT: usize = 4;

/// One document of at most 1 MB, aliases expanded. An empty one is null.
pub fn parse(text: &str) -> Result<Node> {
    parse_within(text, MEGABYTE)
}

/// [`parse`] with another limit, in bytes.
pub fn parse_within(text: &str, limit: usize) -> Result<Node> {
    if text.len() > limit {
        bail!("it is larger than the limit of {} MB; make it smaller", limit.div_ceil(MEGABYTE));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut parser = Parser::new();
    // The parser panics on a block of text that ends the input without a line break.
    let last_break: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
    parser.set_input(text.as_bytes().chain(last_break));
    let mut builder =
        Builder { parser, text, limit, line: 1, size: Size::default(), anchors: HashMap::new() };
    let mut document = Node::null();
    loop {
        match builder.next()? {
            EventData::StreamEnd => return Ok(document),
            EventData::StreamStart { .. }
            | EventData::DocumentStart { .. }
            | EventData::DocumentEnd { .. } => {}
            event => match builder.node(event, 0)? {
                node if node.is_null() => {}
                node if document.is_null() => document = node,
                _ => bail!("line {}: a second document; remove the `---` between the two", builder.line),
            },
        }
    }
}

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

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    cells: usize,
}

struct Builder<'a> {
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
    text: &'a str,
    limit: usize,
    line: u64,
    size: Size,
    anchors: HashMap<String, (Node, Size)>,
}

impl Builder<'_> {
    fn next(&mut self) -> Result<EventData> {
        let Some(event) = surviving_panics(|| self.parser.parse()) else {
            bail!("line {}: a `!` tag cannot be read; put text that starts with ! in quotes", self.line);
        };
        let event = event.map_err(|error| explain(&error, self.text))?;
        self.line = event.start_mark.line + 1;
        Ok(event.data)
    }

    fn grow(&mut self, by: Size) -> Result<()> {
        self.size = Size { bytes: self.size.bytes + by.bytes, cells: self.size.cells + by.cells };
        if self.size.bytes > self.limit || self.size.cells > MOST_CELLS {
            let (line, megabytes) = (self.line, self.limit.div_ceil(MEGABYTE));
            bail!(
                "line {line}: its values and aliases expand past the limit of {megabytes} MB; use fewer of them"
            );
        }
        Ok(())
    }

    fn node(&mut self, event: EventData, depth: usize) -> Result<Node> {
        if depth > DEEPEST {
            bail!("line {}: values are nested more than {DEEPEST} deep; flatten them", self.line);
        }
        let before = self.size;
        let (anchor, node) = match event {
            EventData::Alias { anchor } => return self.alias(&anchor),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                self.grow(Size { bytes: value.len(), cells: 1 })?;
                let is_text = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.ends_with(":str"));
                (anchor, if is_text || !looks_typed(&value) { Node::Text(value) } else { Node::Bare(value) })
            }
            EventData::SequenceStart { anchor, .. } => (anchor, self.list(depth)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.map(depth)?),
            _ => bail!("line {}: a value is missing", self.line),
        };
        if let Some(anchor) = anchor {
            let size = Size { bytes: self.size.bytes - before.bytes, cells: self.size.cells - before.cells };
            self.grow(size)?;
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: &str) -> Result<Node> {
        let Some((node, size)) = self.anchors.get(anchor).cloned() else {
            bail!("line {}: *{anchor} refers to no anchor; put text that starts with * in quotes", self.line);
        };
        self.grow(Size { cells: size.cells * ALIAS_WEIGHT, ..size })?;
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Node> {
        self.grow(Size { bytes: 0, cells: 2 })?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Node::List(items)),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Node> {
        self.grow(Size { bytes: 0, cells: MAP_CELLS })?;
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(Node::Map(map)),
                event => self.node(event, depth + 1)?,
            };
            let (Node::Text(key) | Node::Bare(key)) = key else {
                bail!("line {}: a key must be text; put text that starts with {{ or [ in quotes", self.line);
            };
            let event = self.next()?;
            map.insert(key, self.node(event, depth + 1)?);
        }
    }
}

/// The parser panics on a tag before a comma, as in `[!a, b]`, where it should return an error.
fn surviving_panics<T>(parse: impl FnOnce() -> T) -> Option<T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !panic.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
                report(panic);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(parse)).ok()
}

/// libyaml's complaint with its place, and the likely cause where it is one that an editor hides.
fn explain(error: &libyaml_safer::Error, text: &str) -> anyhow::Error {
    let Some(mark) = error.problem_mark() else {
        return anyhow!("{}; remove the invisible character", error.problem());
    };
    // A mapping's start says nothing about an error far down in it; an unclosed quote's or bracket's does.
    let opened = error
        .context_mark()
        .filter(|start| start.line < mark.line && !error.problem().contains("expected key"));
    let since =
        opened.map(|start| format!(" (in what starts on line {})", start.line + 1)).unwrap_or_default();
    let suspects =
        [Some(mark), opened].into_iter().flatten().filter_map(|mark| text.lines().nth(mark.line as usize));
    let suspects: Vec<&str> = suspects.collect();
    let advice = if suspects.iter().any(|line| line.contains('\t')) {
        "YAML takes no tab there, so use spaces"
    } else if suspects.iter().any(|line| line.contains('\u{a0}')) {
        "that line has a no-break space, so retype its spaces"
    } else if suspects.iter().any(|line| line.starts_with("```")) {
        "remove the Markdown fence around the text"
    } else {
        "check the indentation, and put text that holds `: ` or starts with a symbol in quotes"
    };
    anyhow!("line {}, column {}: {}{since}; {advice}", mark.line + 1, mark.column + 1, error.problem())
}
