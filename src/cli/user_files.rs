//! Files that belong to the user, which a command reads or adds to. For a run it is the client that
//! touches them, with the run's rights.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::asking::serving;
use crate::base::files;

/// The file, or standard input if there is none.
pub fn open(path: Option<&Path>) -> io::Result<Box<dyn Read>> {
    Ok(match (serving::open(path), path) {
        (Some(sent), _) => Box::new(sent?),
        (None, Some(path)) => Box::new(File::open(path)?),
        (None, None) => Box::new(io::stdin()),
    })
}

/// The file's text with its byte order mark and line ends as they are; empty if there is no such file.
pub fn read_verbatim(path: &Path) -> Result<String> {
    match open(Some(path)).and_then(io::read_to_string) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.with_context(|| format!("cannot read {}, so it is left as it is", path.display())),
    }
}

/// What to call the file, or standard input if there is none, and its text.
pub fn read_input(path: Option<&Path>, limit: usize) -> Result<(String, String)> {
    let name = path.map_or("standard input".to_owned(), |path| path.display().to_string());
    let text = match open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("there is no file {name}"),
        opened => opened.map_err(Into::into).and_then(|source| files::read_from(source, limit)),
    };
    Ok((name.clone(), text.with_context(|| format!("cannot read {name}"))?))
}

/// `lines` with the line ends that `text` uses.
pub fn in_style_of(text: &str, lines: &str) -> String {
    if text.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines.to_owned() }
}

pub fn append_lines(text: &mut String, lines: &str) {
    let opening = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    *text += &in_style_of(text, &format!("{opening}{lines}\n"));
}

/// Replaces a file in one step. A new one gets the user's usual mode. A symlink is refused.
pub fn save(path: &Path, text: &str) -> Result<()> {
    let written = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return files::replace(path, text),
        created => created.and_then(|mut file| file.write_all(text.as_bytes())),
    };
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// [`save`] for a path that the user typed, which may be a link or a device such as `/dev/stdout`. It may be
/// the only copy of a board, so it is flushed to disk.
pub fn save_as_named(path: &Path, text: &str) -> Result<()> {
    if serving::save(path, text).is_some() {
        return Ok(());
    }
    if path.exists() && !path.is_file() {
        return fs::write(path, text).with_context(|| format!("cannot write {}", path.display()));
    }
    save(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), text)?;
    files::flush(path)
}
