//! Opening a repository, and which of its files git tracks or ignores.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use git2::{ConfigLevel, ErrorCode, Repository, RepositoryOpenFlags};

use super::Call;
use super::settings::Settings;

const EXCLUSIONS: &str = "info/exclude";

pub struct Repo {
    raw: Repository,
    /// Opened by the first write.
    durable: OnceCell<Repository>,
    root: PathBuf,
    common_dir: PathBuf,
    pub(super) ref_format: RefFormat,
    /// The most loose refs of ours that one listing has found.
    pub(super) loose_refs: Cell<usize>,
    pub(super) settings: RefCell<Option<Arc<Settings>>>,
}

/// How git stores a repository's refs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RefFormat {
    /// A file for each ref, and `packed-refs`.
    Files,
    Reftable,
}

impl Repo {
    /// Opens `dir` if it is itself the root of a work tree or a bare repository.
    pub fn open(dir: impl AsRef<Path>) -> Result<Option<Repo>> {
        Self::open_with(dir.as_ref(), RepositoryOpenFlags::NO_SEARCH)
    }

    /// Opens the repository that contains `dir`.
    pub fn discover(dir: impl AsRef<Path>) -> Result<Option<Repo>> {
        Self::open_with(dir.as_ref(), RepositoryOpenFlags::empty())
    }

    fn open_with(dir: &Path, flags: RepositoryOpenFlags) -> Result<Option<Repo>> {
        let raw = match Repository::open_ext(dir, flags, [] as [&Path; 0]) {
            Ok(raw) => raw,
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
            Err(error) => return Err(explain_unopened(dir, &error)),
        };
        // Collecting the components drops libgit2's trailing slash.
        let root = raw.workdir().unwrap_or(raw.path()).components().collect();
        let common_dir = raw.commondir().components().collect();
        let own_config = raw.config()?.open_level(ConfigLevel::Local);
        let ref_format = match own_config.and_then(|own| own.get_string("extensions.refStorage")).as_deref() {
            Ok("reftable") => RefFormat::Reftable,
            _ => RefFormat::Files,
        };
        let (durable, loose_refs, settings) = Default::default();
        Ok(Some(Repo { raw, durable, root, common_dir, ref_format, loose_refs, settings }))
    }

    /// The work tree's root, or the directory of a bare repository.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git directory that all linked worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Where this program keeps its own files about this clone. Not created here.
    pub fn private_dir(&self) -> PathBuf {
        self.common_dir.join("karr-foundation")
    }

    pub fn raw(&self) -> &Repository {
        &self.raw
    }

    /// The `git` program in this repository.
    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Call {
        let call = Call::new(&self.root, arguments);
        // Under `safe.bareRepository=explicit`, git does not find a bare repository by standing in it.
        if self.raw.is_bare() { call.variable("GIT_DIR", &self.root) } else { call }
    }

    /// The handle for writing, which flushes each object and ref to disk before it gives it its name.
    pub(super) fn durable(&self) -> Result<&Repository> {
        if let Some(durable) = self.durable.get() {
            return Ok(durable);
        }
        let opened = open_durable(&self.common_dir)
            .with_context(|| format!("cannot write to {}", self.common_dir.display()))?;
        Ok(self.durable.get_or_init(|| opened))
    }

    /// The patterns that this clone alone ignores.
    pub fn exclusions(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.common_dir.join(EXCLUSIONS)).unwrap_or_default())
            .into_owned()
    }

    /// Makes this clone ignore these patterns, without touching a file that git tracks.
    pub fn exclude(&self, patterns: &[&str]) -> Result<()> {
        let (known, path) = (self.exclusions(), self.common_dir.join(EXCLUSIONS));
        let missing: Vec<&str> =
            patterns.iter().copied().filter(|pattern| !known.lines().any(|line| line == *pattern)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let opening = if known.is_empty() || known.ends_with('\n') { "" } else { "\n" };
        let lines = format!("{opening}{}\n", missing.join("\n"));
        std::fs::create_dir_all(self.common_dir.join("info"))
            .and_then(|()| File::options().append(true).create(true).open(&path)?.write_all(lines.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// The directories with the content of its history: its own, those that it borrows from, and LFS's.
    pub fn object_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.common_dir.join("objects")];
        // Two repositories may borrow from each other.
        for next in 0..32 {
            let Some(dir) = dirs.get(next).cloned() else { break };
            let listed = std::fs::read_to_string(dir.join("info/alternates")).unwrap_or_default();
            dirs.extend(listed.lines().filter(|line| !line.is_empty()).map(|line| dir.join(line)));
        }
        dirs.push(self.common_dir.join("lfs/objects"));
        dirs
    }

    /// Whether git tracks `path`, relative to the root, or anything below it.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        Ok(!self.tracked_files(path)?.is_empty())
    }

    /// The paths that differ from `HEAD`, ignored ones apart. Unlike `git status` this starts no program that the
    /// repository's settings name, and an agent may have written those.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        let mut options = git2::StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true);
        options.update_index(false);
        let statuses =
            self.raw().statuses(Some(&mut options)).context("cannot list the uncommitted files")?;
        Ok(statuses.iter().map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// The files that git tracks at or below `path`, which may be relative to the root. They are absolute.
    pub fn tracked_files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let files: Vec<PathBuf> = match self.raw.index() {
            _ if self.raw.is_bare() => Vec::new(),
            Ok(index) => index.iter().map(|entry| OsString::from_vec(entry.path).into()).collect(),
            // libgit2 reads neither a split nor a sparse index.
            Err(_) => {
                self.git(["ls-files", "-z"]).succeed()?.split_terminator('\0').map(Into::into).collect()
            }
        };
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        Ok(files.iter().filter(|file| file.starts_with(path)).map(|file| self.root.join(file)).collect())
    }
}

/// libgit2 flushes only if its configuration says so, and the owner's files are not ours to change. So it is
/// given a file of its own, for as long as it takes to open the objects and the refs.
fn open_durable(git_dir: &Path) -> Result<Repository> {
    let mut config = tempfile::Builder::new().prefix("karr-fsync.").tempfile_in(git_dir)?;
    config.write_all(b"[core]\nfsyncObjectFiles = true\n")?;
    let repository = Repository::open_bare(git_dir)?;
    repository.config()?.add_file(config.path(), ConfigLevel::App, false)?;
    repository.odb()?;
    repository.refdb()?;
    Ok(repository)
}

fn explain_unopened(dir: &Path, error: &git2::Error) -> anyhow::Error {
    let (dir, message) = (dir.display(), error.message());
    if error.code() == ErrorCode::Owner {
        anyhow!(
            "{dir} belongs to another user. If you trust it, run: git config --global --add safe.directory {dir}"
        )
    } else {
        anyhow!("cannot open the git repository at {dir}: {message}")
    }
}
