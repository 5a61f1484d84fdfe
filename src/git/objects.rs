//! A text as git objects: a parentless commit whose tree holds the one blob `data`.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use git2::{ObjectFormat, ObjectType, Odb, Oid};
use rayon::prelude::*;

use super::Repo;
use super::settings::Identity;
use crate::base::clock::SECOND;
use crate::base::files::{self, MEGABYTE};

/// A commit header, ignored by git, with the time of writing in nanoseconds. Without it two machines
/// that write the same text in the same second make the same commit, and both win the lease.
const WRITTEN_HEADER: &str = "karr-written";

/// A commit header with the two ids of a [`Lineage`], and the word [`DOUBTFUL`] if that applies.
const PUT_BACK_HEADER: &str = "karr-put-back";

/// Ends that header for [`Certainty::Doubtful`].
const DOUBTFUL: &str = "doubtful";

/// From this many texts on, they are stored as one pack.
const PACKED_FROM: usize = 100;

/// Below this many items, starting threads costs more than it saves.
pub(super) const PARALLEL_FROM: usize = 400;

/// How many texts a thread reads at a time.
const SHARE: usize = 64;

const DATA_ENTRY: &[u8] = b"100644 data\0";

/// Which version of a ref a commit stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Lineage {
    /// The commit itself, unless it puts an earlier one back.
    pub original: Oid,
    /// The version that its writer took for a revert.
    pub undoes: Option<Oid>,
    pub certainty: Certainty,
}

/// How well a clone knows that one version came before another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Certainty {
    Sure,
    /// It has since pulled a version that was dated earlier, which may itself have been a revert.
    Doubtful,
}

impl Repo {
    /// Stores `text` as a new commit that no ref points at yet.
    pub fn store(&self, text: &str) -> Result<Oid> {
        ensure!(
            text.len() <= MEGABYTE,
            "{} bytes are more than the limit of 1 MB; put long material in a file and name it here",
            text.len()
        );
        let tree = self.store_tree(text)?;
        self.store_commit(tree, self.identity(), "")
    }

    /// [`Repo::store`] of each. Many go into one pack, as the disk is waited for twice for each loose object.
    pub fn store_all(&self, texts: &[String]) -> Result<Vec<Oid>> {
        if texts.len() < PACKED_FROM {
            return texts.iter().map(|text| self.store(text)).collect();
        }
        let scratch = Repo::open(self.root())?.context("the repository is gone")?;
        let odb = scratch.durable()?.odb()?;
        odb.add_new_mempack_backend(i32::MAX)?;
        let commits = texts.iter().map(|text| scratch.store(text)).collect::<Result<Vec<_>>>()?;
        let (mut pack, directory) =
            (scratch.durable()?.packbuilder()?, self.common_dir().join("objects/pack"));
        commits.iter().try_for_each(|commit| pack.insert_commit(*commit))?;
        pack.write(&directory, 0).with_context(|| format!("cannot write to {}", directory.display()))?;
        let name = pack.name()?.unwrap_or_default();
        for file in [format!("pack-{name}.pack"), format!("pack-{name}.idx"), String::new()] {
            files::flush(&directory.join(file))?;
        }
        Ok(commits)
    }

    /// An empty commit that names nobody.
    pub(super) fn store_anonymous(&self) -> Result<Oid> {
        self.store_commit(self.store_tree("")?, Identity::default(), "")
    }

    /// A commit with the text of `version`, which counts as a write of its own.
    pub(super) fn store_anew(&self, version: Oid) -> Result<Oid> {
        self.store_commit(self.raw().find_commit(version)?.tree_id(), self.identity(), "")
    }

    /// A commit that says that it is `version`, put back over `revert`.
    pub(super) fn store_put_back(&self, version: Oid, revert: Oid, certainty: Certainty) -> Result<Oid> {
        let [original, undone] = [version, revert].map(|commit| self.lineage(commit).original);
        let header = match certainty {
            Certainty::Sure => format!("{PUT_BACK_HEADER} {original} {undone}\n"),
            Certainty::Doubtful => format!("{PUT_BACK_HEADER} {original} {undone} {DOUBTFUL}\n"),
        };
        self.store_commit(self.raw().find_commit(version)?.tree_id(), self.identity(), &header)
    }

    /// A commit that cannot be read is its own original.
    pub(super) fn lineage(&self, commit: Oid) -> Lineage {
        let stated = || {
            let header = self.raw().find_commit(commit).ok()?.header_field_bytes(PUT_BACK_HEADER).ok()?;
            let mut words = str::from_utf8(&header).ok()?.split(' ');
            let [original, undoes] = [words.next()?, words.next()?].map(parse_oid);
            let certainty =
                if words.next() == Some(DOUBTFUL) { Certainty::Doubtful } else { Certainty::Sure };
            Some(Lineage { original: original?, undoes, certainty })
        };
        stated().unwrap_or(Lineage { original: commit, undoes: None, certainty: Certainty::Sure })
    }

    fn store_tree(&self, text: &str) -> Result<Oid> {
        let blob = self.store_object(ObjectType::Blob, text.as_bytes())?;
        self.store_object(ObjectType::Tree, &[DATA_ENTRY, blob.as_bytes()].concat())
    }

    fn store_commit(&self, tree: Oid, identity: Identity, headers: &str) -> Result<Oid> {
        let clean = |part: Option<String>, fallback: &str| {
            part.map_or(fallback.to_owned(), |part| part.replace(['<', '>', '\n'], ""))
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
        let (name, email) = (clean(identity.name, "karr"), clean(identity.email, "karr@localhost"));
        let person = format!("{name} <{email}> {} +0000", now.as_secs());
        let commit = format!(
            "tree {tree}\nauthor {person}\ncommitter {person}\n{WRITTEN_HEADER} {}\n{headers}\nkarr ref update",
            now.as_nanos()
        );
        self.store_object(ObjectType::Commit, commit.as_bytes())
    }

    fn store_object(&self, kind: ObjectType, bytes: &[u8]) -> Result<Oid> {
        let odb = self.durable()?.odb()?;
        // Packing removes each directory that it has emptied, and may take this object's while it is being written.
        let written = odb.write(kind, bytes).or_else(|_| odb.write(kind, bytes));
        written.with_context(|| format!("cannot write to {}", self.common_dir().join("objects").display()))
    }

    /// The text of a stored commit, less one trailing newline.
    pub fn text(&self, commit: Oid) -> Result<String> {
        read_text(&self.raw().odb()?, commit)
    }

    /// Reads many commits and digests each text, on all cores if there are enough of them.
    pub fn map_texts<'c, K: Sync, T: Send>(
        &self,
        commits: &'c [(K, Oid)],
        digest: impl Fn(&K, Result<String>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let odb = self.raw().odb()?;
        if commits.len() < PARALLEL_FROM {
            return Ok(commits.iter().map(|(key, commit)| digest(key, read_text(&odb, *commit))).collect());
        }
        // libgit2 locks a pack for each object that it reads. So the threads take turns at reading a whole share.
        let read = |share: &'c [(K, Oid)]| {
            Vec::from_iter(share.iter().map(|(key, commit)| (key, read_text(&odb, *commit))))
        };
        let shares = commits.chunks(SHARE).map(read).enumerate().par_bridge();
        let mut digested: Vec<(usize, Vec<T>)> = shares
            .map(|(place, texts)| (place, texts.into_iter().map(|(key, text)| digest(key, text)).collect()))
            .collect();
        digested.sort_unstable_by_key(|(place, _)| *place);
        Ok(digested.into_iter().flat_map(|(_, share)| share).collect())
    }

    /// When a commit was made, as exactly as it says.
    pub fn written_at(&self, commit: Oid) -> Result<SystemTime> {
        Ok(self.written_within(commit)?.start)
    }

    /// Whether `commit` is dated before `other`, by the clocks of their writers.
    pub(super) fn is_dated_before(&self, commit: Oid, other: Oid) -> bool {
        matches!([commit, other].map(|commit| self.written_within(commit)), [Ok(a), Ok(b)] if a.end <= b.start)
    }

    /// The nanosecond in which we made a commit, or the second in which another program did.
    fn written_within(&self, commit: Oid) -> Result<Range<SystemTime>> {
        let commit = self.raw().find_commit(commit)?;
        let header = commit.header_field_bytes(WRITTEN_HEADER).ok();
        let (start, length) = match header.and_then(|nanos| str::from_utf8(&nanos).ok()?.parse().ok()) {
            Some(nanos) => (Duration::from_nanos(nanos), Duration::from_nanos(1)),
            None => (SECOND * u32::try_from(commit.time().seconds()).unwrap_or(0), SECOND),
        };
        Ok(UNIX_EPOCH + start..UNIX_EPOCH + start + length)
    }
}

/// A whole id of either hash. Left to itself, the library takes any text for the start of a SHA-1.
pub fn parse_oid(hex: impl AsRef<[u8]>) -> Option<Oid> {
    let format = match hex.as_ref().len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(str::from_utf8(hex.as_ref()).ok()?, format).ok()
}

fn read_text(odb: &Odb, commit: Oid) -> Result<String> {
    let object = odb.read(commit)?;
    let id_length = commit.as_bytes().len();
    let tree = object.data().strip_prefix(b"tree ").and_then(|rest| parse_oid(rest.get(..2 * id_length)?));
    let (ObjectType::Commit, Some(tree)) = (object.kind(), tree) else { bail!("{commit} is not a commit") };
    let Some(blob) = data_entry(odb.read(tree)?.data(), id_length) else { return Ok(String::new()) };
    let blob = odb.read(blob)?;
    ensure!(blob.len() <= MEGABYTE, "its {} bytes are more than the limit of 1 MB", blob.len());
    let text = str::from_utf8(blob.data()).context("it is not UTF-8 text")?;
    Ok(text.strip_suffix('\n').unwrap_or(text).to_owned())
}

/// A tree is a run of `MODE NAME\0` and an id.
fn data_entry(mut tree: &[u8], id_length: usize) -> Option<Oid> {
    loop {
        let (label, rest) = tree.split_at(memchr::memchr(0, tree)? + 1);
        let (id, rest) = rest.split_at_checked(id_length)?;
        if label == DATA_ENTRY || label == b"100755 data\0" {
            return Oid::from_bytes(id).ok();
        }
        tree = rest;
    }
}
