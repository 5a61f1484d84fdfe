//! Follows the files in which a CLI records its answers, for the tokens that its output does not tell.
//!
//! Their format is undocumented, and the agent can write them. So every read is bounded, no link below their top
//! directory is followed, and nothing but numbers is taken from them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::ConversationId;
use super::meter::Answer;
use crate::base::clock::{MINUTE, Time};
use crate::base::files::{self, MEGABYTE};

/// For all files of one run together.
const MOST_BYTES: u64 = 256 * MEGABYTE as u64;
/// Read of one file in one go while the run lasts, as nobody watches the run's deadline meanwhile.
const MOST_AT_ONCE: u64 = 4 * LONGEST_LINE;
const MOST_FILES: usize = 2000;
/// Of one search for files.
const MOST_ENTRIES: usize = 50_000;
const DEEPEST: usize = 6;
/// A longer line holds a tool's output, and is passed over.
const LONGEST_LINE: u64 = MEGABYTE as u64;
/// No model takes or gives this many tokens at once, and one such record would stop the machine's agents for a day.
const MOST_TOKENS: u64 = 20_000_000;

/// The least time between two searches. A slow search makes it longer, to keep to a twentieth of a core.
const SEARCH_PAUSE: Duration = Duration::from_millis(100);

/// Where a CLI keeps the JSON lines of a conversation, and how they are read.
pub struct Layout {
    /// In the CLI's directory.
    pub top: &'static str,
    /// Whether this path below the top may be, or lead to, a file of the conversation with that id.
    pub may_hold: fn(&Path, &str) -> bool,
    /// Whether such a file, given its first line, is the conversation's.
    pub belongs: fn(&Path, &Value, &str) -> bool,
    pub answer: fn(&Value) -> Option<Answer>,
    pub holds: Holds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    AllAnswers,
    /// A run without subagents has no such file.
    SubagentsAnswers,
}

pub struct SessionFiles {
    layout: &'static Layout,
    top: PathBuf,
    id: ConversationId,
    oldest: SystemTime,
    files: BTreeMap<PathBuf, Followed>,
    next_search: Instant,
    bytes_left: u64,
    /// The first thing that could not be read.
    problem: Option<String>,
}

enum Followed {
    Foreign,
    At(Position),
}

impl Followed {
    fn has_had_answers(&self) -> bool {
        matches!(self, Followed::At(Position { has_had_answers: true, .. }))
    }
}

#[derive(Default)]
struct Position {
    inode: u64,
    /// Where the next line starts, or where an overlong one goes on.
    offset: u64,
    /// How far the file has been looked at.
    size: u64,
    has_had_answers: bool,
}

impl SessionFiles {
    pub fn new(layout: &'static Layout, cli_dir: &Path, id: ConversationId, began: Time) -> SessionFiles {
        SessionFiles {
            layout,
            top: cli_dir.join(layout.top),
            id,
            // A file system's clock may be a little behind ours.
            oldest: (began - MINUTE).into(),
            files: BTreeMap::new(),
            next_search: Instant::now(),
            bytes_left: MOST_BYTES,
            problem: None,
        }
    }

    pub fn id(&self) -> &ConversationId {
        &self.id
    }

    /// Hands `take` the answers that were written since the last call. It is cheap enough to call many times a second.
    pub fn read_news(&mut self, take: &mut dyn FnMut(Answer)) {
        if Instant::now() >= self.next_search {
            self.search();
        }
        self.read_known(MOST_AT_ONCE, take);
    }

    /// The same, but to their ends, and without missing a file that has only just appeared.
    pub fn read_all(&mut self, take: &mut dyn FnMut(Answer)) {
        self.search();
        self.read_known(u64::MAX, take);
    }

    /// What kept a part of them from being read.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// Why they gave no answer, if they should have.
    pub fn lack(&self) -> Option<String> {
        let own = self.files.iter().find(|(_, file)| matches!(file, Followed::At(_)));
        (self.layout.holds == Holds::AllAnswers).then(|| match own {
            Some((path, _)) => format!("{} has no record of tokens in a form that we know", path.display()),
            None => format!("{} has no file of the conversation {}", self.top.display(), self.id),
        })
    }

    fn search(&mut self) {
        let (began, mut entries_left) = (Instant::now(), MOST_ENTRIES);
        self.search_in(Path::new(""), &mut entries_left);
        if entries_left == 0 || self.files.len() >= MOST_FILES {
            self.problem.get_or_insert_with(|| format!("{} holds too many files", self.top.display()));
        }
        self.next_search = Instant::now() + SEARCH_PAUSE.max(20 * began.elapsed());
    }

    fn search_in(&mut self, place: &Path, entries_left: &mut usize) {
        let listing = self.top.join(place).read_dir().into_iter().flatten().take(*entries_left).flatten();
        let mut entries: Vec<_> = listing.collect();
        *entries_left -= entries.len();
        // Names have dates in them, so this finds the newest before a bound is reached.
        entries.sort_by_cached_key(|entry| std::cmp::Reverse(entry.file_name()));
        for entry in entries {
            let place = place.join(entry.file_name());
            if !(self.layout.may_hold)(&place, self.id.as_str()) {
                continue;
            }
            let is_recent =
                || entry.metadata().and_then(|file| file.modified()).is_ok_and(|at| at >= self.oldest);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if place.iter().count() < DEEPEST {
                    self.search_in(&place, entries_left);
                }
            } else if place.extension().is_some_and(|extension| extension == "jsonl")
                && self.files.len() < MOST_FILES
                && is_recent()
            {
                self.files.entry(entry.path()).or_insert(Followed::At(Position::default()));
            }
        }
    }

    fn read_known(&mut self, most: u64, take: &mut dyn FnMut(Answer)) {
        let mut files = std::mem::take(&mut self.files);
        files.retain(|path, file| match self.read(path, file, most, take) {
            Ok(()) => true,
            // Whenever Gemini CLI resumes a conversation, it opens a second file and removes it unused.
            Err(error) if error.kind() == io::ErrorKind::NotFound && !file.has_had_answers() => false,
            Err(error) => {
                self.problem.get_or_insert_with(|| format!("{} cannot be read: {error}", path.display()));
                true
            }
        });
        self.files = files;
        if self.bytes_left == 0 {
            let (top, most) = (self.top.display(), MOST_BYTES >> 20);
            self.problem.get_or_insert_with(|| format!("a run's files in {top} may have {most} MB"));
        }
    }

    fn read(
        &mut self,
        path: &Path,
        file: &mut Followed,
        most: u64,
        take: &mut dyn FnMut(Answer),
    ) -> io::Result<()> {
        let Followed::At(position) = file else { return Ok(()) };
        let found = path.symlink_metadata()?;
        if !found.is_file() {
            return Err(io::Error::other("it is no plain file"));
        }
        if (found.ino(), found.len()) == (position.inode, position.size) {
            return Ok(());
        }
        // One that was written anew is read anew. The meter knows the answers that it has had.
        if found.ino() != position.inode || found.len() < position.size {
            *position = Position { inode: found.ino(), offset: 0, size: 0, ..*position };
        }
        let unread = found.len().saturating_sub(position.offset).min(most).min(self.bytes_left);
        position.size = position.offset + unread;

        let mut source = files::open_own(path, File::options().read(true))?;
        source.seek(SeekFrom::Start(position.offset))?;
        let (mut source, mut line, mut outcome) = (BufReader::new(source.take(unread)), Vec::new(), Ok(()));
        loop {
            line.clear();
            let length = source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
            self.bytes_left -= length;
            if !line.ends_with(b"\n") && length < LONGEST_LINE {
                // The CLI is still writing this line.
                return outcome;
            }
            // The pieces of an overlong line are no JSON.
            let record: Value = serde_json::from_slice(&line).unwrap_or_default();
            if position.offset == 0 && !(self.layout.belongs)(path, &record, self.id.as_str()) {
                *file = Followed::Foreign;
                return Ok(());
            }
            position.offset += length;
            match (self.layout.answer)(&record) {
                Some(Answer { tokens, .. }) if tokens.count().max(tokens.cached) > MOST_TOKENS => {
                    outcome = Err(io::Error::other("it has an answer with an impossible number of tokens"));
                }
                Some(answer) => {
                    position.has_had_answers = true;
                    take(answer);
                }
                None => {}
            }
        }
    }
}
