//! Tells from a command's output that the sandbox may have refused it something, and which key would allow that.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::bounds::real;
use super::{Kernel, Sandbox};
use crate::base::{secrets, text};
use crate::config::Access;

const VAGUE: &str = "the sandbox may have refused something, which `sandbox: {read: [PATH]}`, `write` or \
    `unix_sockets: true` in .karr would allow";

const ABSENCES: [&str; 3] = ["no such file", "not found", "enoent"];
/// Python gives no cause for this.
const NO_TERMINAL: &str = "out of pty devices";
const TERMINAL_WORDS: [&str; 5] = [NO_TERMINAL, "pseudo-terminal", "openpty", "/dev/ptmx", "/dev/pts"];
const WRITING_WORDS: [&str; 11] =
    ["creat", "writ", "mkdir", "mktemp", "touch", "remov", "renam", "unlink", "install", "lock", "tee:"];
/// Some tools name the file a few lines before the cause.
const LINES_BEFORE: usize = 5;
const MOST_LINES: usize = 10;

/// How the C library, Node, Rust and Go spell a refusal.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i:permission denied|operation not permitted)|\bE(ACCES|PERM)\b|os error 13\)")
});
/// The same words from an ssh server, and for a script of the project that is not executable.
static NOT_OURS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\(publickey|(^|: )(\./|[\w-]+/)[^\s:]+: Permission denied"));
static SOCKET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(sock|socket|connect|listen|unix|af_unix)\b"));
static PATH_START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s'"`‘(=])/"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What a line of output shows the command to have lacked.
enum Lack {
    Socket,
    Terminal,
    Path(Access, PathBuf),
    /// It looked in its private home for this file of the owner's.
    AtHome(PathBuf),
}

impl Sandbox {
    /// `output` is the end of what a command printed.
    pub fn hint(&self, output: &str) -> Option<String> {
        let lines = Vec::from_iter(output.lines().rev().map(|line| text::head(line, 2000)));
        // A line that names only files which are open, or which are no files at all, is about something else.
        let may_be_closed = |line: &str| paths_in(line).next().is_none() || self.refused_in(line).is_some();
        let is_refusal = |line: &&str| {
            line.contains(NO_TERMINAL)
                || (REFUSAL.is_match(line) && !NOT_OURS.is_match(line) && may_be_closed(line))
        };
        let refusals = lines.iter().copied().filter(is_refusal).take(MOST_LINES);
        let around_the_last =
            lines.iter().copied().skip_while(|line| !is_refusal(line)).take(1 + LINES_BEFORE);
        let mut absences = lines.iter().filter(|line| has_any(line, &ABSENCES)).take(MOST_LINES);
        let refused = refusals.chain(around_the_last).find_map(|line| self.refused_in(line));
        let hint = match refused.or_else(|| absences.find_map(|line| self.hidden_in(line))) {
            Some(lack) => self.explain(&lack),
            None if lines.iter().any(is_refusal) => VAGUE.to_owned(),
            None => return None,
        };
        Some(text::one_line(&secrets::mask(&hint)))
    }

    fn refused_in(&self, line: &str) -> Option<Lack> {
        if has_any(line, &TERMINAL_WORDS) && !self.rules.allows(Access::Write, Path::new("/dev/pts")) {
            return Some(Lack::Terminal);
        }
        let paths = Vec::from_iter(paths_in(line).map(|path| real(&path)));
        let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
        let bans_all = !Kernel::find().is_ok_and(Kernel::allows_own_sockets);
        let is_about_sockets = SOCKET.is_match(line) && (bans_all || paths.is_empty());
        if !self.rules.unix_sockets && (is_about_sockets || paths.iter().any(is_socket)) {
            return Some(Lack::Socket);
        }
        // A shell puts its own path first, and the path of a URL is on no disk.
        let mut on_disk = paths
            .into_iter()
            .rev()
            .filter(|path| path.iter().nth(1).is_some_and(|top| Path::new("/").join(top).exists()));
        let closed = on_disk.find(|path| !self.rules.allows(Access::Write, path))?;
        let is_write = has_any(line, &WRITING_WORDS) || !closed.exists();
        match self.rules.allows(Access::Read, &closed) {
            true if !is_write && closed.is_file() && line.starts_with(&*closed.to_string_lossy()) => None,
            false if !is_write => Some(Lack::Path(Access::Read, closed)),
            _ => Some(Lack::Path(Access::Write, closed)),
        }
    }

    fn hidden_in(&self, line: &str) -> Option<Lack> {
        let moved = line.replace(self.home.dir().to_str()?, self.bounds.home.to_str()?);
        let is_hidden = |path: &PathBuf| {
            let place = self.place_at_home(path);
            moved != line && path.exists() && place.is_some_and(|place| !self.home.dir().join(place).exists())
        };
        paths_in(&moved).find(is_hidden).map(Lack::AtHome)
    }

    fn explain(&self, lack: &Lack) -> String {
        let (what, setting, proviso) = match lack {
            Lack::Socket => ("refused a unix socket".to_owned(), "unix_sockets: true".to_owned(), ""),
            Lack::Terminal => {
                ("refused a terminal".to_owned(), "write: [/dev/ptmx, /dev/pts]".to_owned(), "")
            }
            Lack::AtHome(path) => {
                (format!("hides {}", self.shown(path)), self.setting(Access::Read, path), "")
            }
            // Few messages say what the file was wanted for.
            Lack::Path(Access::Read, path) => (
                format!("refused {}", self.shown(path)),
                self.setting(Access::Read, path),
                ", or `write` to change it",
            ),
            Lack::Path(Access::Write, path) => {
                // To make a file directly in the home or in a board takes all of that, which is not to be suggested.
                let is_modest = |dir: &&Path| {
                    self.bounds.exposed_by(dir).is_none() && self.bounds.board_opened_by(dir).is_none()
                };
                let opened = path.ancestors().find(|path| path.exists()).filter(is_modest).unwrap_or(path);
                let proviso = if opened.exists() { "" } else { ", once you have created it" };
                (
                    format!("refused writing {}", self.shown(path)),
                    self.setting(Access::Write, opened),
                    proviso,
                )
            }
        };
        format!("the sandbox {what}, which `sandbox: {{{setting}}}` in .karr would allow{proviso}")
    }

    fn setting(&self, access: Access, path: &Path) -> String {
        let path = self.shown(path);
        let needs_quotes = path.contains([',', '[', ']', '{', '}', ':', '#', '"', '\'']);
        format!(
            "{}: [{}]",
            access.key(),
            if needs_quotes { format!("'{}'", path.replace('\'', "''")) } else { path }
        )
    }

    fn shown(&self, path: &Path) -> String {
        let short = path
            .strip_prefix(&self.bounds.home)
            .map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
        text::head(&short.to_string_lossy(), 200).to_owned()
    }
}

/// The absolute paths in a message. Where it is unclear which of the following words belong to one, the disk decides.
fn paths_in(line: &str) -> impl Iterator<Item = PathBuf> {
    PATH_START.find_iter(line).take(MOST_LINES).filter_map(|start| {
        let rest = line[start.end() - 1..].split(['\'', '"', '`', '’']).next()?.split(": ").next()?;
        let ends = rest.match_indices([' ', ',', ';', ')', ':']).map(|(end, _)| end).chain([rest.len()]);
        let readings = ends.map(|end| Path::new(&rest[..end]));
        let known_part =
            |path: &&Path| path.ancestors().find(|part| part.exists()).map(|part| part.as_os_str().len());
        // Of equally good ones this takes the last, which is the shortest.
        readings.rev().max_by_key(known_part).map(Path::to_owned)
    })
}

fn has_any(line: &str, words: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    words.iter().any(|word| line.contains(word))
}
