//! Keeps a board's files out of commits, without hiding anybody's work.
//!
//! App::karr's `init` puts `tasks/` and `config.yml` into `.gitignore`. Without a leading slash those lines match
//! at any depth, so a new `lib/tasks/` or `.ci/config.yml` is never committed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::CONFIG_FILE;
use crate::git::Repo;

pub const GITIGNORE: &str = ".gitignore";

const TASKS: &str = "tasks/";
const CARD_FILES: &str = "[0-9][0-9][0-9]*.md";

/// Makes this clone ignore what `materialize` writes. Other files in `tasks_dir` may be the project's own.
pub fn exclude(repo: &Repo, tasks_dir: &Path) -> Result<()> {
    let mut pattern = String::new();
    for c in Path::new("/").join(tasks_dir).join("").to_string_lossy().chars() {
        if matches!(c, '\\' | '*' | '?' | '[') {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    repo.exclude(&[&format!("/{CONFIG_FILE}"), &format!("{pattern}{CARD_FILES}")])
}

/// The lines of the work tree's `.gitignore` that hide more than the board's files.
pub fn bare_lines_of(repo: &Repo) -> Vec<&'static str> {
    bare_lines(&gitignore(repo))
}

/// The text of a `.gitignore` with a slash before each bare line, and otherwise as it was.
pub fn anchored(text: &str) -> String {
    let anchor = |(line, bare): (&str, Option<&str>)| match bare {
        Some(bare) => line.replacen(bare, &format!("/{bare}"), 1),
        None => line.to_owned(),
    };
    marked_lines(text).map(anchor).collect()
}

/// What the bare lines hide beside the board's own files, and so what anchoring them brings to light.
pub fn hidden_by_bare_lines(repo: &Repo) -> Result<Vec<PathBuf>> {
    let bare = bare_lines_of(repo);
    let mut hidden = if bare.is_empty() { Vec::new() } else { ignored_paths(repo)? };
    hidden.retain(|path| {
        !path.starts_with(TASKS) && path != CONFIG_FILE && bare.iter().any(|line| passes_through(path, line))
    });
    Ok(hidden)
}

/// Whether this `.gitignore` has a line for a board's files that may hide somebody's work.
pub fn may_hide_work(gitignore: &str) -> bool {
    gitignore.lines().any(names_tasks)
}

/// Whether such a line is what hides `path`, in a work tree that has none of a board's files.
pub fn hides(gitignore: &str, path: &Path) -> bool {
    path == CONFIG_FILE
        || path.starts_with(TASKS)
        || bare_lines(gitignore).iter().any(|line| passes_through(path, line))
}

/// A clone's own ignore patterns, without those that [`exclude`] adds.
pub fn without_board_lines(exclusions: &str) -> String {
    let is_ours = |line: &str| line.strip_prefix('/') == Some(CONFIG_FILE) || line.ends_with(CARD_FILES);
    exclusions.lines().filter(|line| !is_ours(line)).map(|line| format!("{line}\n")).collect()
}

/// An ignored directory is listed as one path, unless git tracks something in it.
fn ignored_paths(repo: &Repo) -> Result<Vec<PathBuf>> {
    let status = ["--no-optional-locks", "status", "--porcelain", "-z"];
    let listing =
        repo.git(status.into_iter().chain(["--untracked-files=normal", "--ignored=matching"])).succeed()?;
    Ok(listing.split('\0').filter_map(|entry| entry.strip_prefix("!! ")).map(PathBuf::from).collect())
}

/// Whether any part of the path has this name.
fn passes_through(path: &Path, name: &str) -> bool {
    path.ancestors().any(|part| part.ends_with(name))
}

fn gitignore(repo: &Repo) -> String {
    String::from_utf8_lossy(&std::fs::read(repo.root().join(GITIGNORE)).unwrap_or_default()).into_owned()
}

fn bare_lines(text: &str) -> Vec<&'static str> {
    let is_there = |wanted: &&str| marked_lines(text).any(|(_, bare)| bare == Some(*wanted));
    [TASKS, CONFIG_FILE].into_iter().filter(is_there).collect()
}

/// Each line, with its pattern if it is one of the board's bare ones. `init` wrote `config.yml` right after
/// `tasks/`. Anywhere else that line is the project's own, and may be keeping secrets out of commits.
fn marked_lines(text: &str) -> impl Iterator<Item = (&str, Option<&'static str>)> {
    let lines = text.split_inclusive('\n');
    lines.clone().zip([""].into_iter().chain(lines)).map(|(line, previous)| match pattern(line) {
        TASKS => (line, Some(TASKS)),
        CONFIG_FILE if names_tasks(previous) => (line, Some(CONFIG_FILE)),
        _ => (line, None),
    })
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
            ("\u{feff}tasks/ \r\nconfig.yml\r\nmy-tasks/", "\u{feff}/tasks/ \r\n/config.yml\r\nmy-tasks/"),
            ("config.yml\n*.log\ntasks/", "config.yml\n*.log\n/tasks/"),
            ("/tasks\nconfig.yml\n", "/tasks\n/config.yml\n"),
            ("config.yml\n# tasks/\n", "config.yml\n# tasks/\n"),
            ("**/tasks/\n", "**/tasks/\n"),
        ] {
            assert_eq!(anchored(text), expected);
        }
    }
}
