//! YAML as App::karr reads and writes it. A scalar keeps its spelling (`007`, `yes` and `1.10` are titles,
//! not numbers), the last of two equal keys wins, and no document can expand past a limit. The parser is
//! `serde_yaml`.

mod emit;
mod explain;
mod json;
mod limits;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;

pub use emit::{double_quoted, emit, is_noncharacter};
pub use json::parse_json;
pub use parse::{parse, parse_within};
pub use tokens::{Kind, Token, tokens};

pub type Map = BTreeMap<String, Node>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Text beyond doubt: it was quoted, or looks like nothing else. Quoted again when needed.
    Text(String),
    /// An unquoted scalar that some reader would take for null, a boolean or a number. Written as it came.
    Bare(String),
    List(Vec<Node>),
    Map(Map),
}

impl Node {
    pub fn null() -> Node {
        Node::Bare("~".to_owned())
    }

    pub fn number(number: impl ToString) -> Node {
        Node::Bare(number.to_string())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Node::Bare(text) if matches!(text.as_str(), "" | "~" | "null"))
    }

    /// A scalar's spelling; `None` for null, a list or a mapping.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Node::Text(text) | Node::Bare(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A scalar read as people mean a boolean, quoted or not.
    pub fn as_bool(&self) -> Option<bool> {
        match self.as_str()?.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "y" | "on" | "1" => Some(true),
            "false" | "no" | "n" | "off" | "0" | "" => Some(false),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Node::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Node::Map(map) = self { Some(map) } else { None }
    }

    /// The value under `key` of a mapping, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key).filter(|value| !value.is_null())
    }

    /// JSON with the types that the spelling settles. A number that would be spelt differently stays text.
    pub fn to_json(&self) -> serde_json::Value {
        use serde_json::Value;
        match self {
            _ if self.is_null() => Value::Null,
            Node::Text(text) => text.as_str().into(),
            Node::Bare(text) => serde_json::from_str::<Value>(text)
                .ok()
                .filter(|value| serde_json::to_string(value).is_ok_and(|spelling| spelling == *text))
                .unwrap_or_else(|| text.as_str().into()),
            Node::List(items) => items.iter().map(Node::to_json).collect(),
            Node::Map(map) => map.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Node {
        Node::Text(text.to_owned())
    }
}

impl From<String> for Node {
    fn from(text: String) -> Node {
        Node::Text(text)
    }
}

impl From<bool> for Node {
    fn from(flag: bool) -> Node {
        Node::Bare(flag.to_string())
    }
}

/// Whether a YAML 1.1 or 1.2 reader could take this text, unquoted, for something else. Dates are left
/// out: the format stores them unquoted.
fn looks_typed(text: &str) -> bool {
    const WORDS: [&str; 16] = [
        "", "~", "=", "<<", "null", "true", "false", "yes", "no", "y", "n", "on", "off", ".inf", ".nan",
        "inf",
    ];
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_word = WORDS.iter().any(|word| word.eq_ignore_ascii_case(unsigned));
    let is_number = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (unsigned.parse::<f64>().is_ok()
            || unsigned.bytes().all(|b| b.is_ascii_digit() || b"_:.".contains(&b))
            || ["0x", "0o", "0b"].iter().any(|radix| unsigned.starts_with(radix)));
    (is_word && text != "-") || is_number
}
