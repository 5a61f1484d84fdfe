//! Lists refs: a reftable through libgit2, and git's files by reading them.
//!
//! libgit2's iterator over files is not used. It ends without an error when a directory vanishes under it, which
//! happens whenever refs are packed, and a short listing would read as deleted cards.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::{Context, Result};
use git2::Oid;
use rayon::prelude::*;
use rustix::fs::{CWD, Dir, DirEntry, FileType, Mode, OFlags, openat};

use super::objects::PARALLEL_FROM;
use super::repo::RefFormat;
use super::{Repo, parse_oid};

/// Ref names with the commits they point at, in bytewise order.
pub type Refs = BTreeMap<String, Oid>;

impl Repo {
    /// Every direct ref whose full name starts with `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Refs> {
        self.list_without(prefix, 0)
    }

    /// Like [`Repo::list`], with `prefix` taken off the names.
    pub fn list_below(&self, prefix: &str) -> Result<Refs> {
        self.list_without(prefix, prefix.len())
    }

    /// Leaves out the first `skipped` bytes of each name.
    fn list_without(&self, prefix: &str, skipped: usize) -> Result<Refs> {
        let directory = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let listed = match self.ref_format {
            RefFormat::Files => self.list_files(directory, prefix),
            RefFormat::Reftable => self.list_table(directory, prefix),
        };
        let listed =
            listed.with_context(|| format!("cannot list {prefix} in {}", self.common_dir().display()))?;
        // Of two entries with one name, the later one counts.
        Ok(Refs::from_iter(listed.into_iter().map(|(mut name, oid)| {
            name.drain(..skipped);
            (name, oid)
        })))
    }

    fn list_table(&self, directory: &str, prefix: &str) -> Result<Vec<(String, Oid)>> {
        // libgit2's iterator crashes on tables that it cannot read, where a lookup gives an error.
        self.raw().find_reference("HEAD").context("its reftable is damaged; restore .git/reftable")?;
        // It also starts at the pattern itself, star and all. After a slash that would skip a name such as `%2B`.
        let pattern = format!("{}*", directory.trim_end_matches('/'));
        let mut listed = Vec::new();
        for reference in self.raw().references_glob(&pattern)? {
            let reference = reference?;
            match (reference.name(), reference.target()) {
                (Ok(name), Some(oid)) if name.starts_with(prefix) => listed.push((name.to_owned(), oid)),
                // A table is sorted.
                (Ok(name), _) if name > prefix && !name.starts_with(prefix) => break,
                _ => {}
            }
        }
        Ok(listed)
    }

    fn list_files(&self, directory: &str, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let common_dir = self.common_dir();
        // Loose refs first: `git pack-refs` writes the packed file before it removes them, so none is missed.
        let loose = Walk { common_dir, prefix }.refs_in(CWD, &common_dir.join(directory), directory)?;
        self.note_loose_refs(prefix, loose.len());
        let mut listed = self.packed_refs(prefix)?;
        listed.extend(loose);
        Ok(listed)
    }

    /// The entries of `packed-refs` whose names start with `prefix`. A loose ref may overrule any of them.
    pub(super) fn packed_refs(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let packed = unless_gone(fs::read(self.common_dir().join("packed-refs")));
        let packed = packed.context("cannot read packed-refs")?.unwrap_or_default();
        let needle = format!(" {prefix}");
        let entry = |space: usize| {
            let start = memchr::memrchr(b'\n', &packed[..space]).map_or(0, |newline| newline + 1);
            let end = memchr::memchr(b'\n', &packed[space..]).map_or(packed.len(), |length| space + length);
            Some((
                str::from_utf8(&packed[space + 1..end]).ok()?.to_owned(),
                parse_oid(&packed[start..space])?,
            ))
        };
        Ok(memchr::memmem::find_iter(&packed, &needle).filter_map(entry).collect())
    }
}

/// Opens each file relative to its directory, since resolving whole paths costs more than the reading.
struct Walk<'a> {
    common_dir: &'a Path,
    prefix: &'a str,
}

impl Walk<'_> {
    /// The refs in `directory`, which `parent` knows as `path`.
    fn refs_in(&self, parent: BorrowedFd, path: &Path, directory: &str) -> io::Result<Vec<(String, Oid)>> {
        let Some(handle) = unless_gone(open_at(parent, path, OFlags::DIRECTORY))? else {
            return Ok(Vec::new());
        };
        let mut listing = Dir::new(handle)?;
        let entries = listing.by_ref().collect::<Result<Vec<_>, _>>()?;
        let handle = listing.fd()?;
        let visit = |entry: &DirEntry| {
            let Some(file) = entry.file_name().to_str().ok().filter(|file| !matches!(*file, "." | ".."))
            else {
                return Ok(Vec::new());
            };
            let name = [directory, file].concat();
            if !name.starts_with(self.prefix) || name.ends_with(".lock") {
                Ok(Vec::new())
            } else if self.is_directory(entry, &name) {
                self.refs_in(handle, file.as_ref(), &(name + "/"))
            } else {
                Ok(self.read(handle, file, &name)?.map(|oid| (name, oid)).into_iter().collect())
            }
        };
        let found: io::Result<Vec<_>> = if entries.len() < PARALLEL_FROM {
            entries.iter().map(visit).collect()
        } else {
            entries.par_iter().map(visit).collect()
        };
        Ok(found?.into_iter().flatten().collect())
    }

    fn is_directory(&self, entry: &DirEntry, name: &str) -> bool {
        match entry.file_type() {
            // Some file systems list no types.
            FileType::Unknown => self.common_dir.join(name).is_dir(),
            known => known == FileType::Directory,
        }
    }

    fn read(&self, directory: BorrowedFd, file: &str, name: &str) -> io::Result<Option<Oid>> {
        // Room for a SHA-256 and a newline.
        let mut buffer = [0; 65];
        let opened = open_at(directory, file.as_ref(), OFlags::empty());
        let Some(length) = unless_gone(opened.and_then(|mut file| file.read(&mut buffer)))? else {
            return Ok(None);
        };
        let oid = parse_oid(buffer[..length].trim_ascii_end());
        if oid.is_none() && !buffer.starts_with(b"ref:") {
            let path = self.common_dir.join(name);
            tracing::warn!("{} is not a valid ref and is ignored; remove the file and sync", path.display());
        }
        Ok(oid)
    }
}

fn open_at(directory: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<File> {
    Ok(openat(directory, path, flags | OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Another process may remove a ref or its directory at any moment.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
