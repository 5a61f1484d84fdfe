//! Text without a format: messages, shell text, times, and whatever is shown to a person.

use std::time::Duration;

use crate::base::{clock, secrets, text};
use crate::board::kanban_md::ignore;
use crate::board::links::Link;
use crate::triage::{self, Event, LONGEST_MESSAGE, Report};
use crate::{board, git, process};

/// Any message has a short family.
pub fn family(input: &[u8]) -> Option<()> {
    let event = Event::from(Report { message: String::from_utf8_lossy(input).into(), ..Report::default() });
    assert!(event.family.len() < 1000 && event.report.message.len() <= LONGEST_MESSAGE);
    (!event.family.is_empty()).then_some(())
}

/// A report is the same after a run has passed it on to its supervisor.
pub fn triage_report(input: &[u8]) -> Option<()> {
    let report = Report::from_json(&String::from_utf8_lossy(input)).ok()?;
    let line = report.to_json();
    assert_eq!(Report::from_json(&line).expect(&line).to_json(), line);
    Some(())
}

/// No text before or after a URL keeps its password from being masked.
pub fn secrets(input: &[u8]) -> Option<()> {
    const PASSWORD: &str = "hunter2";
    let text = String::from_utf8_lossy(input).replace(PASSWORD, "");
    let url = format!("postgres://app:{PASSWORD}@db/shop");
    for message in [format!("{text} \n{url}"), format!("{url} {text}")] {
        for masked in [secrets::mask(&message), git::without_userinfo(&message)] {
            assert!(!masked.contains(PASSWORD), "{masked}");
        }
    }
    (secrets::mask(&text) != text).then_some(())
}

/// Quoted text is one word to a shell, and starts nothing.
pub fn shell_text(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input).replace('\0', "");
    let command = format!("echo {}", text::quote(&text));
    assert_eq!(shlex::split(&command).unwrap(), ["echo", &text]);
    assert_eq!(process::started_by(&command), [process::Started::Program("echo".to_owned())]);
    assert_ne!(process::first_program(&text).as_deref(), Some(""));
    process::started_by(&text).first().map(drop)
}

/// A duration or a time can be read again as we write it.
pub fn times(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    let duration = clock::parse_seconds(&text).ok().inspect(|duration| {
        let read_back = clock::parse_seconds(&clock::span(*duration)).unwrap();
        assert_eq!(read_back, Duration::from_secs(duration.as_secs()));
    });
    let times = Vec::from_iter(board::parse_time(&text).into_iter().chain(triage::parse_time(&text).ok()));
    for time in &times {
        let stamp = clock::utc_stamp(*time);
        assert_eq!(board::parse_time(&stamp).expect(&stamp).timestamp(), time.timestamp());
    }
    (duration.is_some() || !times.is_empty()).then_some(())
}

/// Shown text cannot drive a terminal or leave its fence, a link keeps its meaning, and a repaired `.gitignore` needs
/// no second repair.
pub fn plain_text(input: &[u8]) -> Option<()> {
    let text = text::decode(input).ok()?;
    assert!(!text::one_line(&text).contains(char::is_control));
    let fenced = text::fence_ends(&text, 40, "see the log");
    assert_eq!(fenced.matches(fenced.lines().next().unwrap()).count(), 2, "{fenced}");
    if let Ok(link) = text.parse::<Link>() {
        assert_eq!(link.to_string().parse::<Link>().unwrap(), link);
    }
    let repaired = ignore::anchored(&text);
    assert_eq!(ignore::anchored(&repaired), repaired);
    Some(())
}
