//! Writes the tree in Perl's layout: a `---` line, sorted keys, list items not indented. The writer of
//! `serde_yaml` cannot serve, since it lets no caller choose the quotes: it would write the text `yes` bare
//! and the number `1.10` in quotes, and leave noncharacters unescaped.

use std::fmt::{self, Write};

use anyhow::Result;

use super::tokens::BREAKS;
use super::{Map, Node, looks_typed};

/// In bytes. A longer key gets a line of its own, after a `?`.
const LONGEST_KEY: usize = 128;

/// One document, ending in a newline. No later line of it is `---`, so it can serve as frontmatter.
pub fn emit(node: &Node) -> Result<String> {
    let mut out = "---".to_owned();
    match node {
        Node::Map(map) if !map.is_empty() => write_map(&mut out, map, 0, Start::NextLine)?,
        _ => write_value(&mut out, node, 0, Start::NextLine)?,
    }
    Ok(out)
}

/// Where a list or mapping has its first entry: below a key, or right after a `-`.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    NextLine,
    SameLine,
}

/// Continues a line that starts at `indent`, and ends with a newline.
fn write_value(out: &mut String, node: &Node, indent: usize, start: Start) -> fmt::Result {
    match node {
        Node::Bare(text) => writeln!(out, " {}", on_one_line(if text.is_empty() { "~" } else { text })),
        Node::Text(text) => write_text(out, text, indent),
        Node::List(items) if items.is_empty() => writeln!(out, " []"),
        Node::Map(map) if map.is_empty() => writeln!(out, " {{}}"),
        Node::List(items) => {
            let indent = if start == Start::SameLine { indent + 2 } else { indent };
            items.iter().try_for_each(|item| {
                begin_entry(out, indent, start)?;
                out.push('-');
                write_value(out, item, indent, Start::SameLine)
            })
        }
        Node::Map(map) => write_map(out, map, indent + 2, start),
    }
}

fn write_map(out: &mut String, map: &Map, indent: usize, start: Start) -> fmt::Result {
    for (key, value) in map {
        begin_entry(out, indent, start)?;
        if key.len() > LONGEST_KEY || key.contains(BREAKS) {
            out.push('?');
            write_text(out, key, indent)?;
            write!(out, "{:indent$}:", "")?;
            write_value(out, value, indent, Start::SameLine)?;
        } else {
            write!(out, "{}:", text_on_one_line(key))?;
            write_value(out, value, indent, Start::NextLine)?;
        }
    }
    Ok(())
}

fn begin_entry(out: &mut String, indent: usize, start: Start) -> fmt::Result {
    match start {
        _ if out.ends_with('\n') => write!(out, "{:indent$}", ""),
        Start::NextLine => write!(out, "\n{:indent$}", ""),
        Start::SameLine => write!(out, " "),
    }
}

fn write_text(out: &mut String, text: &str, indent: usize) -> fmt::Result {
    if !fits_a_block(text) {
        return writeln!(out, " {}", text_on_one_line(text));
    }
    // A reader takes the indentation from the first line, unless the block states it.
    let width = if text.starts_with([' ', '\n']) { "2" } else { "" };
    writeln!(out, " |{width}{}", if text.ends_with('\n') { "" } else { "-" })?;
    for line in text.lines() {
        let indent = if line.is_empty() { 0 } else { indent + 2 };
        writeln!(out, "{:indent$}{line}", "")?;
    }
    Ok(())
}

fn fits_a_block(text: &str) -> bool {
    // A block that keeps blank lines at its end would need a `...` line after it.
    let ends_blank = text == "\n" || text.ends_with("\n\n");
    let has_trailing_space = text.ends_with(' ') || text.contains(" \n");
    text.contains('\n')
        && !ends_blank
        && !has_trailing_space
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

fn text_on_one_line(text: &str) -> String {
    if looks_typed(text) && !text.contains(needs_escape) { single_quoted(text) } else { on_one_line(text) }
}

/// Bare if YAML's syntax allows that, and else in the simplest quotes that do.
fn on_one_line(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    let starts_with_syntax = text.starts_with(|c| "#,[]{}&*!|>'\"%@`".contains(c))
        || ["", "-", "?"].contains(&first_word)
        || ["---", "..."].iter().any(|marker| text.starts_with(marker));
    if text.contains(needs_escape) {
        double_quoted(text)
    } else if starts_with_syntax || text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #") {
        single_quoted(text)
    } else {
        text.to_owned()
    }
}

fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Any text as a scalar on one line.
pub fn double_quoted(text: &str) -> String {
    const NAMED: [(char, char); 14] = [
        ('"', '"'),
        ('\\', '\\'),
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('\u{85}', 'N'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let mut quoted = String::from('"');
    for c in text.chars() {
        match (NAMED.iter().find(|(named, _)| *named == c), u32::from(c)) {
            (Some((_, name)), _) => quoted.extend(['\\', *name]),
            _ if !needs_escape(c) => quoted.push(c),
            (_, code @ ..=0xff) => quoted += &format!("\\x{code:02X}"),
            (_, code @ ..=0xffff) => quoted += &format!("\\u{code:04X}"),
            (_, code) => quoted += &format!("\\U{code:08X}"),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || BREAKS.contains(&c) || c == '\u{feff}' || is_noncharacter(c)
}

/// The 66 code points that Unicode keeps unassigned for good. Perl's strict UTF-8 does not read them.
pub fn is_noncharacter(c: char) -> bool {
    matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe
}
