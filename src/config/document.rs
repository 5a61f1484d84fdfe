//! Fills derived structs from a settings file. A bad value is an error that names its key; a key that no
//! struct has is a warning that suggests the nearest one.
//!
//! The structs are filled from the tree of [`yaml::parse`] and not straight from the text, because the tree
//! has the last of two equal keys, every scalar's spelling, and a bounded size.

use std::cell::RefCell;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, Expected, IntoDeserializer, Visitor};

use super::value;
use crate::base::text;
use crate::base::yaml::{self, Node};

/// A file full of unknown keys is not a settings file, and a few warnings say so as well as all would.
const MOST_UNKNOWN_KEYS: usize = 20;

pub struct Document {
    root: Node,
    mappings: RefCell<Vec<Mapping>>,
}

/// A mapping that has been read into a struct, or into several.
struct Mapping {
    path: String,
    keys: Vec<String>,
    fields: Vec<&'static str>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Document> {
        check_one_sandbox(text)?;
        Ok(Document { root: yaml::parse(text)?, mappings: RefCell::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.root.is_null()
    }

    /// Several structs may share the top level. A key is known if any of them has it.
    pub fn read<T: DeserializeOwned + Default>(&self) -> Result<T> {
        if self.is_empty() {
            return Ok(T::default());
        }
        Ok(T::deserialize(Reader { document: self, node: &self.root, path: String::new(), form: None })?)
    }

    /// A warning for each key that nothing has read.
    pub fn unknown_keys(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for Mapping { path, keys, fields } in self.mappings.borrow().iter() {
            let unknown = keys.iter().filter(|key| !fields.contains(&key.as_str()));
            warnings.extend(unknown.take(MOST_UNKNOWN_KEYS).map(|key| unknown_key(path, key, fields)));
        }
        warnings
    }

    /// Every key that the structs read so far would have taken.
    #[cfg(test)]
    pub fn known_keys(&self) -> Vec<&'static str> {
        self.mappings.borrow().iter().flat_map(|mapping| mapping.fields.clone()).collect()
    }
}

/// The warnings, each with the name of the file in front.
pub fn in_file(path: &Path, warnings: Vec<String>) -> Vec<String> {
    warnings.iter().map(|warning| format!("{}: {warning}", path.display())).collect()
}

/// Whoever follows two of the sandbox's hints may add a `sandbox:` line for each, of which YAML would keep only the last.
fn check_one_sandbox(text: &str) -> Result<()> {
    let count = text.lines().filter(|line| line.starts_with("sandbox:")).count();
    ensure!(
        count < 2,
        "sandbox: it is there {count} times; join them, as in `sandbox: {{read: [A, B], env: [C]}}`"
    );
    Ok(())
}

fn unknown_key(path: &str, key: &str, fields: &[&str]) -> String {
    let longer = fields.iter().copied().find(|field| field.strip_prefix("default_") == Some(key));
    let advice = match longer.or_else(|| text::nearest(key, fields.iter().copied())) {
        Some(field) => format!("did you mean '{field}'?"),
        None => "remove it, or see docs/settings.md".to_owned(),
    };
    // Quoted this way, an invisible character in the key shows.
    format!("unknown key '{}'; {advice}", below(path, text::head(key, 60)).escape_debug())
}

fn below(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// Serde raises `BadValue` and `UnknownKey` without knowing the key's path. The nearest [`Reader`] adds that, as `Placed`.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    BadValue(String),
    #[error("unknown key '{0}'")]
    UnknownKey(String, &'static [&'static str]),
    #[error("{0}")]
    Placed(String),
}

impl Error {
    fn at(self, path: &str) -> Error {
        Error::Placed(match self {
            Error::BadValue(problem) if !path.is_empty() => format!("{path}: {problem}"),
            Error::UnknownKey(key, fields) => unknown_key(path, &key, fields),
            Error::BadValue(message) | Error::Placed(message) => message,
        })
    }
}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(problem: T) -> Error {
        Error::BadValue(problem.to_string())
    }

    fn unknown_field(key: &str, fields: &'static [&'static str]) -> Error {
        Error::UnknownKey(key.to_owned(), fields)
    }
}

impl From<anyhow::Error> for Error {
    fn from(problem: anyhow::Error) -> Error {
        Error::BadValue(format!("{problem:#}"))
    }
}

/// Offers one node to serde, in the lenient ways of docs/settings.md.
struct Reader<'a> {
    document: &'a Document,
    node: &'a Node,
    /// The keys that lead here, such as `agents.big.budget`.
    path: String,
    /// How to write this mapping, from the `#[serde(expecting)]` of a struct that wraps it.
    form: Option<String>,
}

impl<'a> Reader<'a> {
    fn child(&self, key: &str, node: &'a Node) -> Reader<'a> {
        Reader { document: self.document, node, path: below(&self.path, key), form: None }
    }

    fn placing<T>(&self, read: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        read().map_err(|error| error.at(&self.path))
    }
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node {
            Node::List(_) => self.deserialize_seq(visitor),
            Node::Map(_) => self.deserialize_map(visitor),
            Node::Text(text) => self.placing(|| visitor.visit_str(text)),
            // Wrapped, so that a value can tell `false` from `"false"`.
            Node::Bare(text) => {
                self.placing(|| visitor.visit_newtype_struct(text.as_str().into_deserializer()))
            }
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placing(|| visitor.visit_bool(value::boolean(self.node)?))
    }

    fn deserialize_u32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placing(|| visitor.visit_u32(value::count(self.node)?))
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placing(|| visitor.visit_string(value::string(self.node)?))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let options: Vec<_> = variants.iter().map(|name| (*name, *name)).collect();
        self.placing(|| visitor.visit_enum(value::choice(self.node, &options)?.into_deserializer()))
    }

    /// One value stands for a list of it.
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.node.as_list().unwrap_or(std::slice::from_ref(self.node));
        let items = (1_usize..).zip(items).map(|(number, item)| self.child(&number.to_string(), item));
        self.placing(|| visitor.visit_seq(SeqDeserializer::new(items)))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.placing(|| {
            let Some(map) = self.node.as_map() else {
                let form = match &self.form {
                    Some(form) => form,
                    None if self.path.is_empty() => {
                        "lines of the form `key: value`, with a space after the colon"
                    }
                    None => "indented `key: value` lines below it",
                };
                return Err(Error::BadValue(format!("expected {form}")));
            };
            visitor.visit_map(MapDeserializer::new(
                map.iter().map(|(key, node)| (key.as_str(), self.child(key, node))),
            ))
        })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (document, node, path) = (self.document, self.node, self.path.clone());
        let filled = self.deserialize_map(visitor)?;
        let mut mappings = document.mappings.borrow_mut();
        let read_before =
            if path.is_empty() { mappings.iter_mut().find(|top| top.path.is_empty()) } else { None };
        match read_before {
            Some(top) => top.fields.extend(fields),
            None => {
                let keys = node.as_map().into_iter().flat_map(|map| map.keys().cloned()).collect();
                mappings.push(Mapping { path, keys, fields: fields.to_vec() });
            }
        }
        Ok(filled)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        let form = Some((&visitor as &dyn Expected).to_string());
        visitor.visit_newtype_struct(Reader { form, ..self })
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i32 i64 u8 u16 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl<'a> IntoDeserializer<'a, Error> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
