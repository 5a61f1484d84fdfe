//! Adds one entry to a YAML file that a person wrote, and leaves every other byte as it is. Its tokens say
//! where things stand; the result counts only if it reads back as the old document plus that entry.

use crate::base::yaml::{self, Kind, Map, Node, Token};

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
    let (start, end, new) = edit(text, key, entry)?;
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
fn edit(text: &str, key: &str, entry: &Entry) -> Option<(usize, usize, String)> {
    let line_end = |from: usize| text[from..].find(['\r', '\n']).map_or(text.len(), |length| from + length);
    let insert = |at: usize, new: String| Some((at, at, new));
    let into_brackets = |tokens: &[Token], new: String| match last_in_brackets(tokens) {
        Some(last) => insert(last.end, format!(", {new}")),
        None => insert(tokens[0].end, new),
    };
    let tokens = yaml::tokens(text).filter(|token| !matches!(token.kind, Kind::Anchor | Kind::Tag));
    let tokens: Vec<Token> = tokens.skip_while(|token| token.kind == Kind::Boundary).collect();
    let boundary = tokens.iter().position(|token| token.kind == Kind::Boundary);
    let root = &tokens[..boundary.unwrap_or(tokens.len())];
    let is_bracketed = root.first().is_some_and(|first| first.kind == Kind::Open);
    let margin = root.first().map_or(0, |first| first.column);
    let is_key = |[name, colon]: &[Token; 2]| {
        (colon.kind, colon.depth) == (Kind::Colon, 1)
            && text[name.start..name.end].trim_matches(['"', '\'']) == key
    };
    let Some(found) = root.array_windows().rposition(is_key) else {
        if is_bracketed {
            return into_brackets(root, format!("{key}: {}", entry.alone()));
        }
        let at = boundary.map_or(text.len(), |boundary| tokens[boundary].start);
        let margin = " ".repeat(margin);
        let gap = if at == 0 || text[..at].ends_with('\n') { "" } else { "\n" };
        return insert(at, format!("{gap}{margin}{key}:\n{margin}  {}\n", entry.line()));
    };
    let (colon, rest) = (root[found + 1], &root[found + 2..]);
    let is_next_key =
        |token: &Token| token.depth == 1 && token.column == margin && token.kind == Kind::Scalar;
    let value = &rest[..rest.iter().position(is_next_key).unwrap_or(rest.len())];
    let below = |column: usize| format!("\n{}{}", " ".repeat(column), entry.line());
    match (value, entry) {
        ([], _) => insert(line_end(colon.end), below(margin + 2)),
        ([first, ..], _) if first.kind == Kind::Open => into_brackets(value, entry.inline()),
        ([first, ..], Entry::Item(_)) if first.kind == Kind::Dash => {
            insert(line_end(value.last()?.end), below(first.column))
        }
        // At the top, because the end of a mapping may lie inside a block of text.
        ([first, second, ..], Entry::Pair(..)) if second.kind == Kind::Colon => {
            insert(line_end(colon.end), below(first.column))
        }
        ([single, ..], _) => {
            let old = &text[single.start..single.end];
            let is_null = yaml::parse(old).ok()?.is_null();
            let new = if is_null { entry.alone() } else { format!("[{old}, {}]", entry.inline()) };
            Some((single.start, single.end, new))
        }
    }
}

/// The last token of the last entry between the brackets that these tokens begin with.
fn last_in_brackets(tokens: &[Token]) -> Option<&Token> {
    let (open, rest) = tokens.split_first()?;
    rest.iter().take_while(|token| token.depth >= open.depth).filter(|token| token.kind != Kind::Comma).last()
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
            (
                "{\n  \"dirs\": \"a\",\n  \"hub\": \"h\"\n}",
                "{\n  \"dirs\": [\"a\", new],\n  \"hub\": \"h\"\n}",
            ),
            (
                "dirs: [\"a] #\"]\nrouting: |\n  dirs: [b]\n",
                "dirs: [\"a] #\", new]\nrouting: |\n  dirs: [b]\n",
            ),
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
