//! What triage says in chat: one status message for each issue that gets an agent, kept up to date. Like a
//! card, it names the family and holds no sample.

use anyhow::Result;
use rusqlite::Connection;

use super::{Issue, IssueState, board_dir};
use crate::config::{Config, board_name};
use crate::notify::{self, Event, Form, Notice};

pub fn start(config: &Config, transaction: &Connection, issue: &Issue) -> Result<()> {
    // A run that is repeated after a provider's error is no news.
    let notice = Notice { once: Some(topic(issue)), ..notice(config, issue, "an agent is on it") };
    notify::queue(config, transaction, notice, Form::Status(topic(issue)))
}

/// A recommendation is also a new message, since it waits for a person and an edit notifies nobody.
pub fn outcome(config: &Config, transaction: &Connection, issue: &Issue) -> Result<()> {
    if issue.card.is_none() {
        return Ok(());
    }
    let news = issue
        .note
        .as_ref()
        .map_or_else(|| issue.state.to_string(), |note| format!("{}: {note}", issue.state));
    let notice = notice(config, issue, &news);
    if issue.state != IssueState::Recommendation {
        return notify::queue(config, transaction, notice, Form::Status(topic(issue)));
    }
    notify::queue(config, transaction, notice.clone(), Form::Edit(topic(issue)))?;
    notify::queue(config, transaction, notice, Form::Message)
}

pub fn recurrence(config: &Config, transaction: &Connection, issue: &Issue) -> Result<()> {
    let news = format!(
        "recurred after it was fixed. To reopen it: karr-foundation triage record-outcome {} queued",
        issue.fingerprint
    );
    notify::queue(config, transaction, notice(config, issue, &news), Form::Message)
}

/// For an issue that a sibling's fix has closed although it was reported after that fix.
pub fn doubt(config: &Config, transaction: &Connection, issue: &Issue) -> Result<()> {
    let news = format!(
        "closed without an agent, as a sibling was fixed just before. If it goes on: karr-foundation triage \
         record-outcome {} queued",
        issue.fingerprint
    );
    outcome(config, transaction, issue)?;
    notify::queue(config, transaction, notice(config, issue, &news), Form::Message)
}

pub fn breaker(config: &Config, transaction: &Connection, reason: &str) -> Result<()> {
    let text = format!("Triage's breaker has tripped: {reason}. No triage agent starts until the next hour.");
    let notice = Notice { event: Event::Breaker, board: None, card: None, text, once: None };
    notify::queue(config, transaction, notice, Form::Message)
}

/// A reopened issue, or one that comes back after ageing out, gets a message of its own.
fn topic(issue: &Issue) -> String {
    format!("triage {} {} {}", issue.fingerprint, issue.first_seen.timestamp(), issue.reopened)
}

fn notice(config: &Config, issue: &Issue, news: &str) -> Notice {
    let Issue { fingerprint, surface, family, count, card, .. } = issue;
    Notice {
        event: Event::Triage,
        board: board_dir(config, &issue.owner).ok().map(board_name),
        card: *card,
        // The news last: if anything is cut, it is the end of a long note.
        text: format!("{surface}: {family}\n{count} event(s), fingerprint {fingerprint}\n{news}"),
        once: None,
    }
}
