//! Discord's and Slack's webhooks. A letter's text goes inside a code block, where it can neither format,
//! link nor ping.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{Method, Request};
use ureq::tls::TlsConfig;

use super::reply::Reply;
use super::{Failure, Letter};
use crate::base::{http, text};
use crate::config::Webhook;

const TIMEOUT: Duration = Duration::from_secs(5);
const DISCORD_LENGTH: usize = 2000;
/// Slack splits a longer message, and with it the code block.
const SLACK_LENGTH: usize = 4000;

static CLIENT: LazyLock<ureq::Agent> = LazyLock::new(|| http::client(TIMEOUT, TlsConfig::default()));

/// Edits the message `earlier` if there still is one, and posts otherwise. Returns a new message's id.
pub(super) fn to_discord(
    webhook: &Webhook,
    letter: &Letter,
    earlier: Option<&str>,
) -> Result<Option<String>, Failure> {
    let url = url(webhook)?;
    let body = json!({"content": render(letter, DISCORD_LENGTH), "allowed_mentions": {"parse": []}});
    if let Some(message) = earlier {
        let reply = request(Method::PATCH, &extend(url, &format!("/messages/{message}"), None), &body)?;
        if !reply.calls_for_a_new_message() {
            return reply.accepted().map(|_| None);
        }
    }
    let message = request(Method::POST, &extend(url, "", Some("wait=true")), &body)?.accepted()?;
    // The id becomes part of a URL.
    Ok(message["id"].as_str().filter(|id| id.bytes().all(|b| b.is_ascii_alphanumeric())).map(str::to_owned))
}

pub(super) fn to_slack(webhook: &Webhook, letter: &Letter) -> Result<(), Failure> {
    let text = render(letter, SLACK_LENGTH).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    request(Method::POST, url(webhook)?, &json!({"text": text}))?.accepted().map(drop)
}

pub(super) fn url(webhook: &Webhook) -> Result<&str, Failure> {
    match webhook {
        Webhook::Url(url) => Ok(url),
        Webhook::Variable { url: Some(url), .. } if !url.trim().is_empty() => Ok(url.trim()),
        Webhook::Variable { variable, .. } => {
            Err(Failure::Down(format!("${variable} is not set; set it where the timer starts the tick")))
        }
    }
}

/// The URL with more path and a `wait` parameter, keeping a query such as `thread_id`.
fn extend(url: &str, path: &str, wait: Option<&str>) -> String {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let kept = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("wait="));
    let query = kept.chain(wait).collect::<Vec<_>>().join("&");
    format!("{}{path}{}{query}", base.trim_end_matches('/'), if query.is_empty() { "" } else { "?" })
}

/// The message, at most `limit` long in UTF-16 units, the strictest way to count characters.
fn render(letter: &Letter, limit: usize) -> String {
    let (opening, closing) = (format!("karr-foundation: {}\n```\n", letter.event), "\n```");
    let card = letter.card.map(|card| format!("#{card}"));
    let subject = letter.board.iter().cloned().chain(card).collect::<Vec<_>>().join(" ");
    let content =
        if subject.is_empty() { letter.text.clone() } else { format!("{subject}: {}", letter.text) };
    // Neither service knows a longer fence, so a zero-width space breaks up the text's own.
    let mut content = text::printable(&content).replace("``", "`\u{200b}`");
    let room = limit - opening.len() - closing.len() - 1;
    let mut length = 0;
    let overflows = |c: char| {
        length += c.len_utf16();
        length > room
    };
    if let Some(end) = content.find(overflows) {
        content.replace_range(end.., "…");
    }
    opening + &content + closing
}

fn request(method: Method, url: &str, body: &Value) -> Result<Reply, Failure> {
    let request = Request::builder().method(method).uri(url).header("Content-Type", "application/json");
    let sent = request.body(body.to_string()).map_err(Into::into).and_then(|request| CLIENT.run(request));
    let mut response = sent.map_err(|error| Failure::Down(http::describe(&error, "webhook", TIMEOUT)))?;
    let header = response.headers().get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
    let bytes = response.body_mut().with_config().limit(1 << 20).read_to_vec().unwrap_or_default();
    Ok(Reply::new(response.status().as_u16(), header, &bytes, url))
}

#[cfg(test)]
mod tests {
    use super::super::Form;
    use super::*;

    fn letter(text: String) -> Letter {
        let (board, time) = (Some("shop".to_owned()), Default::default());
        Letter { event: "question".to_owned(), board, card: Some(3), text, time, form: Form::Message }
    }

    #[test]
    fn a_thread_survives_posting_and_editing() {
        let url = "https://chat.example/hook/?thread_id=7&wait=false";
        assert_eq!(extend(url, "", Some("wait=true")), "https://chat.example/hook?thread_id=7&wait=true");
        assert_eq!(extend(url, "/messages/9", None), "https://chat.example/hook/messages/9?thread_id=7");
    }

    #[test]
    fn no_text_outgrows_the_limit_or_leaves_its_code_block() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let text =
                (0..random.usize(..2500)).map(|_| ['`', '`', '😀', 'a', '\n', '\x1b'][random.usize(..6)]);
            let message = render(&letter(text.collect()), DISCORD_LENGTH);
            assert!(message.encode_utf16().count() <= DISCORD_LENGTH);
            assert_eq!(message.matches("```").count(), 2);
            assert!(
                message.starts_with("karr-foundation: question\n```\nshop #3: ")
                    && message.ends_with("\n```")
            );
        }
    }
}
