//! YAML as App::karr reads and writes it. A scalar keeps its spelling (`007`, `yes` and `1.10` are titles,
//! not numbers), the last of two equal keys wins, and no document can expand past a limit. Parsing and
//! emitting are libyaml's, as in Perl; only the tree is ours.

mod emit;
mod parse;

use std::collections::BTreeMap;

pub use emit::emit;
pub use parse::{parse, parse_json, parse_within};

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_keep_their_spelling_and_the_last_key_wins() {
        let node =
            parse("\u{feff}a: 0x1F\r\nb: 1.10\r\nc: yes\r\nc: 007\r\nd: ~\r\ne: 'null'\r\nf: 4\r\n").unwrap();
        let expected =
            serde_json::json!({"a": "0x1F", "b": "1.10", "c": "007", "d": null, "e": "null", "f": 4});
        assert_eq!(node.to_json(), expected);
    }

    #[test]
    fn any_text_survives_a_round_trip() {
        let pieces = [
            "yes", "null", "~", "1", "e3", ".", ":", " ", "#", "\n", "\r", "\t", "'", "\"", "\\", "-", "---",
            "...", "ö", "🚀", "\u{85}", "\u{2028}", "\u{feff}", "\0", "\x7f", "[", "{", "&", "*", "!", "|",
            ">", "%", "?", ",", "\u{ffff}",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..6)).filter_map(|_| rng.choice(pieces)).collect();
            let list = Node::List(vec![text.as_str().into()]);
            let node = Node::Map(Map::from([(text.clone(), list), ("z".to_owned(), text.as_str().into())]));
            let written = emit(&node).unwrap();
            assert_eq!(parse(&written).unwrap(), node, "{written}");
            assert!(
                !written.lines().skip(1).any(|line| ["---", "..."].contains(&line.trim_end())),
                "{written}"
            );
        }
    }

    #[test]
    fn a_missing_last_newline_changes_nothing() {
        assert_eq!(parse("command: |\n  make").unwrap(), parse("command: |\n  make\n").unwrap());
    }

    #[test]
    fn a_tag_before_a_comma_is_an_error_that_names_the_remedy() {
        assert!(parse("a: [!urgent, b]").unwrap_err().to_string().contains("in quotes"));
    }

    #[test]
    fn the_layout_is_perls() {
        let text = "---\ncreated: 2026-02-03T08:15:00Z\nid: 9\ntags:\n- a\n- '007'\ntitle: 'Export: Größe'\n";
        assert_eq!(emit(&parse(text).unwrap()).unwrap(), text);
    }

    #[test]
    fn expanding_aliases_and_deep_nesting_are_refused() {
        let wide = format!("a: &a [{}]\nb: [{}]\n", "x,".repeat(2000), "*a,".repeat(2000));
        assert!(parse(&wide).unwrap_err().to_string().contains("aliases"));
        assert!(parse(&"[".repeat(30_000)).unwrap_err().to_string().contains("nested"));
    }

    #[test]
    fn a_syntax_error_names_its_line_and_a_hidden_cause() {
        let error = parse("a:\n\t- b\n").unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains("tab"), "{error}");
        assert!(parse("a: 1\nb:\u{a0}2\nc: 3\n").unwrap_err().to_string().contains("no-break space"));
    }
}
