//! The timer as one line of the user's crontab. A comment at its end marks it as ours; every other line is
//! kept byte for byte.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tracing::warn;

use super::call::{self, BARE_PATH, Call};
use super::scheduler::{Installed, complaint, run};
use crate::base::text;
use crate::config::Config;

/// Debian's cron refuses a longer command.
const LONGEST_COMMAND: usize = 990;

/// The five time fields. Cron starts counting afresh every hour and day, so only their divisors repeat evenly.
pub fn schedule(every: Duration) -> Option<String> {
    let minutes = Some(every.as_secs() / 60).filter(|minutes| Duration::from_secs(minutes * 60) == every)?;
    match minutes {
        1 => Some("* * * * *".to_owned()),
        2..60 if 60 % minutes == 0 => Some(format!("*/{minutes} * * * *")),
        60 => Some("0 * * * *".to_owned()),
        120..1440 if minutes % 60 == 0 && 1440 % minutes == 0 => Some(format!("0 */{} * * *", minutes / 60)),
        1440 => Some("0 0 * * *".to_owned()),
        _ => None,
    }
}

pub fn line(call: &Call, schedule: &str) -> Result<String> {
    let (mut path, mut dropped) = (call.path.clone(), Vec::new());
    while command(call, &path).len() > LONGEST_COMMAND {
        let last = path.iter().rposition(|dir| !BARE_PATH.split(':').any(|needed| needed == dir));
        let last = last.context("the paths are too long for a crontab line; use `timer systemd`")?;
        dropped.insert(0, path.remove(last));
    }
    if !dropped.is_empty() {
        let dropped = dropped.join(":");
        warn!(
            "your PATH is too long for cron, so the line lacks {dropped}; `doctor` tells whether an agent needs it"
        );
    }
    Ok(format!("{schedule} {}", command(call, &path)))
}

fn command(call: &Call, path: &[String]) -> String {
    let change_dir = call.dir.as_ref().map(|dir| format!("cd {} && ", word(dir))).unwrap_or_default();
    let (path, binary, config) = (word(&path.join(":")), word(&call.binary), word(&call.config));
    format!("{change_dir}PATH={path} {binary} --config {config} # {}", call.name)
}

/// Cron ends a command at a bare `%`. Outside the quotes, `\%` is that sign to cron and to the shell alike.
fn word(text: &str) -> String {
    let quoted = |part: &str| if part.is_empty() { String::new() } else { text::quote(part) };
    text.split('%').map(quoted).collect::<Vec<_>>().join(r"\%")
}

/// Puts `line` in the place of the config's timer; `None` removes it. Returns whether that is a change.
pub fn set(config: &Config, line: Option<&str>, dry_run: bool) -> Result<bool> {
    let before = crontab().context("the crontab cannot be read; install cron, or use `timer systemd`")?;
    let after = with_line(&before, &call::name(config), line);
    if after != before && !dry_run {
        let written = run("crontab", &["-"], &after)?;
        ensure!(written.status.success(), "{}; the crontab is as it was", complaint("crontab", &written));
    }
    Ok(after != before)
}

fn crontab() -> Result<Vec<u8>> {
    let listed = run("crontab", &["-l"], b"")?;
    let said = String::from_utf8_lossy(&listed.stderr);
    // After any other failure the crontab may well have lines, and writing would lose them.
    let is_absent = listed.status.code() == Some(1)
        && (said.is_empty() || said.contains("no crontab") || said.contains("No such file"));
    if !listed.status.success() && !is_absent {
        bail!(complaint("crontab", &listed));
    }
    Ok(listed.stdout)
}

pub fn with_line(crontab: &[u8], name: &str, line: Option<&str>) -> Vec<u8> {
    let (mut result, mut unplaced) = (Vec::new(), line.map(|line| format!("{line}\n").into_bytes()));
    for old in crontab.split_inclusive(|&byte| byte == b'\n') {
        if is_marked(&String::from_utf8_lossy(old), name) {
            result.extend(unplaced.take().unwrap_or_default());
        } else {
            result.extend(old);
        }
    }
    if unplaced.is_some() && result.last().is_some_and(|&last| last != b'\n') {
        result.push(b'\n');
    }
    [result, unplaced.unwrap_or_default()].concat()
}

fn is_marked(line: &str, name: &str) -> bool {
    !line.trim_start().starts_with('#') && line.trim_end().ends_with(&format!(" # {name}"))
}

pub(super) fn installed(config: &Config) -> Option<Installed> {
    installed_in(&String::from_utf8_lossy(&crontab().ok()?), |words| tick_of(config, words))
}

fn installed_in(crontab: &str, tick_in: impl Fn(&[String]) -> Option<&str>) -> Option<Installed> {
    let (mut path, mut variables) = (BARE_PATH.to_owned(), Vec::new());
    for words in crontab.lines().filter_map(shlex::split) {
        let tick = tick_in(&words);
        // What another job's line sets is that job's alone.
        if tick.is_none() && !words.first().is_some_and(|word| word.contains('=')) {
            continue;
        }
        for (name, value) in words.iter().filter_map(|word| word.split_once('=')) {
            if name == "PATH" { path = value.to_owned() } else { variables.push(name.to_owned()) }
        }
        if let Some(binary) = tick {
            return Some(Installed {
                scheduler: "cron",
                binary: binary.into(),
                path,
                variables,
                obstacle: None,
            });
        }
    }
    None
}

/// The binary, if these words call a tick on this config. A line written by hand counts too.
fn tick_of<'a>(config: &Config, words: &'a [String]) -> Option<&'a str> {
    let is_binary = |word: &str| !word.contains('=') && word.rsplit('/').next() == Some("karr-foundation");
    let at = (1..words.len()).find(|&at| is_binary(&words[at]) && words[at - 1] != "cd")?;
    let (is_same_config, rest) = match &words[at + 1..] {
        [flag, path, rest @ ..] if flag == "--config" => {
            (config.surroundings.expand(path) == config.path, rest)
        }
        rest => (config.is_default(), rest),
    };
    let is_ours =
        is_same_config && !rest.first().is_some_and(|command| command.starts_with(char::is_alphabetic));
    is_ours.then_some(&words[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_interval_that_repeats_evenly_has_a_schedule() {
        let every = |seconds| schedule(Duration::from_secs(seconds));
        assert_eq!(every(900).unwrap(), "*/15 * * * *");
        assert_eq!(every(6 * 3600).unwrap(), "0 */6 * * *");
        assert!(
            [0, 30, 90, 420, 5400, 5 * 3600, 172_800].into_iter().all(|seconds| every(seconds).is_none())
        );
    }

    #[test]
    fn only_the_marked_line_changes_and_it_keeps_its_place() {
        let crontab = b"# gr\xf6\xdfe # kf\n1 old # kf\n2 other # kf-2\n3 no end";
        let with = |line| with_line(crontab, "kf", line);
        assert_eq!(with(Some("new")), b"# gr\xf6\xdfe # kf\nnew\n2 other # kf-2\n3 no end");
        assert_eq!(
            with_line(&with(None), "kf", Some("new")),
            b"# gr\xf6\xdfe # kf\n2 other # kf-2\n3 no end\nnew\n"
        );
    }

    #[test]
    fn what_another_job_sets_is_not_the_ticks() {
        let crontab = "SHARED=1\n0 1 * * * PATH=/opt KEY=1 backup\n* * * * * OWN=1 tick\n";
        let found =
            installed_in(crontab, |words| words.last().map(String::as_str).filter(|last| *last == "tick"));
        let Installed { path, variables, .. } = found.unwrap();
        assert_eq!((path.as_str(), variables), (BARE_PATH, vec!["SHARED".to_owned(), "OWN".to_owned()]));
    }
}
