//! Finds out from the source's text which file uses which. A name counts for the file that defines it, however many
//! `pub use` lines pass it on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;

/// Each file, such as `run/gate/hold.rs`, with the files whose items it uses.
pub type Graph = BTreeMap<String, BTreeSet<String>>;

/// A path as its segments, such as `["super", "Hold"]`.
type Segments = Vec<String>;

/// The names in one file, without its unit tests. It is read as text, so a method that another file adds to a type
/// leaves no trace here.
#[derive(Default)]
struct Names {
    file: String,
    /// What each name in a `use` stands for.
    imports: BTreeMap<String, Segments>,
    /// The paths in its code and in its private `use`s. A `pub use` only passes a name on.
    used: Vec<Segments>,
}

impl Names {
    fn read(file: &str, text: &str) -> Names {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let comment_or_literal = r##"//.*|(?s:r#".*?"#|\br".*?"|"(?:\\.|[^"\\])*")|'(?:\\.|[^'\\])'"##;
            Regex::new(&format!(r"{comment_or_literal}|(pub\([^)]*\)|\.?\w+|::|\.\.=?|\S)")).unwrap()
        });
        let found = TOKEN.captures_iter(without_tests(text));
        let mut tokens = found.filter_map(|found| Some(found.get(1)?.as_str())).peekable();
        let mut names = Names { file: file.to_owned(), ..Names::default() };
        let mut previous = "";
        while let Some(token) = tokens.next() {
            // `use<..>` is part of a type.
            if token == "use" && tokens.peek() != Some(&"<") {
                let imports = use_tree(&mut tokens, Vec::new());
                if !previous.starts_with("pub") {
                    names.used.extend(imports.iter().map(|(_, path)| path.clone()));
                }
                names.imports.extend(imports);
            } else if previous != "mod" && tokens.peek() != Some(&":") {
                let mut path = vec![token.to_owned()];
                while tokens.next_if_eq(&"::").is_some() {
                    path.extend(tokens.next().map(str::to_owned));
                }
                names.used.push(path);
            }
            previous = token;
        }
        names
    }
}

/// Reads what follows `use`, and returns each name that it brings in, with its path.
fn use_tree<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    mut path: Segments,
) -> Vec<(String, Segments)> {
    while let Some(token) = tokens.next_if(|token| ![",", "}", ";"].contains(token)) {
        match token {
            "::" | "self" => {}
            "as" => return vec![(tokens.next().unwrap().to_owned(), path)],
            "{" => {
                let mut imports = use_tree(tokens, path.clone());
                while tokens.next() == Some(",") && tokens.next_if_eq(&"}").is_none() {
                    imports.extend(use_tree(tokens, path.clone()));
                }
                return imports;
            }
            segment => path.push(segment.to_owned()),
        }
    }
    vec![(path.last().unwrap().clone(), path)]
}

/// The files by the paths of their modules.
struct Modules(BTreeMap<Segments, Names>);

impl Modules {
    /// The file that defines what `path` means in `module`. `None` for a library's item, a local name or a module.
    fn definer(&self, module: &[String], path: &[String]) -> Option<&str> {
        let (first, rest) = path.split_first()?;
        let child = [module, std::slice::from_ref(first)].concat();
        let (inside, rest) = match first.as_str() {
            "crate" => (Vec::new(), rest),
            "super" => (module.split_last()?.1.to_vec(), rest),
            _ if !rest.is_empty() && self.0.contains_key(&child) => (child, rest),
            _ => {
                let imported = self.0.get(module)?.imports.get(first)?;
                let is_a_library = imported[0] == *first && !self.0.contains_key(&child);
                return if is_a_library { None } else { self.definer(module, &[imported, rest].concat()) };
            }
        };
        let name = rest.first()?;
        let is_a_module = self.0.contains_key(&[&inside, std::slice::from_ref(name)].concat());
        match self.0.get(&inside) {
            Some(names) if name != "super" && !is_a_module && !names.imports.contains_key(name) => {
                Some(&names.file)
            }
            _ => self.definer(&inside, rest),
        }
    }
}

/// `files` are the paths below `src`, each with its text.
pub fn uses<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Graph {
    let module_of = |file: &str| -> Segments {
        file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(str::to_owned).collect()
    };
    let modules =
        Modules(files.into_iter().map(|(file, text)| (module_of(file), Names::read(file, text))).collect());
    let edges = modules.0.iter().map(|(module, names)| {
        let definers = names.used.iter().filter_map(|path| modules.definer(module, path));
        (names.file.clone(), definers.filter(|other| *other != names.file).map(str::to_owned).collect())
    });
    edges.collect()
}

/// The shortest chain of uses that leads from `start` back to it, as `a.rs -> b.rs -> a.rs`.
pub fn circle_through(graph: &Graph, start: &str) -> Option<String> {
    let mut chains = VecDeque::from([(start, start.to_owned())]);
    let mut reached = BTreeSet::new();
    while let Some((file, chain)) = chains.pop_front() {
        for next in &graph[file] {
            let chain = format!("{chain} -> {next}");
            if next == start {
                return Some(chain);
            }
            if reached.insert(next) {
                chains.push_back((next, chain));
            }
        }
    }
    None
}

pub fn without_tests(text: &str) -> &str {
    text.split("\nmod tests {").next().unwrap()
}
