//! Finds the error in an output, or in one message of the CLI's own. A CLI retries before it gives up,
//! so the last error is the one that counts.

use super::origin::Origin;
use super::pattern::Pattern;
use super::table::{self, Row, Weight};
use super::{Class, Fault, Trouble, block, line, reset};
use crate::base::clock::Time;
use crate::base::text;

/// Error lines this close together tell of the same failure.
const SAME_FAILURE: usize = 12;
/// A message may go on for this many lines, and state its reset there.
const CONTINUATION: usize = 4;
/// A CLI that stops by itself says why within its last lines.
const LAST_WORDS: usize = 8;
const LONGEST_EVIDENCE: usize = 500;

static CAP: Pattern = Pattern::new(
    r"^ (?: \[?\w*error\]?:?\s )?
        (?: (?:reached|exceeded|hit)\s (?:the\s)?
              (?: max(?:imum)?\s (?:number\sof\s)? (?:session\s|tool\s)? (?:turns|iterations|steps|budget)
                | usd\sbudget )
          | (?:max(?:imum)?\s(?:number\sof\s)?(?:turns|iterations|steps) | turn\slimit) \s (?:\(\d+\)\s)?
              (?:reached|exceeded) )",
);

/// What argument parsers say, as when a CLI is too old for the flags of its kind.
static REFUSAL: Pattern = Pattern::new(
    r"^ (?:error:\s)?
        (?: unknown\s(?:option|arguments?|flag|feature\sflag) | unexpected\sargument
          | unrecognized\s(?:option|arguments) | invalid\svalues?\b | option\s.*\sis\sinvalid )",
);

fn lines(output: &str) -> impl DoubleEndedIterator<Item = &str> {
    output.split(['\n', '\r']).filter(|line| !line.trim().is_empty())
}

fn fault(class: Class, label: &str, evidence: &str, reset_at: Option<Time>) -> Fault {
    let evidence = console::strip_ansi_codes(text::head(evidence.trim(), LONGEST_EVIDENCE));
    Fault { class, label: label.to_owned(), line: Some(text::one_line(&evidence)), reset_at }
}

/// The last error in `output`: a built-in one, or else one of the board's own `patterns`.
pub fn output(output: &str, patterns: &[String], now: Time) -> Option<Fault> {
    let mut lines: Vec<&str> = lines(output).collect();
    // Spinners and runaway loops repeat themselves.
    lines.dedup();
    let reset_from = |start: usize| {
        let message = lines[start..].iter().take(1 + CONTINUATION).map(|line| line::bare(line));
        reset::reset_in(&message.collect::<Vec<_>>().join(" "), now)
    };
    let error_at = |index: usize| {
        let (row, origin) = line::error_in(lines[index])?;
        (origin == Origin::Provider || !block::is_anothers(&lines, index)).then_some((index, row))
    };

    if let Some(last) = (0..lines.len()).rev().find_map(error_at) {
        let nearby: Vec<(usize, &Row)> =
            (last.0.saturating_sub(SAME_FAILURE)..=last.0).rev().filter_map(error_at).collect();
        // "429" says less than the sentence before it; but an older error of another sort says nothing.
        let explains = |row: &Row| row.weight == Weight::Statement && can_explain(row.class, last.1.class);
        let (index, row) = match last.1.weight {
            Weight::Statement => last,
            _ => nearby.iter().copied().find(|(_, row)| explains(row)).unwrap_or(last),
        };
        // An earlier "retrying in 8s" has been waited out, but a usage limit ends when it was first said to.
        let stated_before =
            nearby.iter().filter(|(_, other)| other.class == Class::UsageLimit && row.class == other.class);
        let reset_at = [index].into_iter().chain(stated_before.map(|&(index, _)| index)).find_map(reset_from);
        return Some(fault(row.class, row.label, lines[index], reset_at));
    }
    patterns.iter().find_map(|pattern| {
        let is_own = |line: &str| line::json_object(line).is_none_or(|event| !line::is_activity(&event));
        let index = lines.iter().rposition(|line| contains(line, pattern) && is_own(line))?;
        Some(fault(Class::Custom, pattern, lines[index], reset_from(index)))
    })
}

/// Whether a provider may answer with the status of class `status` when it means `cause`.
fn can_explain(cause: Class, status: Class) -> bool {
    use Class::*;
    matches!((cause, status), (UsageLimit | Billing | Overloaded, RateLimit) | (Overloaded, Server))
        || matches!((cause, status), (UsageLimit | Billing, Auth))
        || cause == status
}

fn contains(text: &str, pattern: &str) -> bool {
    !pattern.is_empty() && text.to_lowercase().contains(&pattern.to_lowercase())
}

/// The fault behind an error that the CLI reported as its own.
pub fn trouble(trouble: &Trouble, patterns: &[String], now: Time) -> Fault {
    let message = &trouble.message;
    let worded = table::lookup(&line::plain(message)).map(|row| (row.class, row.label));
    let by_status =
        || table::lookup(&format!("status {}", trouble.status.as_ref()?)).map(|row| (row.class, row.label));
    let custom =
        || patterns.iter().find(|pattern| contains(message, pattern)).map(|p| (Class::Custom, p.as_str()));
    let (class, label) = match trouble.class {
        // Only the CLI can see the headers that tell a usage limit from a rate limit.
        Some(Class::UsageLimit) => (Class::UsageLimit, "usage limit"),
        implied => {
            worded.or_else(by_status).or_else(custom).unwrap_or((implied.unwrap_or(Class::Exit), "error"))
        }
    };
    let stated = trouble.reset_at.filter(|&reset| reset::is_believable(reset, now));
    fault(class, label, message, stated.or_else(|| reset::reset_in(message, now)))
}

/// Whether the output ends by saying that the run reached its cap on turns or money.
pub fn ends_with_cap(output: &str) -> bool {
    lines(output).rev().take(LAST_WORDS).any(|line| CAP.matches(&line::bare(line)))
}

/// The CLI's complaint about its arguments, if that is among the first things it printed.
pub fn refusal(output: &str) -> Option<Fault> {
    let line = lines(output).take(3).find(|line| REFUSAL.matches(&line::bare(line)))?;
    Some(fault(Class::CannotStart, "cannot start", line, None))
}

/// A fault that no message names, with the last line of output as the best evidence there is.
pub fn unexplained(class: Class, label: &str, output: &str) -> Fault {
    match lines(output).next_back() {
        Some(line) => fault(class, label, line, None),
        None => Fault::without_evidence(class, label),
    }
}
