//! What git and forges answer, and the owner's files that we edit.

use super::NOW;
use crate::forge::api::{Comment, Issue, Pull, failure};
use crate::git::{Look, PushError};
use crate::operate::init::splice::{self, Entry};
use crate::operate::timer::cron;

/// The input is what `git ls-remote` or `git push` printed, with standard error after a `~`. A look has only refs that
/// were listed, and a failed push has a reason on one line.
pub fn git_output(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    let (stdout, stderr) = text.split_once('~').unwrap_or((&text, ""));
    let refs = Look::parse("origin", stdout, NOW).below("refs/");
    assert!(refs.keys().all(|name| stdout.contains(&format!("\trefs/{name}"))), "{refs:?}");
    let error = PushError::of_output(stdout, stderr);
    assert!(!error.reason().contains('\n'), "{error:?}");
    (!refs.is_empty() || !matches!(error, PushError::Other(_))).then_some(())
}

/// A refusal is safe to print, and an item is the same when it comes from the cache.
pub fn forge_answers(input: &[u8]) -> Option<()> {
    fn cached<T: serde::Serialize + serde::de::DeserializeOwned>(input: &[u8]) -> Option<T> {
        let stored = serde_json::to_string(&serde_json::from_slice::<T>(input).ok()?).unwrap();
        let item = serde_json::from_str(&stored).expect(&stored);
        assert_eq!(serde_json::to_string(&item).unwrap(), stored);
        Some(item)
    }
    let said = failure::what_it_says(input, "sesame");
    assert!(!said.contains(char::is_control) && !said.contains("sesame"), "{said}");
    let pull = cached::<Pull>(input).map(|pull| (pull.head(), pull.merge_commit()));
    let (issue, comment) = (cached::<Issue>(input), cached::<Comment>(input));
    (pull.is_some() || issue.is_some() || comment.is_some()).then_some(())
}

/// Our line is put in once, and taking it out leaves the other lines.
pub fn crontab(input: &[u8]) -> Option<()> {
    let line = Some("* * * * * tick # ours");
    let with = cron::with_line(input, "ours", line);
    assert_eq!(cron::with_line(&with, "ours", line), with);
    let [before, after] = [input, &with].map(|table| cron::with_line(table, "ours", None));
    assert_eq!(before.trim_ascii_end(), after.trim_ascii_end());
    Some(())
}

/// An entry that is added to a config takes no comment away.
pub fn splice(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    let entries = [("dirs", Entry::Item("~/shop")), ("agents", Entry::Pair("big", "{command: x}"))];
    let results = Vec::from_iter(entries.iter().filter_map(|(key, entry)| splice::add(&text, key, entry)));
    assert!(results.iter().all(|result| result.matches('#').count() == text.matches('#').count()));
    results.first().map(drop)
}
