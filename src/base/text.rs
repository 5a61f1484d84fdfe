//! Keeps other people's text as text: on a terminal, in a shell and in a prompt.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};

/// The text of a file as an editor saved it: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        bail!("line {line} is not UTF-8 text; save the file as UTF-8");
    }
    Ok(text.into_owned())
}

/// The text with every control character but newline and tab made visible, so it cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let drives_terminal = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(drives_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if drives_terminal(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// [`printable`], on a single line.
pub fn one_line(text: &str) -> String {
    printable(text.trim_end_matches(['\r', '\n'])).replace(['\n', '\t'], " ")
}

/// At most the first `bytes` of the text, cut between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of the text, cut between characters.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The text inside a Markdown fence that nothing in it can close.
pub fn fence(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// [`fence`] of at most `part` bytes from either end. `rest` says how to read what lies between them.
pub fn fence_ends(text: &str, part: usize, rest: &str) -> String {
    if text.len() <= 2 * part {
        return fence(text);
    }
    fence(&format!("{}\n\n[The middle is left out; {rest}.]\n\n{}", head(text, part), tail(text, part)))
}

/// `a, b, c and 4 more`.
pub fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let named = Vec::from_iter(items.iter().take(most).map(AsRef::as_ref)).join(", ");
    one_line(&if items.len() > most { format!("{named} and {} more", items.len() - most) } else { named })
}

/// The text as one shell word. A NUL, which no argument can hold, is dropped.
pub fn quote(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).map(Cow::into_owned).unwrap_or_default()
}

pub fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

/// 32 hex digits that stand for these bytes, in file names and stored comparisons.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, candidate);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|best| likeness(best) > 0.8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_not_sent() {
        assert_eq!(one_line("a\x1b[2J\r\nb\u{9b}"), "a\\u{1b}[2J b\\u{9b}");
    }

    #[test]
    fn a_fence_outlasts_the_backticks_inside_it() {
        assert_eq!(fence("a\n````\nb"), "`````\na\n````\nb\n`````");
    }

    #[test]
    fn cuts_never_split_a_character() {
        assert_eq!((head("größe", 3), tail("größe", 2)), ("gr", "e"));
    }

    #[test]
    fn a_byte_order_mark_decides_the_encoding_and_latin_1_is_named() {
        assert_eq!(decode(b"\xff\xfea\0\xf6\0").unwrap(), "aö");
        assert!(decode(b"a\nb\xf6").unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
    }
}
