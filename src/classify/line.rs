//! Whether one line of output *is* an error, or is only about one.
//!
//! An agent that works on retry code prints "rate limit exceeded" all day, in diffs, test names and
//! summaries. So words alone prove nothing, and their place in the line decides. A line is an error
//! when it has none of the shapes of such material and either opens with a frame ("API Error: ...")
//! or opens with a statement of failure ("You've hit your limit").

use serde_json::Value;

use super::material::is_material;
use super::pattern::Pattern;
use super::table::{self, Row};
use super::wording::{has_provider_frame, is_framed, states_failure};

/// No message needs more to be recognised, and no line should cost more.
const LONGEST_MESSAGE: usize = 4096;

/// Bullets and box edges, which [`plain`] has turned into `*` and `|`, then a time stamp.
static DECORATION: Pattern = Pattern::new(
    r"^ (?: [\s*|!] | (?-i:[xL])\s )*
        (?: \[? (?:\d{4}[-/]\d\d[-/]\d\d[T\s])? \d\d:\d\d:\d\d [\d.,]* (?:Z|[+-]\d\d:?\d\d)? \]? [\s|:-]+ )?",
);

/// File names and code spans: `rate_limit_error.py` is no rate limit error.
static NAME: Pattern = Pattern::new(
    r"`[\w:.-]+` | '[\w.]*[-/][\w./-]*'
    | [\w./-]+
        \.(?:rs|py|[cm]?[jt]sx?|go|rb|java|kt|cs|php|c|cpp|h|md|html?|json|ya?ml|toml|txt|sql|sh|snap)\b",
);

/// A field of an error body that was printed over several lines.
static MESSAGE_FIELD: Pattern = Pattern::new(r#"^"(?:message|reason|status)":\s*""#);

/// An error body that is not quite JSON: cut short, or printed by Python.
static ERROR_BODY: Pattern =
    Pattern::new(r#"^\[?\{\s*["'] (?: error["']:\s*[{"'] | type["']:\s*["'](?:error|turn\.failed)["'] )"#);

/// The start of `text` in ASCII and on one line: no colours, and one spelling for each kind of
/// quote, dash, bullet and box edge.
pub fn plain(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(LONGEST_MESSAGE)];
    let ascii = |character| match character {
        '\t' | ' '..='~' => character,
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '·' | '∙' | '–' | '—' => '-',
        '…' => '.',
        '→' | '›' | '❯' => '>',
        // The mark of a test that passed or a step that is done; `+` opens material.
        '✓' | '✔' | '√' | '✅' | '☐' | '☒' | '☑' => '+',
        '│' | '┃' | '║' => '|',
        _ if character.is_whitespace() || character.is_control() => ' ',
        _ if character.is_alphanumeric() && character != 'ℹ' => '_',
        _ => '*',
    };
    console::strip_ansi_codes(text).chars().map(ascii).collect()
}

/// The line without the decoration around it.
pub fn bare(line: &str) -> String {
    let line = plain(line);
    let start = DECORATION.find(&line).map_or(0, |decoration| decoration.end());
    line[start..].trim_end_matches([' ', '\t', '|']).to_owned()
}

/// The row for the error that this line is, if it is one.
pub fn error_in(line: &str) -> Option<&'static Row> {
    if let Some(event) = json_object(line) {
        return error_in_event(&event);
    }
    let line = bare(line);
    if let Some(field) = MESSAGE_FIELD.find(&line) {
        return error_in(line[field.end()..].trim_end_matches([',', '"']));
    }
    let row = table::lookup(&line)?;
    if line.starts_with('{') || line.starts_with("[{") {
        return ERROR_BODY.matches(&line).then_some(row);
    }
    if has_provider_frame(&line) {
        return Some(row);
    }
    if is_material(&line) {
        return None;
    }
    if is_framed(&line) {
        return table::lookup(&NAME.remove_all(&line)).or(states_failure(&line).then_some(row));
    }
    states_failure(&line).then_some(row)
}

pub fn json_object(line: &str) -> Option<Value> {
    line.trim_start().starts_with('{').then(|| serde_json::from_str(line).ok())?
}

/// Whether an event in a JSON stream is the program's own error, not the model's or a tool's words.
fn is_error_event(event: &Value) -> bool {
    // Early releases of Codex wrap each event in `msg`.
    let kind = event["type"].as_str().or(event["msg"]["type"].as_str()).unwrap_or_default();
    let from_tool = kind.contains("tool") || kind == "user" || kind.starts_with("item");
    let has_error = matches!(&event["error"], Value::Object(_) | Value::String(_) | Value::Bool(true));
    let failed = kind.ends_with("error") || kind.ends_with("failed") || event["is_error"] == true;
    !from_tool && (has_error || failed)
}

/// Whether this is an event of a stream that only tells what the model or a tool did.
pub fn is_activity(event: &Value) -> bool {
    event["type"].is_string() && !is_error_event(event)
}

fn error_in_event(event: &Value) -> Option<&'static Row> {
    if is_error_event(event) {
        return table::lookup(&plain(&event.to_string()));
    }
    // The bare body of an HTTP error has no `type`, unlike the events of a stream.
    let is_body = event.get("type").is_none() && event.get("role").is_none() && event.get("level").is_none();
    if is_body { error_in(event["message"].as_str().or(event["detail"].as_str())?) } else { None }
}

/// On model-labelled lines. Run with `--nocapture` for the figures.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearly_all_error_lines_get_their_class() {
        let (mut class, mut total, mut missed) = ("", 0, Vec::new());
        for entry in include_str!("../../tests/fixtures/lines/errors.txt").lines() {
            if let Some(name) = entry.strip_prefix("## ") {
                class = name;
            } else if !entry.starts_with("# ") {
                let line = entry.rsplit_once(" -> ").map_or(entry, |(line, _wait)| line);
                total += 1;
                if error_in(line).is_none_or(|row| row.class.to_string() != class) {
                    missed.push(line);
                }
            }
        }
        println!("{} of {total} errors get their class", total - missed.len());
        assert!(missed.len() * 50 <= total, "{missed:#?}");
    }

    #[test]
    fn hardly_any_line_about_an_error_is_taken_for_one() {
        let lines: Vec<&str> = include_str!("../../tests/fixtures/lines/harmless.txt").lines().collect();
        let alarms: Vec<_> = lines.iter().filter(|line| error_in(line).is_some()).collect();
        println!("{} of {} harmless lines raise an alarm", alarms.len(), lines.len());
        assert!(alarms.len() * 100 <= lines.len(), "{alarms:#?}");
    }
}
