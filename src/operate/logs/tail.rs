//! Reads a log from its oldest rotated file on, and keeps up as it grows and rotates.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::base::files;
use crate::exec::rotated;

/// A longer line is handed out in pieces.
const LONGEST_LINE: usize = 64 << 10;

pub struct Tail {
    path: PathBuf,
    /// The file being read, then the newer ones. Open files are immune to a rotation in between.
    files: VecDeque<BufReader<File>>,
    unfinished: Vec<u8>,
    follows: bool,
}

impl Tail {
    /// The log need not exist yet. One that `follows` holds back a line until its end is written.
    pub fn new(path: PathBuf, follows: bool) -> Tail {
        Tail { path, files: VecDeque::new(), unfinished: Vec::new(), follows }
    }

    /// The next line with its newline, or `None` if there is no more for now.
    pub fn next_line(&mut self) -> Result<Option<String>> {
        let is_whole = self.fill().with_context(|| format!("cannot read the log {}", self.path.display()))?;
        if !is_whole {
            if self.follows || self.unfinished.is_empty() {
                return Ok(None);
            }
            self.unfinished.push(b'\n');
        }
        Ok(Some(String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned()))
    }

    /// Reads on in the current line, and says whether it is now whole.
    fn fill(&mut self) -> Result<bool> {
        loop {
            if let Some(file) = self.files.front_mut() {
                let room = LONGEST_LINE - self.unfinished.len();
                file.take(room as u64).read_until(b'\n', &mut self.unfinished)?;
                if self.unfinished.ends_with(b"\n") || self.unfinished.len() == LONGEST_LINE {
                    return Ok(true);
                }
            }
            if self.files.len() > 1 {
                self.files.pop_front();
            } else if !self.open_newer()? {
                return Ok(false);
            }
        }
    }

    /// Opens the files that follow the current one. That stays first: it may have grown before it was rotated.
    fn open_newer(&mut self) -> Result<bool> {
        let inode = |file: &BufReader<File>| file.get_ref().metadata().map(|found| found.ino()).ok();
        let mut newer = Vec::new();
        // Newest first, so that a rotation meanwhile shows a file twice rather than not at all.
        for path in rotated(&self.path).iter().rev() {
            let file = match files::open_own(path, File::options().read(true)) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => BufReader::new(opened?),
            };
            if self.files.back().is_some_and(|current| inode(current) == inode(&file)) {
                break;
            }
            if newer.last().is_none_or(|last| inode(last) != inode(&file)) {
                newer.push(file);
            }
        }
        let found_any = !newer.is_empty();
        self.files.extend(newer.into_iter().rev());
        Ok(found_any)
    }
}
