//! JSON inside a message. It is scanned rather than parsed, because it is often cut off.

use std::ops::Range;

use super::{codes, template, words};

/// The message with `{*}` for each payload. A line that is nothing but JSON is a structured log record, and
/// is replaced by what it complains of.
pub fn strip(message: &str) -> String {
    let (mut stripped, mut copied) = (String::new(), 0);
    let mut has_wrapper = false;
    for payload in payloads(message) {
        let before = &message[copied..payload.start];
        let on_this_line = before.rsplit('\n').next().unwrap_or_default();
        let announced = before.trim_end().ends_with(':');
        has_wrapper &= !before.contains('\n');
        has_wrapper |= announced || template::words_of(&template::of(on_this_line)).next().is_some();
        stripped.push_str(before);
        if has_wrapper {
            stripped.push_str("{*}");
        } else {
            let record = &message[payload.clone()];
            let complaints = complaints_in(record).into_iter().map(str::to_owned);
            stripped.push_str(&complaints.chain(codes_in(record)).collect::<Vec<_>>().join(": "));
        }
        copied = payload.end;
    }
    stripped + &message[copied..]
}

/// The strings in the message's payloads that say what went wrong.
pub fn complaints(message: &str) -> Vec<&str> {
    payloads(message).flat_map(|payload| complaints_in(&message[payload])).collect()
}

fn complaints_in(payload: &str) -> Vec<&str> {
    let (mut found, mut key, mut rest) = (Vec::new(), "", payload);
    while let Some(start) = rest.find(['"', '\'']) {
        let end = start + string_length(&rest.as_bytes()[start..]);
        let text = rest[start + 1..end].trim_end_matches(['"', '\'']);
        rest = &rest[end..];
        if rest.trim_start().starts_with(':') {
            key = text;
        } else if words::names_a_cause(key) || words::complains(text) {
            // Of a stack trace only the error line.
            found.extend(text.split("\\n").next());
        }
    }
    found
}

/// The fields of a log record whose value is a status or an exit code, in words that keep it in the family.
fn codes_in(record: &str) -> impl Iterator<Item = String> {
    let is_a_value = |before: &str| {
        before
            .trim_end_matches([' ', '"', '\''])
            .strip_suffix(':')
            .is_some_and(|key| key.ends_with(['"', '\'']))
    };
    codes::all(record)
        .filter(move |(before, _)| is_a_value(before))
        .map(|(_, code)| format!("with status {code}"))
}

fn payloads(message: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let starts = message[from..].match_indices(['{', '[']).map(|(at, _)| from + at);
        let start = starts.into_iter().find(|&at| opens_payload(&message[at..]))?;
        from = start + payload_length(&message.as_bytes()[start..]);
        Some(start..from)
    })
}

fn opens_payload(text: &str) -> bool {
    let inside = text[1..].trim_start();
    let inside =
        if text.starts_with('[') { inside.strip_prefix('{').unwrap_or(inside).trim_start() } else { inside };
    inside.is_empty() || inside.starts_with(['"', '\'']) || inside.starts_with("\\\"")
}

/// Up to the closing bracket. A payload that was cut off ends with its line or, if it was spread over
/// indented lines, with the last of them.
fn payload_length(text: &[u8]) -> usize {
    let (mut depth, mut at) = (0, 0);
    while at < text.len() {
        match text[at] {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            b'"' | b'\'' => at += string_length(&text[at..]) - 1,
            b'\\' if text.get(at + 1) == Some(&b'"') => at += 1,
            b'\n' if !text.get(at + 1).is_some_and(|next| b" \t\"}]".contains(next)) => return at,
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// The length of the string at the start of `text` with its quotes, or up to the end of the line.
fn string_length(text: &[u8]) -> usize {
    let mut escaped = false;
    for (at, &byte) in text.iter().enumerate().skip(1) {
        match byte {
            b'\n' => return at,
            _ if byte == text[0] && !escaped => return at + 1,
            _ => escaped = byte == b'\\' && !escaped,
        }
    }
    text.len()
}
