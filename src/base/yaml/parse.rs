//! Builds the tree from what `serde_yaml` reads, counting as it goes.
//!
//! Asked for any value, `serde_yaml` gives `1.10` as a number. Asked for text it gives the spelling, but fails
//! on a list. So a first reading finds the scalars that lose their spelling, and if there are any, a second
//! one asks for those as text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, anyhow, bail};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::explain::explain;
use super::limits::{self, DEEPEST, LIST_CELLS, MAP_CELLS};
use super::{Map, Node, looks_typed};
use crate::base::files::MEGABYTE;

/// One document of at most 1 MB, aliases expanded. An empty one is null.
pub fn parse(text: &str) -> Result<Node> {
    parse_within(text, MEGABYTE)
}

/// [`parse`] with another limit, in bytes.
pub fn parse_within(text: &str, limit: usize) -> Result<Node> {
    if text.len() > limit {
        bail!("it is larger than the limit of {} MB; make it smaller", limit.div_ceil(MEGABYTE));
    }
    let mut text = Cow::from(text.strip_prefix('\u{feff}').unwrap_or(text));
    // A block of text at the end of a file means the same whether or not the editor ended its last line.
    if !text.ends_with('\n') {
        text += "\n";
    }
    let most_cells = limits::screen(&text, limit)?;
    let mut builder = Builder {
        text: &text,
        limit,
        most_cells,
        has_usual_spellings: has_usual_spellings(&text),
        used: Size::default(),
        unspelt: BTreeSet::new(),
        refusal: None,
    };
    let document = builder.read()?;
    if builder.unspelt.is_empty() {
        return Ok(document);
    }
    drop(document);
    builder.read()
}

#[derive(Default)]
struct Size {
    bytes: usize,
    cells: usize,
    nodes: usize,
}

struct Builder<'a> {
    text: &'a str,
    limit: usize,
    most_cells: usize,
    has_usual_spellings: bool,
    used: Size,
    /// The scalars to ask for as text, each by the number of nodes before it.
    unspelt: BTreeSet<usize>,
    /// Why we stopped the reading, in our own words.
    refusal: Option<String>,
}

impl Builder<'_> {
    fn read(&mut self) -> Result<Node> {
        self.used = Size::default();
        let mut found = Node::null();
        for events in serde_yaml::Deserializer::from_str(self.text) {
            let document = if found.is_null() { Document::First } else { Document::Later };
            match (Place { builder: self, document, depth: 0 }).deserialize(events) {
                Ok(node) if node.is_null() => {}
                Ok(node) => found = node,
                Err(error) => {
                    return Err(match (self.refusal.take(), error.location()) {
                        (Some(refusal), Some(place)) => anyhow!("line {}: {refusal}", place.line()),
                        _ => explain(&error, self.text, self.limit),
                    });
                }
            }
        }
        Ok(found)
    }

    /// Whether a scalar stands in quotes or is tagged as text. `serde_yaml` gives `yes` and `'yes'` alike, but
    /// as a slice of the text, so what stands around the slice tells them apart.
    fn is_marked_as_text(&self, scalar: &str) -> bool {
        let start = scalar.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let (Some(before), Some(after)) = (self.text.get(..start), self.text.get(start + scalar.len()..))
        else {
            return false;
        };
        (before.ends_with(['\'', '"']) && after.starts_with(['\'', '"']))
            || before.trim_end().ends_with("!!str")
    }
}

/// Whether the text is free of the likes of `0x1F`, `+5` and `True`, so that its counts and booleans are spelt
/// as Rust prints them. Each card has an id, and without this shortcut each would be read twice.
fn has_usual_spellings(text: &str) -> bool {
    const OTHERS: [&str; 8] = ["0x", "0o", "0b", "+", "True", "TRUE", "False", "FALSE"];
    !text.match_indices(['0', '+', 'T', 'F']).any(|(at, _)| {
        let is_inside_word = text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        !is_inside_word && OTHERS.iter().any(|other| text[at..].starts_with(other))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Document {
    First,
    /// It follows one that holds something, and so has to be empty.
    Later,
}

/// Reads the node at one place in the tree.
struct Place<'b, 'a> {
    builder: &'b mut Builder<'a>,
    document: Document,
    depth: usize,
}

impl<'a> Place<'_, 'a> {
    fn child(&mut self) -> Place<'_, 'a> {
        Place { builder: self.builder, document: self.document, depth: self.depth + 1 }
    }

    fn refuse<T, E: Error>(&mut self, reason: impl Into<String>) -> Result<T, E> {
        Err(E::custom(self.builder.refusal.insert(reason.into())))
    }

    fn count<E: Error>(&mut self, bytes: usize, cells: usize) -> Result<(), E> {
        let Builder { used, limit, most_cells, .. } = self.builder;
        *used = Size { bytes: used.bytes + bytes, cells: used.cells + cells, nodes: used.nodes + 1 };
        if used.bytes > *limit || used.cells > *most_cells {
            let reason = limits::too_large(*limit);
            self.refuse(reason)
        } else if self.depth > DEEPEST {
            self.refuse(limits::too_deep())
        } else if self.document == Document::Later {
            self.refuse("a second document; remove the `---` between the two")
        } else {
            Ok(())
        }
    }

    /// A scalar that came as a number, a boolean or null. Its node stands in until the second reading.
    fn unspelt<E: Error>(mut self, stand_in: Node) -> Result<Node, E> {
        self.builder.unspelt.insert(self.builder.used.nodes);
        self.count(0, 1).map(|()| stand_in)
    }

    fn count_or_boolean<E: Error>(mut self, spelling: String) -> Result<Node, E> {
        if self.builder.has_usual_spellings {
            self.count(spelling.len(), 1).map(|()| Node::Bare(spelling))
        } else {
            self.unspelt(Node::Bare(spelling))
        }
    }
}

impl<'a> DeserializeSeed<'a> for Place<'_, 'a> {
    type Value = Node;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.document != Document::Later && self.builder.unspelt.contains(&self.builder.used.nodes) {
            deserializer.deserialize_str(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'a> Visitor<'a> for Place<'_, 'a> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    /// Text that had to be unescaped or joined from several lines, and so cannot have been a bare word.
    fn visit_str<E: Error>(mut self, text: &str) -> Result<Node, E> {
        self.count(text.len(), 1).map(|()| text.into())
    }

    fn visit_borrowed_str<E: Error>(mut self, text: &'a str) -> Result<Node, E> {
        let is_bare = looks_typed(text) && !self.builder.is_marked_as_text(text);
        self.count(text.len(), 1).map(|()| if is_bare { Node::Bare(text.to_owned()) } else { text.into() })
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Node, E> {
        self.count_or_boolean(flag.to_string())
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Node, E> {
        self.count_or_boolean(number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Node, E> {
        self.unspelt(Node::number(number))
    }

    fn visit_u128<E: Error>(self, number: u128) -> Result<Node, E> {
        self.unspelt(Node::number(number))
    }

    fn visit_i128<E: Error>(self, number: i128) -> Result<Node, E> {
        self.unspelt(Node::number(number))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Node, E> {
        self.unspelt(Node::number(number))
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        if self.document == Document::Later { Ok(Node::null()) } else { self.unspelt(Node::null()) }
    }

    /// A text without any document.
    fn visit_none<E: Error>(self) -> Result<Node, E> {
        Ok(Node::null())
    }

    /// A value with a tag such as `!note`, which is dropped.
    fn visit_enum<A: EnumAccess<'a>>(self, tagged: A) -> Result<Node, A::Error> {
        tagged.variant::<IgnoredAny>()?.1.newtype_variant_seed(self)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<Node, A::Error> {
        self.count(0, LIST_CELLS)?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.child())? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<Node, A::Error> {
        self.count(0, MAP_CELLS)?;
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.count(key.len(), 1)?;
            map.insert(key, entries.next_value_seed(self.child())?);
        }
        Ok(Node::Map(map))
    }
}
