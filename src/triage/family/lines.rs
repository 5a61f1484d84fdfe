//! Finds the lines that say what went wrong among stack frames and a job's ordinary output.

use super::words::complains;
use super::{codes, template};

/// The error lines of the message's stack traces or, without any, its complaints, the lines with a telling
/// code, and its last line.
pub fn telling(message: &str) -> Vec<String> {
    let lines = join_continued(message);
    if lines.len() < 2 {
        return lines;
    }
    let (mut telling, mut since_frames) = (Vec::new(), Vec::new());
    let (mut has_trace, mut error_follows) = (false, false);
    for line in lines {
        if is_frame(&line) {
            // Python prints its error after the frames, everyone else before.
            error_follows |= line.trim_start().starts_with("File \"") || line.contains(PYTHON_TRACE);
            if !error_follows {
                let nearest = since_frames.iter().rposition(|line: &String| complains(line));
                telling.extend(nearest.map(|at| since_frames.swap_remove(at)).or_else(|| since_frames.pop()));
            }
            since_frames.clear();
            has_trace = true;
        } else if has_trace && is_indented(&line) {
            // The source line that a frame quotes.
        } else if std::mem::take(&mut error_follows) {
            telling.push(line);
        } else {
            since_frames.push(line);
        }
    }
    let last = if telling.is_empty() { since_frames.pop() } else { None };
    let any_complains = since_frames.iter().chain(&last).any(|line| complains(line));
    let tells = |line: &String| {
        complains(line) || (!has_trace && codes::adds_a_cause(&template::of(line), any_complains))
    };
    telling.extend(since_frames.into_iter().filter(tells).chain(last));
    if telling.is_empty() { message.lines().take(1).map(str::to_owned).collect() } else { telling }
}

const PYTHON_TRACE: &str = "Traceback (most recent call last)";

/// The lines that hold a word, each joined to the next if it ends in a colon.
fn join_continued(message: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    // Log collectors put a whole trace on one line, and keep its indentation.
    let message = message.replace("    at ", "\n at ").replace("\tat ", "\n at ");
    let says_something = |line: &&str| line.contains(char::is_alphabetic) && !quotes_source(line);
    for line in message.split(['\n', '\r']).filter(says_something) {
        match lines.last_mut() {
            Some(last) if last.ends_with(':') && last.len() < 500 && !is_frame(last) && !is_frame(line) => {
                last.extend([" ", line.trim()]);
            }
            _ => lines.push(line.trim_end().to_owned()),
        }
    }
    lines
}

/// `12 |     total += price`, as compilers print it.
fn quotes_source(line: &str) -> bool {
    line.trim_start_matches([' ', '>'])
        .split_once(" | ")
        .is_some_and(|(number, _)| number.len() < 6 && number.parse::<u32>().is_ok())
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

fn is_frame(line: &str) -> bool {
    let text = line.trim_start();
    let numbered = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let opens_trace = text.contains(PYTHON_TRACE)
        || ["stack backtrace:", "stack trace:", "stack traceback:"]
            .iter()
            .any(|head| text.eq_ignore_ascii_case(head))
        || (text.strip_prefix("goroutine ").is_some_and(numbered) && text.ends_with("]:"));
    let has_place = text.ends_with(')') || text.contains(|c: char| c.is_ascii_digit());
    opens_trace
        || text.starts_with("File \"")
        || (text.starts_with("at ") && (is_indented(line) || text.ends_with(')')))
        || (is_indented(line) && text.starts_with("from ") && has_place)
        || (text.strip_prefix('#').is_some_and(numbered) && text.contains("): "))
        // Go names each function on a line of its own, above the indented place.
        || (!is_indented(line) && text.ends_with(')') && is_call(text))
}

/// `main.(*Cart).Add(0xc000, 0x2)`.
fn is_call(text: &str) -> bool {
    text.rsplit_once('(').is_some_and(|(name, _)| name.contains('.') && !name.contains([' ', ':']))
}
