//! Adds one entry to a YAML file that a person wrote, and leaves every other byte as it is. The parser says
//! where things stand; the result counts only if it reads back as the old document plus that entry.

use libyaml_safer::{Event, EventData, Parser};

use crate::base::yaml::{self, Map, Node};

/// What to add under a top-level key. Values are YAML text on one line.
pub enum Entry<'a> {
    Item(&'a str),
    Pair(&'a str, &'a str),
}

impl Entry<'_> {
    fn inline(&self) -> String {
        match self {
            Entry::Item(item) => (*item).to_owned(),
            Entry::Pair(name, value) => format!("{name}: {value}"),
        }
    }

    fn line(&self) -> String {
        if let Entry::Item(item) = self { format!("- {item}") } else { self.inline() }
    }

    /// A collection of just this entry, on one line.
    pub fn alone(&self) -> String {
        if let Entry::Item(item) = self { format!("[{item}]") } else { format!("{{{}}}", self.inline()) }
    }
}

/// `None` if the file is laid out in a way that this cannot extend.
pub fn add(text: &str, key: &str, entry: &Entry) -> Option<String> {
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    let events = parser.collect::<Result<Vec<Event>, _>>().ok()?;
    let (start, end, new) = edit(text, &events, key, entry)?;
    let new = if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new };
    let result = [text.get(..start)?, &new, text.get(end..)?].concat();
    (yaml::parse(&result).ok()? == expected(text, key, entry)?).then_some(result)
}

fn expected(text: &str, key: &str, entry: &Entry) -> Option<Node> {
    let mut document: Map = yaml::parse(text).ok()?.as_map().cloned().unwrap_or_default();
    let old = document.remove(key).filter(|old| !old.is_null());
    let new = match (old, yaml::parse(&entry.alone()).ok()?) {
        (None, new) => new,
        (Some(Node::List(old)), Node::List(new)) => Node::List([old, new].concat()),
        (Some(Node::Map(old)), Node::Map(new)) => Node::Map(old.into_iter().chain(new).collect()),
        (Some(single), Node::List(new)) => Node::List([vec![single], new].concat()),
        _ => return None,
    };
    document.insert(key.to_owned(), new);
    Some(Node::Map(document))
}

/// The range of bytes to replace, and what replaces it.
fn edit(text: &str, events: &[Event], key: &str, entry: &Entry) -> Option<(usize, usize, String)> {
    let line_end = |from: usize| text[from..].find(['\r', '\n']).map_or(text.len(), |length| from + length);
    let insert = |at: usize, new: String| Some((at, at, new));
    let is_flow =
        |node: &[Event]| text[..end(&node[0])].ends_with(['[', '{']) && start(&node[0]) < end(&node[0]);
    let into_flow = |node: &[Event], new: String| match node {
        [open, _close] => insert(end(open), new),
        _ => insert(end(&node[node.len() - 2]), format!(", {new}")),
    };
    let root = events.get(2..).map(first_node).filter(|root| root.len() > 1);
    let children = root.map(children).unwrap_or_default();
    let is_key = |node: &[Event]| matches!(&node[0].data, EventData::Scalar { value, .. } if value == key);
    let Some([name, value]) = children.as_chunks().0.iter().rfind(|[name, _]| is_key(name)) else {
        if let Some(root) = root.filter(|root| is_flow(root)) {
            return into_flow(root, format!("{key}: {}", entry.alone()));
        }
        let at = root.and_then(<[Event]>::last).map_or(text.len(), start);
        let margin = " ".repeat(root.map_or(0, |root| root[0].start_mark.column as usize));
        let gap = if at == 0 || text[..at].ends_with('\n') { "" } else { "\n" };
        return insert(at, format!("{gap}{margin}{key}:\n{margin}  {}\n", entry.line()));
    };
    let first = &value[0];
    let below = |column: u64| format!("\n{}{}", " ".repeat(column as usize), entry.line());
    match (&first.data, entry) {
        (EventData::Scalar { value, .. }, _) if value.is_empty() && start(first) == end(first) => {
            insert(line_end(end(first)), below(name[0].start_mark.column + 2))
        }
        (EventData::Scalar { .. }, _) => {
            let old = &text[start(first)..end(first)];
            let is_null = yaml::parse(old).ok()?.is_null();
            let new = if is_null { entry.alone() } else { format!("[{old}, {}]", entry.inline()) };
            Some((start(first), end(first), new))
        }
        _ if is_flow(value) => into_flow(value, entry.inline()),
        (_, Entry::Item(_)) => {
            insert(line_end(end(value.iter().nth_back(1)?)), below(first.start_mark.column))
        }
        // At the top, because the end of a mapping may lie inside a block of text.
        (_, Entry::Pair(..)) => insert(line_end(end(&name[0])), below(first.start_mark.column)),
    }
}

/// The events of the node that these events begin with.
fn first_node(events: &[Event]) -> &[Event] {
    let mut depth = 0;
    let last = events.iter().position(|event| {
        match event.data {
            EventData::MappingStart { .. } | EventData::SequenceStart { .. } => depth += 1,
            EventData::MappingEnd | EventData::SequenceEnd => depth -= 1,
            _ => {}
        }
        depth == 0
    });
    &events[..last.map_or(0, |last| last + 1)]
}

fn children(collection: &[Event]) -> Vec<&[Event]> {
    let (mut rest, mut children) = (&collection[1..collection.len() - 1], Vec::new());
    while let child @ [_, ..] = first_node(rest) {
        children.push(child);
        rest = &rest[child.len()..];
    }
    children
}

fn start(event: &Event) -> usize {
    event.start_mark.index as usize
}

fn end(event: &Event) -> usize {
    event.end_mark.index as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_joins_a_list_in_the_style_that_it_has() {
        for (before, after) in [
            ("", "dirs:\n  - new\n"),
            ("# größe", "# größe\ndirs:\n  - new\n"),
            ("---\n# nothing\n", "---\n# nothing\ndirs:\n  - new\n"),
            ("hub: ö\n# end\n...\n", "hub: ö\n# end\ndirs:\n  - new\n...\n"),
            ("dirs:\n- ä # one\n# hub\nhub: h", "dirs:\n- ä # one\n- new\n# hub\nhub: h"),
            ("dirs:\r\n    - a\r\n", "dirs:\r\n    - a\r\n    - new\r\n"),
            ("dirs: [a, # one\n  b,] # two", "dirs: [a, # one\n  b, new,] # two"),
            ("dirs: []", "dirs: [new]"),
            ("dirs: ~/a # one\n", "dirs: [~/a, new] # one\n"),
            ("dirs: ~\n", "dirs: [new]\n"),
            ("dirs: # none\n#  - old\nhub: h\n", "dirs: # none\n  - new\n#  - old\nhub: h\n"),
            ("{\"hub\": \"h\"}", "{\"hub\": \"h\", dirs: [new]}"),
            ("{}\n", "{dirs: [new]}\n"),
            ("triage:\n  dirs: [a]\n", "triage:\n  dirs: [a]\ndirs:\n  - new\n"),
        ] {
            assert_eq!(add(before, "dirs", &Entry::Item("new")).as_deref(), Some(after), "{before}");
        }
    }

    #[test]
    fn a_pair_goes_to_the_top_of_its_mapping() {
        let after = add(
            "agents: # all\n   # mine\n   a:\n     note: |\n       x\n",
            "agents",
            &Entry::Pair("b", "{}"),
        );
        assert_eq!(after.unwrap(), "agents: # all\n   b: {}\n   # mine\n   a:\n     note: |\n       x\n");
    }

    #[test]
    fn an_edit_that_would_change_anything_else_is_refused() {
        for text in ["dirs: &all [a]\nscan: *all\n", "dirs: a, b\n", "scan: &all [a]\ndirs: *all\n"] {
            assert_eq!(add(text, "dirs", &Entry::Item("new")), None, "{text}");
        }
    }
}
