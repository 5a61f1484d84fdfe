//! `.karr.log`: event lines with the commands' output between them. It rotates, no output can pass for an
//! event, and a log that cannot be written never ends a run.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tracing::warn;

use crate::base::clock::{self, Time};
use crate::base::{files, text};

const OLD_FILES: u32 = 3;
/// How an event line starts; `0` stands for any digit.
const EVENT_START: &[u8] = b"[0000-00-00T00:00:00]";
/// Put before an output line that starts the same way.
const OUTPUT_MARK: &[u8] = b"| ";

/// The files that a log may consist of, oldest first and the log itself last.
pub fn rotated(log: &Path) -> Vec<PathBuf> {
    (1..=OLD_FILES)
        .rev()
        .map(|age| log.with_added_extension(age.to_string()))
        .chain([log.to_owned()])
        .collect()
}

pub fn event_line(event: &str, now: Time) -> String {
    format!("[{}] {}: {}", clock::local_stamp(now), std::process::id(), text::one_line(event))
}

pub struct Log {
    path: PathBuf,
    file: File,
    size: u64,
    max_size: u64,
    at_line_start: bool,
    has_failed: bool,
}

impl Log {
    pub fn open(path: PathBuf, max_size: u64) -> Result<Log> {
        let (file, size) = open(&path)?;
        Ok(Log { path, file, size, max_size, at_line_start: true, has_failed: false })
    }

    /// Writes a line from [`event_line`].
    pub fn event(&mut self, line: &str) {
        // Meanwhile `git clean` may have removed the file, or a pass on another card rotated it.
        if let Ok(current) = open(&self.path) {
            (self.file, self.size) = current;
        }
        let line = format!("{}{line}\n", if self.at_line_start { "" } else { "\n" });
        if self.size + line.len() as u64 > self.max_size {
            self.rotate();
        }
        self.append(line.as_bytes());
    }

    pub fn output(&mut self, bytes: &[u8]) {
        let mut written = 0;
        for start in lookalikes(bytes, self.at_line_start) {
            self.append_rotating(&bytes[written..start]);
            self.append_rotating(OUTPUT_MARK);
            written = start;
        }
        self.append_rotating(&bytes[written..]);
    }

    fn append_rotating(&mut self, mut bytes: &[u8]) {
        while bytes.len() as u64 > self.max_size.saturating_sub(self.size) {
            let room = &bytes[..self.max_size.saturating_sub(self.size) as usize];
            // Cut between lines, unless one line fills the file.
            let whole_lines = memchr::memrchr(b'\n', room).map(|end| end + 1);
            let fitting =
                whole_lines.unwrap_or(if self.size == 0 || !self.at_line_start { room.len() } else { 0 });
            self.append(&bytes[..fitting]);
            self.rotate();
            bytes = &bytes[fitting..];
        }
        self.append(bytes);
    }

    fn append(&mut self, bytes: &[u8]) {
        let Some(last) = bytes.last() else { return };
        self.at_line_start = *last == b'\n';
        self.size += bytes.len() as u64;
        if let Err(error) = self.file.write_all(bytes) {
            self.fail(&anyhow::Error::from(error).context(format!("cannot write {}", self.path.display())));
        }
    }

    fn rotate(&mut self) {
        // Output that a full disk refused must not push out the logs that we have.
        if !self.has_failed {
            let files = rotated(&self.path);
            // A rename onto an existing file would make ext4 write the renamed one out at once.
            let _ = fs::remove_file(&files[0]);
            for pair in files.windows(2) {
                let _ = fs::rename(&pair[1], &pair[0]);
            }
        }
        match open(&self.path) {
            Ok((file, _)) => self.file = file,
            Err(error) => self.fail(&error),
        }
        self.size = 0;
    }

    fn fail(&mut self, error: &anyhow::Error) {
        if !std::mem::replace(&mut self.has_failed, true) {
            warn!("{error:#}; the run goes on without a complete log, so check the disk");
        }
    }
}

fn open(path: &Path) -> Result<(File, u64)> {
    let open = || {
        let file = files::open_own(path, File::options().append(true).create(true))?;
        match file.metadata()? {
            found if found.is_file() => Ok((file, found.len())),
            _ => bail!("it is no plain file"),
        }
    };
    open()
        .with_context(|| format!("cannot open the log {}; make it a file that you can write", path.display()))
}

/// Where lines start that look like events, or still might when the next chunk arrives.
fn lookalikes(bytes: &[u8], at_line_start: bool) -> impl Iterator<Item = usize> {
    let starts_line =
        move |at: usize| if at == 0 { at_line_start } else { matches!(bytes[at - 1], b'\n' | b'\r') };
    let fits = |(byte, shape): (&u8, &u8)| if *shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
    memchr::memchr_iter(b'[', bytes)
        .filter(move |&at| starts_line(at) && bytes[at..].iter().zip(EVENT_START).all(fits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_output_passes_for_an_event_however_it_is_cut() {
        let output = b"[2/9] ok\n[2026-01-05T09:00:00] 7: END\n";
        for cut in 9..output.len() {
            let dir = tempfile::tempdir().unwrap();
            let mut log = Log::open(dir.path().join("log"), 1000).unwrap();
            log.output(&output[..cut]);
            log.output(&output[cut..]);
            assert_eq!(fs::read_to_string(&log.path).unwrap(), "[2/9] ok\n| [2026-01-05T09:00:00] 7: END\n");
        }
    }

    #[test]
    fn rotation_keeps_whole_lines_and_three_old_files() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = Log::open(dir.path().join("log"), 10).unwrap();
        log.output(b"one\ntwo\nthree\nfour\nfive\nsix\nabcdefghijklm");
        let files: Vec<String> =
            rotated(&log.path).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        assert_eq!(files, ["three\n", "four\nfive\n", "six\n", "abcdefghij", "klm"][1..]);
    }
}
