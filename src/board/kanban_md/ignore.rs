//! Keeps a board's files out of commits, without hiding anybody's work.
//!
//! App::karr's `init` puts `tasks/` and `config.yml` into `.gitignore`. Without a leading slash those lines match
//! at any depth, so a new `lib/tasks/` or `.ci/config.yml` is never committed.

use std::path::Path;

use anyhow::Result;

use super::CONFIG_FILE;
use crate::git::{self, Repo};

pub const GITIGNORE: &str = ".gitignore";

const TASKS: &str = "tasks/";

/// Makes this clone ignore what `materialize` writes. Other files in `tasks_dir` may be the project's own.
pub fn exclude(repo: &Repo, tasks_dir: &Path) -> Result<()> {
    let mut pattern = String::new();
    for c in Path::new("/").join(tasks_dir).join("").to_string_lossy().chars() {
        if matches!(c, '\\' | '*' | '?' | '[') {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    repo.exclude(&[&format!("/{CONFIG_FILE}"), &format!("{pattern}[0-9][0-9][0-9]*.md")])
}

/// The lines of the work tree's `.gitignore` that hide more than the board's files.
pub fn bare_lines_of(repo: &Repo) -> Vec<&'static str> {
    bare_lines(&gitignore(repo))
}

/// The text of a `.gitignore` with a slash before each bare line, and otherwise as it was.
pub fn anchored(text: &str) -> String {
    let bare = bare_lines(text);
    let anchor = |line: &str| match pattern(line) {
        pattern if bare.contains(&pattern) => line.replacen(pattern, &format!("/{pattern}"), 1),
        _ => line.to_owned(),
    };
    text.split_inclusive('\n').map(anchor).collect()
}

/// Whether the lines that are meant for a board's files hide something in a work tree that has none of those.
pub fn hides_work(repo: &Repo) -> Result<bool> {
    let names_tasks = gitignore(repo).lines().any(names_tasks);
    if !names_tasks && !repo.exclusions().lines().any(|line| line.strip_prefix('/') == Some(CONFIG_FILE)) {
        return Ok(false);
    }
    let status = git::run(
        repo.root(),
        [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=normal",
            "--ignored=matching",
        ],
    )?;
    let mut ignored = status.split('\0').filter_map(|entry| entry.strip_prefix("!! ")).map(Path::new);
    Ok(ignored.any(|path| path.ends_with(TASKS) || path.ends_with(CONFIG_FILE)))
}

fn gitignore(repo: &Repo) -> String {
    String::from_utf8_lossy(&std::fs::read(repo.root().join(GITIGNORE)).unwrap_or_default()).into_owned()
}

/// A `config.yml` line with no line for `tasks` beside it is not the board's. It is the project's own, and
/// may be keeping secrets out of commits.
fn bare_lines(text: &str) -> Vec<&'static str> {
    if !text.lines().any(names_tasks) {
        return Vec::new();
    }
    [TASKS, CONFIG_FILE].into_iter().filter(|bare| text.lines().any(|line| pattern(line) == *bare)).collect()
}

fn names_tasks(line: &str) -> bool {
    pattern(line).trim_matches('/') == TASKS.trim_matches('/')
}

/// A line as git reads it.
fn pattern(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end_matches([' ', '\r', '\n'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_boards_bare_lines_are_anchored() {
        for (text, expected) in [
            ("\u{feff}tasks/ \r\nmy-tasks/\r\nconfig.yml", "\u{feff}/tasks/ \r\nmy-tasks/\r\n/config.yml"),
            ("/tasks\nconfig.yml\n", "/tasks\n/config.yml\n"),
            ("config.yml\n# tasks/\n", "config.yml\n# tasks/\n"),
            ("**/tasks/\n", "**/tasks/\n"),
        ] {
            assert_eq!(anchored(text), expected);
        }
    }
}
