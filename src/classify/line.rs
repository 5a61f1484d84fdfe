//! Whether one line of output *is* an error, or is only about one.
//!
//! An agent that works on retry code prints "rate limit exceeded" all day, in diffs, test names and
//! summaries. So words alone prove nothing, and their place in the line decides. A line is an error
//! when it has none of the shapes of such material and either opens with a frame ("API Error: ...")
//! or opens with a statement of failure ("You've hit your limit"). Whose error it is, `origin` says.

use serde_json::Value;

use super::material::is_material;
use super::origin::{self, Origin};
use super::pattern::Pattern;
use super::table::{self, Row};
use super::wording::{is_framed, opens_as_narration, refuses_reader, states_failure};
use super::{glossary, hints, provider, wrapper};

/// No message needs more to be recognised, and no line should cost more.
const LONGEST_MESSAGE: usize = 4096;
/// In words.
const SHORTEST_QUOTATION: usize = 6;

/// Bullets and box edges, which [`plain`] has turned into `*` and `|`, then a time stamp, then the number
/// of a cause in a chain.
static DECORATION: Pattern = Pattern::new(
    r"^ (?: [\s*|!] | (?-i:[xL])\s )*
        (?: \[? (?:\d{4}[-/]\d\d[-/]\d\d[T\s])? \d\d:\d\d:\d\d [\d.,]* (?:Z|[+-]\d\d:?\d\d)? \]? [\s|:-]+ )?
        (?: \d:\s )?",
);

/// File names and code spans: `rate_limit_error.py` is no rate limit error.
static NAME: Pattern = Pattern::new(
    r"`[\w:.-]+` | '[\w.]*[-/][\w./-]*'
    | [\w./-]+
        \.(?:rs|py|[cm]?[jt]sx?|go|rb|java|kt|cs|php|c|cpp|h|md|html?|json|ya?ml|toml|txt|sql|sh|snap)\b",
);

/// A field of an object that was printed over several lines.
static FIELD: Pattern = Pattern::new(r#"^ (?: "\w+":\s*" | \{'message':\s' | responsebody:\s' )"#);

/// The fields that an error body keeps its message in.
static MESSAGE_FIELD: Pattern = Pattern::new(
    r"^ \W+ (?: (?:error_?)?(?:message|description) | error | reason | status | details? | raw | body )\b
    | ^\W*response_?body",
);

/// A whole error body after its name.
static BODY_FIELD: Pattern = Pattern::new(r#"^ (?: (?:response\s)?body | "error" ) :\s? \{"#);

/// An error body that is not quite JSON: cut short, or printed by Python.
static ERROR_BODY: Pattern = Pattern::new(
    r#"^\[?\{\s*["'] (?: error["']:\s*[{"'] | (?:type|object)["']:\s*["'](?:\w*error|turn\.failed)["']
                     | message["']:\s*["'] [^"']{0,40} \b(?:error|failed)\b [^"']{0,40} : )"#,
);

/// A body inside a string has its quotes and line ends escaped, once for each wrapper.
static ESCAPED_QUOTE: Pattern = Pattern::new(r#"\\+""#);
static ESCAPED_SPACE: Pattern = Pattern::new(r"\\+(?-i:[nr])");

/// The start of `text` in ASCII and on one line: no colours, no escapes, and one spelling for each kind
/// of quote, dash, bullet and box edge.
pub fn plain(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(LONGEST_MESSAGE)];
    let ascii = |character| match character {
        '\t' | ' '..='~' => character,
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '·' | '∙' | '–' | '—' => '-',
        '…' | '。' => '.',
        '，' => ',',
        '（' | '【' => '(',
        '）' | '】' => ')',
        '→' | '›' | '❯' => '>',
        // The mark of a test that passed or a step that is done; `+` opens material.
        '✓' | '✔' | '√' | '✅' | '☐' | '☒' | '☑' => '+',
        '│' | '┃' | '║' => '|',
        _ if character.is_whitespace() || character.is_control() => ' ',
        _ if character.is_alphanumeric() && character != 'ℹ' => '_',
        _ => '*',
    };
    let text: String = glossary::translate(&console::strip_ansi_codes(text)).chars().map(ascii).collect();
    ESCAPED_SPACE.replace_all(&ESCAPED_QUOTE.replace_all(&text, "\""), " ")
}

/// The line without the decoration around it.
pub fn bare(line: &str) -> String {
    let line = plain(line);
    let start = DECORATION.find(&line).map_or(0, |decoration| decoration.end());
    line[start..].trim_end_matches([' ', '\t', '|']).to_owned()
}

/// The row for the provider's error that this line is, if it is one, and how plainly it is the provider's.
pub fn error_in(line: &str) -> Option<(&'static Row, Origin)> {
    if let Some(event) = json_object(line) {
        return error_in_event(&event);
    }
    let line = bare(line);
    if let Some(body) = BODY_FIELD.find(&line) {
        return error_in(&line[body.end() - 1..])
            .or_else(|| error_in(&format!("Error: {}", &line[body.end() - 1..])));
    }
    if let Some(field) = FIELD.find(&line) {
        let text = line[field.end()..].trim_end_matches([',', '"', '\'']);
        // Any other field may be a translation or a title, unless it plainly holds a provider's error.
        let is_message = MESSAGE_FIELD.matches(&line) || (is_framed(text) && provider::is_named_in(text));
        return is_message.then(|| error_in_field(text))?;
    }
    let line = unquoted(&line);
    let row = worded_as_error(line)?;
    let origin = origin::of(line, row);
    (origin != Origin::Other).then_some((row, origin))
}

/// The body around a message stands in for its frame. Commits have a `message` field too.
fn error_in_field(message: &str) -> Option<(&'static Row, Origin)> {
    let is_framed_by_body =
        || !message.starts_with('{') && !is_material(message) && !opens_as_narration(message);
    error_in(message).or_else(|| is_framed_by_body().then(|| error_in(&format!("Error: {message}")))?)
}

/// The line without the quotes around it. Source code has short strings on lines of their own, but
/// hardly whole messages.
fn unquoted(line: &str) -> &str {
    let quoted = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|text| !text.contains('"') && text.split(' ').count() >= SHORTEST_QUOTATION).unwrap_or(line)
}

/// The row for the error that this line is, whoever it comes from.
fn worded_as_error(line: &str) -> Option<&'static Row> {
    let known = table::lookup(line);
    let is_providers = provider::opens(line) || provider::is_named_in(line);
    let hinted = |text: &str| if is_providers { hints::lookup(text) } else { None };
    let row = known.or_else(|| hinted(line))?;
    if line.starts_with('{') || line.starts_with("[{") {
        return ERROR_BODY.matches(line).then_some(row);
    }
    if provider::opens(line) {
        return Some(row);
    }
    let is_material = is_material(line);
    let is_worded = !is_material && (is_framed(line) || (is_providers && refuses_reader(line)));
    if is_worded || (is_providers && wrapper::reports_error(line)) {
        let words = NAME.replace_all(line, "");
        let stated = if states_failure(line) { known } else { None };
        return table::lookup(&words).or(stated).or_else(|| hinted(&words));
    }
    if !is_material && states_failure(line) { known } else { None }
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

fn error_in_event(event: &Value) -> Option<(&'static Row, Origin)> {
    if is_error_event(event) {
        let text = plain(&event.to_string());
        // An event of a stream is the CLI's own. Any server may have sent or logged another object.
        let is_streamed = event["type"].is_string() || event["msg"]["type"].is_string();
        let row =
            table::lookup(&text).or_else(|| provider::is_named_in(&text).then(|| hints::lookup(&text))?)?;
        let origin = match (origin::signed(&text), event["error"].as_str()) {
            _ if is_streamed => Origin::Provider,
            (Origin::Unstated, Some(message)) => origin::of(&plain(message), row),
            (origin, _) => origin,
        };
        return (origin != Origin::Other).then_some((row, origin));
    }
    // The bare body of an HTTP error has no `type`, unlike the events of a stream.
    if event.get("type").is_some() || event.get("role").is_some() {
        return None;
    }
    let text = plain(&event.to_string());
    let texts = [&event["message"], &event["msg"], &event["detail"], &event["detail"]["code"]];
    let message = texts.into_iter().find_map(Value::as_str);
    match origin::signed(&text) {
        Origin::Other => None,
        // One field may name the provider and another tell of the failure.
        Origin::Provider if has_failed(event) || message.is_some_and(|text| is_framed(&bare(text))) => {
            Some((table::lookup(&text).or_else(|| hints::lookup(&text))?, Origin::Provider))
        }
        // A logger's record that names no provider may be any program's.
        _ if event.get("level").is_some() => None,
        _ => error_in(message?),
    }
}

/// Whether a body or a logger's record has a failing status or level.
fn has_failed(record: &Value) -> bool {
    static FAILURE: Pattern = Pattern::new(r#"^ "? (?: [45]\d\d\b | err | warn | fail )"#);
    let fields = ["status", "statusCode", "status_code", "code", "level", "severity", "object"];
    let has_error = record["errors"][0].is_object() || record["err"].is_object();
    has_error || fields.iter().any(|field| FAILURE.matches(&record[field].to_string()))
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
                if error_in(line).is_none_or(|(row, _)| row.class.to_string() != class) {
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
