//! Lists refs straight from git's files.
//!
//! libgit2's iterator is not used: it ends without an error when a directory vanishes under it, and a
//! short listing would read as deleted cards. It also costs twice as much, on a single core.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result};
use git2::Oid;
use rayon::prelude::*;

/// Ref names with the commits they point at, in bytewise order.
pub type Refs = BTreeMap<String, Oid>;

/// Below this many items, starting threads costs more than it saves.
pub(super) const PARALLEL_FROM: usize = 400;

const HEX_LENGTH: usize = 40;

/// Every direct ref whose full name starts with `prefix`.
pub(super) fn list_refs(common_dir: &Path, prefix: &str) -> Result<Refs> {
    let directory = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
    // Loose refs first: `git pack-refs` writes the packed file before it removes them, so none is missed.
    let loose = loose_refs(common_dir, directory, prefix)
        .with_context(|| format!("cannot list {}", common_dir.join(directory).display()))?;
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

fn loose_refs(common_dir: &Path, directory: &str, prefix: &str) -> io::Result<Vec<(String, Oid)>> {
    let entries = fs::read_dir(common_dir.join(directory)).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = unless_gone(entries)?.unwrap_or_default();
    let visit = |entry: &DirEntry| {
        let Some(name) = entry.file_name().to_str().map(|name| [directory, name].concat()) else {
            return Ok(Vec::new());
        };
        if !name.starts_with(prefix) || name.ends_with(".lock") {
            Ok(Vec::new())
        } else if entry.file_type()?.is_dir() {
            loose_refs(common_dir, &(name + "/"), prefix)
        } else {
            Ok(read_loose(&entry.path())?.map(|oid| (name, oid)).into_iter().collect())
        }
    };
    let found: io::Result<Vec<_>> = if entries.len() < PARALLEL_FROM {
        entries.iter().map(visit).collect()
    } else {
        entries.par_iter().map(visit).collect()
    };
    Ok(found?.into_iter().flatten().collect())
}

fn read_loose(path: &Path) -> io::Result<Option<Oid>> {
    let mut buffer = [0; HEX_LENGTH];
    let Some(length) = unless_gone(File::open(path).and_then(|mut file| file.read(&mut buffer)))? else {
        return Ok(None);
    };
    let oid = parse_oid(&buffer[..length]);
    if oid.is_none() && !buffer.starts_with(b"ref:") {
        tracing::warn!("{} is not a valid ref and is ignored; remove the file and sync", path.display());
    }
    Ok(oid)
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
