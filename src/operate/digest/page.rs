//! The digest as one HTML page. It has no script and loads nothing, and its own policy forbids both.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::fold::folded;
use super::need::Need;
use super::{Digest, charts};
use crate::base::clock::when;
use crate::base::text::one_line;
use crate::delivery::{Evidence, Finding, Tone};
use crate::git::FileChange;
use crate::ledger::runs::Delivery;
use crate::operate::overview::excerpt;
use crate::operate::wording::{counted, dollars, length, local, rounded};

/// How many of a list are shown before the rest is folded away. Needs are counted for each kind.
const OPEN_NEEDS: usize = 3;
const OPEN_ROWS: usize = 8;
const OPEN_FILES: usize = 3;
/// Beyond these, a card's files are only counted.
const MOST_FILES: usize = 200;

/// `host` names the machine that it is about.
pub fn html(digest: &Digest, host: &str) -> String {
    let (headline, period) = (digest.headline(), digest.period_in_words());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (headline) " · karr-foundation" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    p.origin { "karr-foundation on " (one_line(host)) " · " (local(digest.now, "%a %-d %b %Y, %H:%M")) }
                    h1 { (headline) }
                    p { "In " (period) ", on " (counted(digest.boards, "board")) ":" }
                    (figures(digest))
                }
                main {
                    @if !digest.needs.is_empty() {
                        (section("Needs you", needs(&digest.needs)))
                    }
                    (section("Delivered", html! {
                        @if digest.delivered.is_empty() { p.empty { "No card was delivered in " (period) "." } }
                        (folded(&digest.delivered, OPEN_ROWS, "more", |each| delivery(each, digest)))
                    }))
                    @if !digest.filed.is_empty() {
                        (section("New cards from runs", folded(&digest.filed, OPEN_ROWS, "more", remark)))
                    }
                    (section("Runs", charts::timeline(digest)))
                    @if !digest.waiting.is_empty() {
                        (section("Waiting", folded(&digest.waiting, OPEN_ROWS, "more", remark)))
                    }
                    (section("Cost per day", charts::cost_per_day(digest)))
                }
            }
        }
    };
    page.into_string()
}

fn remark((place, text): &(String, String)) -> Markup {
    html! { li.row.wait { span.place { (one_line(place)) } span.detail { (one_line(text)) } } }
}

fn section(heading: &str, content: Markup) -> Markup {
    html! { section { h2 { (heading) } div.panel { (content) } } }
}

fn figures(digest: &Digest) -> Markup {
    let total = &digest.total;
    let figure = |value: String, label: String| html! { li { b { (value) } " " span { (label) } } };
    let failed = if total.failures > 0 { format!(", {} failed", total.failures) } else { String::new() };
    let tokens = format!("{} tokens", rounded(total.tokens));
    html! {
        ul.figures {
            (figure(digest.delivered.len().to_string(), "delivered".to_owned()))
            (figure(total.runs.to_string(), format!("{}{failed}", if total.runs == 1 { "run" } else { "runs" })))
            (figure(length(total.seconds), "of agent time".to_owned()))
            @match total.cost {
                Some(cost) => (figure(dollars(cost), tokens)),
                None if total.tokens > 0 => (figure(rounded(total.tokens), "tokens".to_owned())),
                None => (figure("–".to_owned(), "no cost reported".to_owned())),
            }
        }
    }
}

fn needs(needs: &[Need]) -> Markup {
    let item = |need: &Need| {
        html! {
            li.row.need {
                @match need.evidence.as_ref().map(|evidence| evidence.grade()) {
                    Some(grade) => span class={ "kind " (tone(grade.tone())) } { (grade.name()) },
                    None => span class={ "kind " (need.kind.label()) } { (need.kind.label()) },
                }
                div {
                    p { span.place { (need.place) } " " strong { (need.title) } }
                    @if let Some(detail) = &need.detail { p.detail { (detail) } }
                    @if let Some(found) = &need.evidence { (evidence(found)) }
                    p.commands { @for command in &need.commands { code.command { (command) } " " } }
                }
            }
        }
    };
    html! {
        @for group in needs.chunk_by(|a, b| a.kind == b.kind) {
            (folded(group, OPEN_NEEDS, &format!("more marked {}", group[0].kind.label()), item))
        }
    }
}

fn evidence(evidence: &Evidence) -> Markup {
    let finding = |finding: &Finding| {
        html! {
            dt { (finding.label) }
            dd class=(tone(finding.tone)) {
                // Anybody can write a card, so its address may be a script.
                @if finding.label == Finding::LINK && ["https://", "http://"].iter().any(|web| finding.text.starts_with(web)) {
                    a href=(one_line(&finding.text)) rel="noreferrer" { (excerpt(&finding.text)) }
                } @else {
                    (excerpt(&finding.text))
                }
            }
        }
    };
    let file = |file: &FileChange| {
        html! {
            li {
                code { (one_line(&file.path)) } " "
                span.counts { span.good { "+" (file.added) } " " span.bad { "−" (file.removed) } }
            }
        }
    };
    let (listed, unlisted) = evidence.files.split_at(evidence.files.len().min(MOST_FILES));
    html! {
        dl.evidence {
            @for each in evidence.warnings() { (finding(&each)) }
            @if !listed.is_empty() {
                dt { "files" }
                dd.files {
                    (folded(listed, OPEN_FILES, "more", file))
                    @if !unlisted.is_empty() { "and " (unlisted.len()) " more: " (evidence.size()) " in all" }
                }
            }
            @for each in evidence.details() { (finding(&each)) }
        }
    }
}

fn tone(tone: Tone) -> &'static str {
    ["bad", "doubtful", "good", "plain"][tone as usize]
}

fn delivery(delivery: &Delivery, digest: &Digest) -> Markup {
    let Delivery { at, board, card, title, status, branch, .. } = delivery;
    html! {
        li.row.delivery {
            time datetime=(at.to_rfc3339()) title=(local(*at, "%-d %B %Y, %H:%M")) { (when(*at, digest.now)) }
            p { span.place { (one_line(board)) " #" (card) } " " (excerpt(title)) }
            span.detail { (one_line(status)) @if let Some(branch) = branch { " on " code { (one_line(branch)) } } }
            @if let Some(found) = digest.evidence_of(delivery) { (evidence(&found)) }
        }
    }
}
