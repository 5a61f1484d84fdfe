//! Small files, read within a limit and replaced whole. After a crash or on a full disk a file written
//! here holds either its old or its new content.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use nix::libc;

use super::text;

/// The size limit of a config, a `.karr` and a card.
pub const MEGABYTE: usize = 1 << 20;

/// All text from `source`, refused as soon as it passes `limit` bytes.
pub fn read_from(source: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        bail!("it is larger than the limit of {} MB; make it smaller", limit.div_ceil(MEGABYTE));
    }
    text::decode(&bytes)
}

/// The text of a file that people edit, or `None` if there is no such file.
pub fn read(path: &Path, limit: usize) -> Result<Option<String>> {
    let text_of = |file: File| {
        if file.metadata()?.file_type().is_fifo() {
            bail!("it is a named pipe; put a plain file in its place");
        }
        read_from(file, limit)
    };
    // A supervisor reads settings during a run, and must not hang while it has a deadline to watch.
    match File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map_err(Into::into).and_then(text_of).map(Some),
    }
    .with_context(|| format!("cannot read {}", path.display()))
}

/// Opens one of our own files, creating it private to the user. A symlink is refused: a cloned repository
/// could aim one at any file that the user can write.
pub fn open_own(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Without O_NONBLOCK a FIFO in the file's place would hang the open.
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).map_err(|error| {
        if path.is_symlink() { io::Error::other("it is a symlink; remove the link") } else { error }
    })
}

/// The bytes of one of our own files, or `None` if there is no such file.
pub fn read_own(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    match open_own(path, File::options().read(true)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened
            .and_then(|file| file.take(16 * MEGABYTE as u64).read_to_end(&mut bytes))
            .map(|_| Some(bytes)),
    }
    .with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a file in one step. A new file is private to the user; an existing one keeps its mode.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        let name = path.file_name().ok_or_else(|| anyhow!("it names no file"))?;
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let prefix = format!("{}.", name.to_string_lossy());
        let mut draft = tempfile::Builder::new().prefix(&prefix).suffix(".tmp").tempfile_in(dir)?;
        match fs::symlink_metadata(path) {
            Ok(old) if old.is_symlink() => bail!("it is a symlink; remove the link"),
            Ok(old) => draft.as_file().set_permissions(old.permissions())?,
            Err(_) => {}
        }
        draft.write_all(content.as_ref())?;
        draft.as_file().sync_data()?;
        draft.persist(path).map_err(|failure| failure.error)?;
        flush(dir)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A nameless file in `dir` with this text, for a command's stdin. Unlike a pipe, it cannot block us if the command never
/// reads it.
pub fn as_input(dir: &Path, text: &str) -> Result<File> {
    let write = || {
        let mut file = tempfile::tempfile_in(dir)?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map(|()| file)
    };
    write().with_context(|| format!("cannot write a temporary file in {}", dir.display()))
}

/// Puts a file on disk, or a directory with the names in it. For one that is gone, that is the nearest
/// directory above it, which holds the removal.
pub fn flush(path: &Path) -> Result<()> {
    let nearest = path.ancestors().find_map(|place| File::open(place).ok());
    match nearest.map_or(Ok(()), |file| file.sync_all()) {
        // Some network file systems cannot flush a directory.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        flushed => flushed.with_context(|| format!("cannot flush {} to disk", path.display())),
    }
}

/// Removes a file that may already be gone.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Removes a directory that may already be gone, with all that is in it.
pub fn remove_tree(path: &Path) -> Result<()> {
    let remove = || match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    };
    // Some tools, such as Go's, leave directories that even their owner may not write to.
    let unprotect = || std::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(path).output();
    let removed = remove().or_else(|_| unprotect().and_then(|_| remove()));
    removed.with_context(|| format!("cannot remove {}", path.display()))
}

/// The entries of a directory that may not exist.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Creates a directory and its missing parents, private to the user.
pub fn make_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the directory {}", path.display()))
}
