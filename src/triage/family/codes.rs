//! Tells an HTTP status or an exit code, which says what went wrong, from every other number.

use super::words::{among, is_unit};
use crate::base::text;

/// The statuses that are known by their number alone, with the phrase that may follow.
const STATUSES: &str = "200 OK,201 Created,202 Accepted,204 No Content,206 Partial Content,301 Moved,302 Found,\
    303 See Other,304 Not Modified,307 Temporary Redirect,308 Permanent Redirect,400 Bad Request,401 Unauthorized,\
    402 Payment Required,403 Forbidden,404 Not Found,404 Page Not Found,405 Method Not Allowed,406 Not Acceptable,\
    407 Proxy Authentication,408 Request Time,409 Conflict,410 Gone,411 Length Required,412 Precondition Failed,\
    413 Payload Too Large,413 Content Too Large,413 Request Entity,414 URI Too Long,415 Unsupported Media,\
    416 Range Not,417 Expectation Failed,418 I'm a,421 Misdirected,422 Unprocessable,423 Locked,\
    424 Failed Dependency,425 Too Early,426 Upgrade Required,428 Precondition Required,429 Too Many Requests,\
    431 Request Header,451 Unavailable For,499 Client Closed,500 Internal Server Error,501 Not Implemented,\
    502 Bad Gateway,503 Service Unavailable,503 Service Temporarily,504 Gateway Time,505 HTTP Version,\
    507 Insufficient Storage,508 Loop Detected,511 Network Authentication,520 Web Server,521 Web Server,\
    522 Connection Timed Out,523 Origin Is,524 A Timeout,525 SSL Handshake,526 Invalid SSL,529 Overloaded";

// The words that lead up to a code.
const OF_AN_EXIT: &str = "exit exits exited exiting exitcode exitstatus returncode retcode rc errorlevel";
const OF_HTTP: &str = "http https httpstatus statuscode";
const OF_AN_ANSWER: &str =
    "code error failed response responded returned returns answered replied got received";
const BETWEEN: &str = "status return with a an the of is was non zero nonzero value abnormally unexpectedly";

/// What may follow a code. Any other word in lower case is what the number counts.
const AFTER_A_CODE: &str = "from for on at in after while when to and as because but during with instead via";

/// The code that `word` is, if the text around it makes it one.
pub fn read(before: &str, word: &str, after: &str) -> Option<u32> {
    let (digits, name) = word.split_once('/').unwrap_or((word, ""));
    let number: u32 = digits.parse().ok()?;
    let next = after
        .strip_prefix(' ')
        .and_then(|rest| rest.split(|c: char| !c.is_alphabetic()).next())
        .unwrap_or("");
    let goes_on =
        after.strip_prefix([':', ',']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if goes_on || is_unit(next) {
        return None;
    }
    let before = text::tail(before, 120);
    let lead = lead(before);
    let has = |list: &str| lead.iter().any(|word| among(word, list));
    if digits != word {
        // systemd's `status=203/EXEC`.
        return (has("status") && name.starts_with(char::is_uppercase)).then_some(number);
    }
    let is_named = lead.first().is_some_and(|last| among(last, "code status") || among(last, OF_HTTP));
    let counts_nothing = is_named
        || before.ends_with('=')
        || !next.starts_with(char::is_lowercase)
        || among(next, AFTER_A_CODE);
    let is_exit_code =
        has(OF_AN_EXIT) || (is_named && has("with return returned zero nonzero") && number < 256);
    let is_status = (has("status statuscode httpstatus") && (100..600).contains(&number))
        || (has(OF_HTTP) && phrases(digits).next().is_some());
    let is_bad_answer =
        number >= 400 && phrases(digits).next().is_some() && (has(OF_AN_ANSWER) || is_request(before));
    let is_code = (counts_nothing && (is_exit_code || is_status || is_bad_answer))
        || (is_bad_answer && among(next, "error response status"))
        || has_its_phrase(before, digits, after);
    is_code.then_some(number)
}

/// The codes in a text, each with the text before it.
pub fn all(text: &str) -> impl Iterator<Item = (&str, u32)> {
    let is_in_a_word = |c: char| c.is_alphanumeric() || matches!(c, '.' | '/' | '_' | '%');
    let mut start = 0;
    text.split_inclusive(move |c| !is_in_a_word(c)).filter_map(move |piece| {
        let (before, rest) = text.split_at(start);
        start += piece.len();
        let word = piece.trim_end_matches(|c| !is_in_a_word(c) || c == '.');
        Some((before, read(before, word, &rest[word.len()..])?))
    })
}

/// Whether the line has a code that adds to what the lines around it say. A mere 1 is what any failure exits with.
/// Where another line complains, any code that the job chose itself only repeats that complaint.
pub fn adds_a_cause(line: &str, another_complains: bool) -> bool {
    /// From here on a code comes from `timeout`, the shell, a signal or a server.
    const FIRST_FROM_OUTSIDE: u32 = 124;
    let least = if another_complains { FIRST_FROM_OUTSIDE } else { 2 };
    all(line).any(|(_, code)| code >= least && !matches!(code, 200..=206 | 301..=308))
}

/// The run of known words that the text ends in, last first: `code`, `exit` for `the job's exitCode=`.
fn lead(before: &str) -> Vec<String> {
    let mut plain = String::new();
    for c in before.chars() {
        if c.is_uppercase() && plain.ends_with(char::is_lowercase) {
            plain.push(' ');
        }
        plain.push(c);
    }
    let versions = ["http/1.0", "http/1.1", "http/2.0", "http/2", "http/3"];
    let plain = versions.iter().fold(plain.to_lowercase(), |plain, version| plain.replace(version, "http"));
    // A full stop or a comma ends what a word can say about a number, as any other word does.
    let is_gap = |c: char| " \t:=\"'([<>_-".contains(c);
    let mut lead = Vec::new();
    for piece in plain.rsplit(is_gap).filter(|piece| !piece.is_empty()) {
        // Of `response.status` only the last name counts, and a path such as `/api/status` is no word.
        let word = piece.rsplit(['.', ',', '{']).next().unwrap_or(piece);
        if word.is_empty()
            || ![OF_AN_EXIT, OF_HTTP, OF_AN_ANSWER, BETWEEN].iter().any(|list| among(word, list))
        {
            break;
        }
        lead.push(word.to_owned());
        if word != piece {
            break;
        }
    }
    lead
}

/// `GET /orders`, as a line of an access log has it before the status.
fn is_request(before: &str) -> bool {
    let mut words =
        before.split_whitespace().rev().filter(|word| word.contains(char::is_alphanumeric) || *word == "/");
    words.next().is_some_and(|target| target.contains('/'))
        && words.next().is_some_and(|method| among(method, "get head post put patch delete"))
}

fn phrases(status: &str) -> impl Iterator<Item = &'static str> {
    STATUSES.split(',').filter_map(move |entry| entry.strip_prefix(status)?.strip_prefix(' '))
}

/// `503 Service Unavailable`. Directly after a word it must have its capitals, as `order 404 not found` has an id.
fn has_its_phrase(before: &str, status: &str, after: &str) -> bool {
    let after = after.trim_start_matches([' ', ':', '(', '-']);
    let follows_a_word = before.trim_end_matches([' ', '#']).ends_with(char::is_alphabetic);
    let is_there = |phrase: &str| {
        let start = text::head(after, phrase.len());
        start.eq_ignore_ascii_case(phrase) && (!follows_a_word || start.starts_with(char::is_uppercase))
    };
    // Python's requests says only whose error it is.
    phrases(status).any(|phrase| [phrase, "Client Error", "Server Error"].into_iter().any(is_there))
}
