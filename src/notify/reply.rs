//! What a chat service's answer means: whose fault a refusal is, and its reason in words that are safe to show.

use std::time::Duration;

use serde_json::Value;

use super::{Failure, LONGEST_WAIT};
use crate::base::clock::SECOND;
use crate::base::{secrets, text};

const LONGEST_REASON: usize = 300;

// Discord's error codes.
const UNKNOWN_CHANNEL: u64 = 10003;
const UNKNOWN_WEBHOOK: u64 = 10015;
const INVALID_TOKEN: u64 = 50027;
const THREAD_ARCHIVED: u64 = 50083;
const THREAD_LOCKED: u64 = 160_005;
const FORUM_NEEDS_THREAD: u64 = 220_001;

/// A reason with one of these words is about the URL: Discord names its parts, and the rest are Slack's errors.
const ABOUT_THE_URL: [&str; 9] = [
    "thread_id",
    "webhook_id",
    "webhook_token",
    "forum channel",
    "invalid_token",
    "no_service",
    "no_team",
    "channel_not_found",
    "channel_is_archived",
];

pub(super) struct Reply {
    status: u16,
    retry_after: Option<f64>,
    body: Value,
    /// Safe to show, and empty if the service gave none.
    reason: String,
}

impl Reply {
    /// `retry_after` is the header's, and `url` is the one that was asked.
    pub fn new(status: u16, retry_after: Option<f64>, bytes: &[u8], url: &str) -> Reply {
        let body: Value =
            serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into());
        let retry_after = body["retry_after"].as_f64().into_iter().chain(retry_after).reduce(f64::max);
        Reply { status, retry_after, reason: safe_to_show(&statements("", &body).join(", "), url), body }
    }

    /// After an edit: the message was deleted, or its thread is archived, which only a new message undoes.
    pub fn calls_for_a_new_message(&self) -> bool {
        (self.status == 404 && self.code() != Some(UNKNOWN_WEBHOOK)) || self.code() == Some(THREAD_ARCHIVED)
    }

    pub fn accepted(self) -> Result<Value, Failure> {
        let reason = if self.reason.is_empty() { String::new() } else { format!(" ({})", self.reason) };
        let answer = format!("the service answered HTTP {}{reason}", self.status);
        let refused = |advice: &str| Err(Failure::Refused(format!("{answer}; {advice}")));
        match self.status {
            200..300 => Ok(self.body),
            429 => {
                let wait = self.retry_after.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                Err(Failure::Throttled(wait.unwrap_or(SECOND).min(LONGEST_WAIT)))
            }
            400 if self.code() == Some(FORUM_NEEDS_THREAD) => {
                refused("add `?thread_id=` and the id of one of the forum's posts to the webhook's URL")
            }
            400 | 413 | 422 if !self.blames_the_url() => Err(Failure::Rejected(answer)),
            300..=401 | 403..=405 | 410 | 413 | 422 => refused("check the webhook's URL"),
            _ => Err(Failure::Down(answer)),
        }
    }

    fn code(&self) -> Option<u64> {
        self.body["code"].as_u64()
    }

    /// Whether any other message would have been refused as well.
    fn blames_the_url(&self) -> bool {
        let codes = [UNKNOWN_CHANNEL, UNKNOWN_WEBHOOK, INVALID_TOKEN, THREAD_ARCHIVED, THREAD_LOCKED];
        self.code().is_some_and(|code| codes.contains(&code))
            || ABOUT_THE_URL.iter().any(|words| self.reason.contains(words))
    }
}

/// What an answer says. Slack's is a bare word. Discord's has a `message` and, nested below the name of each field
/// that it objects to, a further one.
fn statements(field: &str, value: &Value) -> Vec<String> {
    match value {
        // A proxy's error page says no more than its status.
        Value::String(page) if page.trim_start().starts_with('<') => Vec::new(),
        Value::String(said) if field.is_empty() => vec![said.clone()],
        Value::String(said) => vec![format!("{field}: {said}")],
        Value::Array(items) => items.iter().flat_map(|item| statements(field, item)).collect(),
        Value::Object(object) => {
            let details = object.iter().flat_map(|(key, value)| match key.as_str() {
                "message" | "code" => Vec::new(),
                "error" | "errors" | "_errors" => statements(field, value),
                _ => statements(key, value),
            });
            statements(field, &value["message"]).into_iter().chain(details).collect()
        }
        _ => Vec::new(),
    }
}

/// The reason on one short line. A server may quote the request, so every word that is a path or holds a part of
/// the URL becomes `***`.
fn safe_to_show(reason: &str, url: &str) -> String {
    /// Enough to recognise a token that was cut off, and too much to be found in a word by chance.
    const TELLING: usize = 8;
    let is_public = |part: &&str| {
        matches!(*part, "" | "api" | "webhook" | "webhooks" | "services" | "thread_id" | "thread_name")
    };
    let parts: Vec<&str> =
        url.split(['/', '?', '&', '=', ':', '@']).filter(|part| !is_public(part)).collect();
    let gives_away = |word: &str, part: &str| {
        if part.len() < TELLING {
            word.split(|c: char| !c.is_alphanumeric() && !part.contains(c)).any(|piece| piece == part)
        } else {
            word.contains(text::head(part, TELLING)) || word.contains(text::tail(part, TELLING))
        }
    };
    let hide = |word| {
        let is_secret = str::contains(word, '/') || parts.iter().any(|part| gives_away(word, part));
        if is_secret { "***" } else { word }
    };
    let words: Vec<&str> = reason.split_whitespace().take(LONGEST_REASON).map(hide).collect();
    text::head(&text::one_line(&secrets::mask(&words.join(" "))), LONGEST_REASON).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://chat.example/api/webhooks/4711/t0p-sekrit-token?thread_id=7";

    fn failure(status: u16, body: &str) -> (&'static str, String) {
        match Reply::new(status, None, body.as_bytes(), URL).accepted() {
            Err(Failure::Refused(error)) => ("channel", error),
            Err(Failure::Rejected(error)) => ("letter", error),
            Err(Failure::Down(error)) => ("outage", error),
            _ => panic!("{status} {body}"),
        }
    }

    #[test]
    fn a_refusal_is_the_fault_of_the_channel_or_of_the_letter() {
        let form = |field: &str| {
            format!(
                r#"{{"code":50035,"message":"Invalid Form Body",
                    "errors":{{"{field}":{{"_errors":[{{"code":"X","message":"Bad."}}]}}}}}}"#
            )
        };
        for (status, body, whose, reason) in [
            (400, &*form("content"), "letter", "(Invalid Form Body, content: Bad.)"),
            (400, &form("thread_id"), "channel", "(Invalid Form Body, thread_id: Bad.)"),
            (400, r#"{"webhook_id":["Not a snowflake."]}"#, "channel", "(webhook_id: Not a snowflake.)"),
            (400, r#"{"message":"Unknown Channel","code":10003}"#, "channel", "(Unknown Channel)"),
            (400, "invalid_payload", "letter", "(invalid_payload)"),
            (400, "invalid_token", "channel", "(invalid_token)"),
            (410, "channel_is_archived\n", "channel", "(channel_is_archived)"),
            (502, "<html>Bad gateway</html>", "outage", "HTTP 502"),
        ] {
            let (found, error) = failure(status, body);
            assert!(found == whose && error.split(';').next().unwrap().ends_with(reason), "{found}: {error}");
        }
    }

    #[test]
    fn a_reason_is_short_printable_and_without_the_url() {
        let quoted =
            format!("no {URL} or %2Ft0p-sekrit-token or 't0p-sekr…' in 4711.\n\x1b[2J{}", "ü".repeat(900));
        let reason = safe_to_show(&quoted, URL);
        assert!(reason.starts_with("no *** or *** or *** in *** \\u{1b}[2Jü"), "{reason}");
        assert!(reason.len() <= LONGEST_REASON);
    }
}
