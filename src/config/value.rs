//! The kinds of value that a setting can have, each with the forms that people write it in.
//!
//! A field may also be a `bool`, a `u32`, a `String`, a derived enum, a list or another derived struct.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::base::yaml::{Map, Node};
use crate::base::{clock, text};

/// Declares types for derived fields: `Name(what it holds) = the function that reads that from a node;`.
macro_rules! kinds {
    ($($(#[$attribute:meta])* $name:ident($held:ty) = $read:expr;)+) => {$(
        $(#[$attribute])*
        pub(super) struct $name(pub $held);

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                $crate::config::value::read_with(deserializer, $read).map($name)
            }
        }

        impl From<$name> for $held {
            fn from(value: $name) -> $held {
                value.0
            }
        }
    )+};
}
pub(super) use kinds;

kinds! {
    /// Text, where empty text means none.
    Text(Option<String>) = optional_string;
    /// Shell text, or none for an empty or unquoted false value.
    #[derive(Default)]
    Hook(Option<String>) = hook;
    /// A list of texts, or one text standing for a list. Empty items are dropped.
    Texts(Vec<String>) = strings;
    /// Like [`Texts`], for names, which people also separate by commas.
    Names(Vec<String>) = names;
    Positive(u32) = positive;
    /// A large count, which may carry a suffix: `500k`, `10MB`.
    Amount(u64) = amount;
    /// A duration whose bare number is seconds. `off` is zero.
    Seconds(Duration) = seconds;
    /// A duration whose bare number is minutes.
    Minutes(Duration) = minutes;
    /// Like [`Seconds`], where zero means no limit.
    TimeLimit(Option<Duration>) = time_limit;
    /// An item of a list, as it stands.
    Item(Node) = |node| Ok(node.clone());
}

/// Overwrites a setting if its key has a value.
pub fn set<T>(setting: &mut T, written: Option<impl Into<T>>) {
    if let Some(written) = written {
        *setting = written.into();
    }
}

/// What a key says, or else the default.
pub fn or<T>(written: Option<impl Into<T>>, default: T) -> T {
    written.map_or(default, Into::into)
}

/// For `deserialize_with`, on the few keys that mean false, 0 or none when they stand there without a value.
pub fn blank_is_off<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

/// A value whose mistake does not spoil the file. The error names the key.
pub struct Fallible<T>(pub Result<T, String>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fallible<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Fallible<T>, D::Error> {
        Ok(Fallible(T::deserialize(deserializer).map_err(|error| error.to_string())))
    }
}

/// Hands the node to `read`. It runs inside the visitor, where an error still gets its key.
pub fn read_with<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    read: fn(&Node) -> Result<T>,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(ReadWith(read))
}

struct ReadWith<T>(fn(&Node) -> Result<T>);

impl<T> ReadWith<T> {
    fn read<E: Error>(self, node: Node) -> Result<T, E> {
        self.0(&node).map_err(|problem| E::custom(format!("{problem:#}")))
    }
}

impl<'de, T> Visitor<'de> for ReadWith<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.read(text.into())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, bare: D) -> Result<T, D::Error> {
        self.read(Node::Bare(String::deserialize(bare)?))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<T, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        self.read(Node::List(items.map(|item| item.map(|Item(node)| node)).collect::<Result<_, _>>()?))
    }

    /// No kind of value is a mapping, so its entries do not matter to the complaint.
    fn visit_map<A: MapAccess<'de>>(self, _: A) -> Result<T, A::Error> {
        self.read(Node::Map(Map::new()))
    }
}

pub fn string(node: &Node) -> Result<String> {
    let text =
        node.as_str().context("expected text; put it in quotes if it holds `: ` or starts with [ or {")?;
    if text.contains('\0') {
        bail!("it holds a NUL character; remove that");
    }
    Ok(text.to_owned())
}

fn optional_string(node: &Node) -> Result<Option<String>> {
    Ok(Some(string(node)?).filter(|text| !text.trim().is_empty()))
}

pub fn hook(node: &Node) -> Result<Option<String>> {
    if matches!(node, Node::Bare(_)) && node.as_bool() == Some(false) {
        Ok(None)
    } else {
        optional_string(node)
    }
}

pub fn strings(node: &Node) -> Result<Vec<String>> {
    let items = node.as_list().unwrap_or(std::slice::from_ref(node));
    items.iter().filter(|item| !item.is_null()).filter_map(|item| optional_string(item).transpose()).collect()
}

pub fn names(node: &Node) -> Result<Vec<String>> {
    let items = strings(node)?;
    Ok(items
        .iter()
        .flat_map(|item| item.split(','))
        .map(str::trim)
        .filter(|n| !n.is_empty())
        .map(Into::into)
        .collect())
}

/// Reads a setting that is either one word or a mapping of the keys `K`. `forms` names what may be written.
pub fn word_or_mapping<'de, D: Deserializer<'de>, K: Deserialize<'de>, T>(
    deserializer: D,
    forms: &'static str,
    word: fn(&str) -> Result<T>,
    mapping: fn(K) -> T,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(WordOrMapping { forms, word, mapping })
}

struct WordOrMapping<K, T> {
    forms: &'static str,
    word: fn(&str) -> Result<T>,
    mapping: fn(K) -> T,
}

impl<'de, K: Deserialize<'de>, T> Visitor<'de> for WordOrMapping<K, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.forms)
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<T, E> {
        (self.word)(word).map_err(E::custom)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, bare: D) -> Result<T, D::Error> {
        self.visit_str(&String::deserialize(bare)?)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        K::deserialize(MapAccessDeserializer::new(map)).map(self.mapping)
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn boolean(node: &Node) -> Result<bool> {
    node.as_bool().with_context(|| format!("{} is neither true nor false; write one of the two", shown(node)))
}

pub fn count(node: &Node) -> Result<u32> {
    let number = node.as_str().and_then(|text| text.trim().parse().ok());
    number.with_context(|| format!("{} is not a whole number; write one like 3", shown(node)))
}

fn positive(node: &Node) -> Result<u32> {
    let number = count(node).ok().filter(|number| *number > 0);
    number.with_context(|| format!("{} is not a whole number of at least 1; write one like 2", shown(node)))
}

pub fn amount(node: &Node) -> Result<u64> {
    let number = node.as_str().and_then(|text| parse_size::parse_size(text.trim()).ok());
    number.with_context(|| format!("{} is not an amount; write one like 500000, 500k or 10M", shown(node)))
}

fn seconds(node: &Node) -> Result<Duration> {
    if node.as_str().is_some_and(|word| word.eq_ignore_ascii_case("off")) {
        return Ok(Duration::ZERO);
    }
    clock::parse_duration(&string(node)?, clock::SECOND)
}

fn minutes(node: &Node) -> Result<Duration> {
    clock::parse_duration(&string(node)?, clock::MINUTE)
}

pub fn time_limit(node: &Node) -> Result<Option<Duration>> {
    Ok(Some(seconds(node)?).filter(|limit| !limit.is_zero()))
}

/// One of the named options, in any case.
pub fn choice<T: Copy>(node: &Node, options: &[(&str, T)]) -> Result<T> {
    let word = string(node)?;
    let found = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
    let names = || options.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found
        .map(|(_, value)| *value)
        .with_context(|| format!("{} is unknown; write one of: {}", shown(node), names()))
}

pub fn shown(node: &Node) -> String {
    node.as_str()
        .map_or("a list or mapping".to_owned(), |text| format!("'{}'", text::one_line(text::head(text, 60))))
}
