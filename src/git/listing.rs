//! Lists refs straight from git's files.
//!
//! libgit2's iterator is not used: it ends without an error when a directory vanishes under it, and a
//! short listing would read as deleted cards. It also costs twice as much, on a single core.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::BorrowedFd;
use std::path::Path;

use anyhow::{Context, Result};
use git2::Oid;
use rayon::prelude::*;
use rustix::fs::{CWD, Dir, DirEntry, FileType, Mode, OFlags, openat};

/// Ref names with the commits they point at, in bytewise order.
pub type Refs = BTreeMap<String, Oid>;

/// Below this many items, starting threads costs more than it saves.
pub(super) const PARALLEL_FROM: usize = 400;

const HEX_LENGTH: usize = 40;

/// Every direct ref whose full name starts with `prefix`.
pub(super) fn list_refs(common_dir: &Path, prefix: &str) -> Result<Refs> {
    let directory = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
    // Loose refs first: `git pack-refs` writes the packed file before it removes them, so none is missed.
    let path = common_dir.join(directory);
    let loose = Walk { common_dir, prefix }.refs_in(CWD, &path, directory);
    let loose = loose.with_context(|| format!("cannot list {}", path.display()))?;
    let mut refs = packed_refs(common_dir, prefix)?;
    refs.append(&mut loose.into_iter().collect());
    Ok(refs)
}

pub(super) fn packed_refs(common_dir: &Path, prefix: &str) -> Result<Refs> {
    let path = common_dir.join("packed-refs");
    let packed = unless_gone(fs::read(&path)).with_context(|| format!("cannot read {}", path.display()))?;
    let packed = packed.unwrap_or_default();
    let needle = format!(" {prefix}");
    let entry = |space: usize| {
        let oid = parse_oid(&packed[space.checked_sub(HEX_LENGTH)?..space])?;
        let name = packed[space + 1..].split(|&byte| byte == b'\n').next()?;
        Some((str::from_utf8(name).ok()?.to_owned(), oid))
    };
    Ok(memchr::memmem::find_iter(&packed, &needle).filter_map(entry).collect())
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
        let mut buffer = [0; HEX_LENGTH];
        let opened = open_at(directory, file.as_ref(), OFlags::empty());
        let Some(length) = unless_gone(opened.and_then(|mut file| file.read(&mut buffer)))? else {
            return Ok(None);
        };
        let oid = parse_oid(&buffer[..length]);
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

pub(super) fn parse_oid(hex: &[u8]) -> Option<Oid> {
    let mut bytes = [0; HEX_LENGTH / 2];
    hex::decode_to_slice(hex, &mut bytes).ok()?;
    Oid::from_bytes(&bytes).ok()
}

/// Another process may remove a ref or its directory at any moment.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
