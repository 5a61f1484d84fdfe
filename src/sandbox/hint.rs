//! Tells from a command's output that the sandbox may have refused it something, and which key would allow that.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::bounds::real;
use super::{Kernel, Sandbox};
use crate::base::{secrets, text};
use crate::config::Access;

/// How the C library, Node, Rust and Go spell a refusal.
const REFUSALS: [&str; 5] =
    ["permission denied", "operation not permitted", "eacces", "eperm", "os error 13"];
/// The same words from an ssh server, and for a script of the project that is not executable.
static NOT_OURS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\(publickey|(^|\s)\./[^\s:]+: Permission denied").expect("the pattern is valid")
});
const SOCKET_WORDS: [&str; 5] = ["socket", ".sock", "connect", "listen ", "unix"];
const WRITING_WORDS: [&str; 11] =
    ["creat", "writ", "mkdir", "mktemp", "touch", "remov", "renam", "unlink", "install", "lock", "tee:"];
/// Some tools name the file a few lines before the cause.
const LINES_BEFORE: usize = 5;

impl Sandbox {
    /// `output` is the end of what a command printed.
    pub fn hint(&self, output: &str) -> Option<String> {
        let lines: Vec<&str> = output.lines().collect();
        let is_refusal = |line: &str| has_any(line, &REFUSALS) && !NOT_OURS.is_match(line);
        let refusals = Vec::from_iter((0..lines.len()).rev().filter(|at| is_refusal(lines[*at])).take(10));
        let on_the_line = refusals.iter().find_map(|at| self.remedy(lines[*at]));
        let last = *refusals.first()?;
        let before =
            || lines[last.saturating_sub(LINES_BEFORE)..last].iter().rev().find_map(|line| self.remedy(line));
        let hint = match on_the_line.or_else(before) {
            Some((what, setting)) => {
                format!("the sandbox refused {what}, which `sandbox: {{{setting}}}` in .karr would allow")
            }
            None => "the sandbox may have refused something, which `sandbox: {read: [PATH]}`, `write` or \
                     `unix_sockets: true` in .karr would allow"
                .to_owned(),
        };
        Some(text::one_line(&secrets::mask(&hint)))
    }

    /// What this line says was refused, and the setting for it.
    fn remedy(&self, line: &str) -> Option<(String, String)> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[\s'"`‘(=])(/[^\s'"`’:,;)]+)"#).expect("the pattern is valid")
        });
        let paths = PATH.captures_iter(text::head(line, 2000)).map(|found| real(Path::new(&found[1])));
        let paths: Vec<PathBuf> = paths.collect();
        let is_socket = |path: &PathBuf| {
            path.metadata().is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()))
        };
        let bans_all = !Kernel::find().is_ok_and(Kernel::allows_own_sockets);
        let is_about_sockets = has_any(line, &SOCKET_WORDS) && (bans_all || paths.is_empty());
        if !self.rules.unix_sockets && (is_about_sockets || paths.iter().any(is_socket)) {
            return Some(("a unix socket".to_owned(), "unix_sockets: true".to_owned()));
        }
        // A shell puts its own path first.
        let closed = paths.iter().rev().find(|path| !self.rules.allows(Access::Write, path))?;
        let is_write = has_any(line, &WRITING_WORDS) || !closed.exists();
        let access = match self.rules.allows(Access::Read, closed) {
            true if !is_write && closed.is_file() && line.starts_with(&*closed.to_string_lossy()) => {
                return None;
            }
            false if !is_write => Access::Read,
            _ => Access::Write,
        };
        let path = closed.ancestors().find(|path| path.exists())?;
        // To make a file directly in the home takes the whole home, which is not to be suggested.
        let path = if self.bounds.exposed_by(path).is_some() { closed } else { path };
        let verb = if access == Access::Read { "reading" } else { "writing" };
        Some((format!("{verb} {}", self.shown(closed)), format!("{}: [{}]", access.key(), self.shown(path))))
    }

    fn shown(&self, path: &Path) -> String {
        let short = path
            .strip_prefix(&self.bounds.home)
            .map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
        text::head(&short.to_string_lossy(), 200).to_owned()
    }
}

fn has_any(line: &str, words: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    words.iter().any(|word| line.contains(word))
}
