//! App::karr up to 0.402 encoded text as UTF-8 twice, everywhere but in card bodies and mapping keys.

use crate::base::yaml::Node;

/// How a board's text is encoded, by its `meta/encoding` marker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Single,
    MaybeDouble,
}

impl Encoding {
    pub(super) const MARKER: &str = "2\n";

    pub(super) fn of_marker(marker: Option<&str>) -> Encoding {
        match marker.and_then(|marker| marker.trim().parse::<u64>().ok()) {
            Some(2..) => Encoding::Single,
            _ => Encoding::MaybeDouble,
        }
    }

    pub(super) fn repair_text(self, text: &mut String) {
        if self == Encoding::MaybeDouble
            && !text.is_ascii()
            && let Ok(bytes) = text.chars().map(u8::try_from).collect()
            && let Ok(decoded) = String::from_utf8(bytes)
        {
            *text = decoded;
        }
    }

    pub(super) fn repair(self, node: &mut Node) {
        match node {
            _ if self == Encoding::Single => {}
            Node::Text(text) | Node::Bare(text) => self.repair_text(text),
            Node::List(items) => items.iter_mut().for_each(|item| self.repair(item)),
            Node::Map(map) => map.values_mut().for_each(|value| self.repair(value)),
        }
    }
}
