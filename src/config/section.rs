//! Reads typed values out of one YAML mapping. A bad value is an error that names its key; a key that
//! nobody asked for is a warning that suggests the nearest one.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use crate::base::yaml::{Map, Node};
use crate::base::{clock, text};

/// What reading a file turned up besides its values.
#[derive(Default)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// Every key that was asked for, so that a test can hold the reference to them.
    pub keys: BTreeSet<&'static str>,
}

pub struct Section<'a> {
    map: &'a Map,
    /// The keys that lead here, such as `agents.big.`.
    prefix: String,
    asked: Vec<&'static str>,
    notes: &'a mut Notes,
}

impl<'a> Section<'a> {
    /// Reads the top level of a file.
    pub fn read<T>(
        node: &'a Node,
        notes: &'a mut Notes,
        read: impl FnOnce(&mut Section) -> Result<T>,
    ) -> Result<T> {
        let map =
            node.as_map().context("expected lines of the form `key: value`, with a space after the colon")?;
        Section { map, prefix: String::new(), asked: Vec::new(), notes }.finish_after(read)
    }

    /// Reads `node`, which was found under `name` in this section.
    pub fn within<T>(
        &mut self,
        name: &str,
        node: &Node,
        read: impl FnOnce(&mut Section) -> Result<T>,
    ) -> Result<T> {
        let path = self.path(name);
        let map = node
            .as_map()
            .with_context(|| format!("{path}: expected indented `key: value` lines below it"))?;
        Section { map, prefix: format!("{path}."), asked: Vec::new(), notes: self.notes }.finish_after(read)
    }

    pub fn nested<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Section) -> Result<T>,
    ) -> Result<Option<T>> {
        self.node(key).map(|node| self.within(key, node, read)).transpose()
    }

    /// The value under `key`, unless it is null.
    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.asked.push(key);
        self.map.get(key).filter(|node| !node.is_null())
    }

    pub fn get<T>(&mut self, key: &'static str, read: impl FnOnce(&Node) -> Result<T>) -> Result<Option<T>> {
        self.node(key).map(read).transpose().with_context(|| self.path(key))
    }

    /// Overwrites `place` if the key has a value.
    pub fn set<T>(
        &mut self,
        key: &'static str,
        place: &mut T,
        read: impl FnOnce(&Node) -> Result<T>,
    ) -> Result<()> {
        if let Some(value) = self.get(key, read)? {
            *place = value;
        }
        Ok(())
    }

    /// Whether the key stands there without a value, which switches a few settings off.
    pub fn is_blank(&self, key: &str) -> bool {
        self.map.get(key).is_some_and(Node::is_null)
    }

    pub fn path(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn warn(&mut self, key: &str, problem: impl std::fmt::Display) {
        self.notes.warnings.push(format!("{}: {problem}", self.path(key)));
    }

    /// For sections where ignoring a misspelt key would cost money.
    pub fn refuse_unknown_keys(&self) -> Result<()> {
        self.unknown_keys().into_iter().next().map_or(Ok(()), |complaint| Err(anyhow!(complaint)))
    }

    fn unknown_keys(&self) -> Vec<String> {
        let complaint = |key: &String| {
            let longer = self.asked.iter().copied().find(|known| known.strip_prefix("default_") == Some(key));
            let advice = match longer.or_else(|| text::nearest(key, self.asked.iter().copied())) {
                Some(known) => format!("did you mean '{known}'?"),
                None => "remove it, or see docs/settings.md".to_owned(),
            };
            // Quoted this way, an invisible character in the key shows.
            format!("unknown key '{}'; {advice}", self.path(text::head(key, 60)).escape_debug())
        };
        self.map.keys().filter(|key| !self.asked.contains(&key.as_str())).take(20).map(complaint).collect()
    }

    fn finish_after<T>(mut self, read: impl FnOnce(&mut Section) -> Result<T>) -> Result<T> {
        let value = read(&mut self)?;
        let unknown = self.unknown_keys();
        self.notes.warnings.extend(unknown);
        self.notes.keys.extend(self.asked);
        Ok(value)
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

/// Text, where empty text means none.
pub fn optional_string(node: &Node) -> Result<Option<String>> {
    Ok(Some(string(node)?).filter(|text| !text.trim().is_empty()))
}

/// Shell text, or none for an empty or unquoted false value.
pub fn hook(node: &Node) -> Result<Option<String>> {
    if matches!(node, Node::Bare(_)) && node.as_bool() == Some(false) {
        Ok(None)
    } else {
        optional_string(node)
    }
}

/// A list of texts, or one text standing for a list. Empty items are dropped.
pub fn strings(node: &Node) -> Result<Vec<String>> {
    let items = node.as_list().unwrap_or(std::slice::from_ref(node));
    items.iter().filter(|item| !item.is_null()).filter_map(|item| optional_string(item).transpose()).collect()
}

/// Like [`strings`], for names, which people also separate by commas.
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

pub fn boolean(node: &Node) -> Result<bool> {
    node.as_bool().with_context(|| format!("{} is neither true nor false; write one of the two", shown(node)))
}

pub fn count(node: &Node) -> Result<u32> {
    let number = node.as_str().and_then(|text| text.trim().parse().ok());
    number.with_context(|| format!("{} is not a whole number; write one like 3", shown(node)))
}

pub fn positive(node: &Node) -> Result<u32> {
    let number = count(node).ok().filter(|number| *number > 0);
    number.with_context(|| format!("{} is not a whole number of at least 1; write one like 2", shown(node)))
}

/// A large count, which may carry a suffix: `500k`, `10MB`.
pub fn amount(node: &Node) -> Result<u64> {
    let number = node.as_str().and_then(|text| parse_size::parse_size(text.trim()).ok());
    number.with_context(|| format!("{} is not an amount; write one like 500000, 500k or 10M", shown(node)))
}

/// `off` is zero.
pub fn seconds(node: &Node) -> Result<Duration> {
    if node.as_str().is_some_and(|word| word.eq_ignore_ascii_case("off")) {
        return Ok(Duration::ZERO);
    }
    clock::parse_duration(&string(node)?, clock::SECOND)
}

pub fn minutes(node: &Node) -> Result<Duration> {
    clock::parse_duration(&string(node)?, clock::MINUTE)
}

/// A duration, where zero means no limit.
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
