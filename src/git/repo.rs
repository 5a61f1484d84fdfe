//! Opening a repository, and what its git configuration says.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::{Context, Result, anyhow};
use git2::{ConfigLevel, ErrorCode, Repository, RepositoryOpenFlags};

use super::refs::contend;

/// The one remote that boards and hubs are shared through.
pub const REMOTE: &str = "origin";

pub struct Repo {
    raw: Repository,
    root: PathBuf,
    common_dir: PathBuf,
}

/// Git's `user.name` and `user.email`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub name: Option<String>,
    pub email: Option<String>,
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
        static TUNE: Once = Once::new();
        TUNE.call_once(|| {
            // Every object is read once, and git has checked its hash on the way in.
            git2::opts::enable_caching(false);
            git2::opts::strict_hash_verification(false);
        });
        let raw = match Repository::open_ext(dir, flags, [] as [&Path; 0]) {
            Ok(raw) => raw,
            Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
            Err(error) => return Err(explain_unopened(dir, &error)),
        };
        // Collecting the components drops libgit2's trailing slash.
        let root = raw.workdir().unwrap_or(raw.path()).components().collect();
        let common_dir = raw.commondir().components().collect();
        Ok(Some(Repo { raw, root, common_dir }))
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

    pub fn has_remote(&self) -> bool {
        self.setting(&format!("remote.{REMOTE}.url")).is_some()
    }

    pub fn identity(&self) -> Identity {
        Identity { name: self.setting("user.name"), email: self.setting("user.email") }
    }

    /// A value of git's configuration; an empty one counts as unset.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.raw.config().ok()?.get_string(key).ok().filter(|value| !value.is_empty())
    }

    /// Sets or removes a value in this clone's git configuration.
    pub fn set_setting(&self, key: &str, value: Option<&str>) -> Result<()> {
        if self.setting(key).as_deref() == value {
            return Ok(());
        }
        let mut config = self.raw.config()?.open_level(ConfigLevel::Local)?;
        contend(key, || {
            let written = match value {
                Some(value) => config.set_str(key, value),
                None => config.remove(key),
            };
            match written {
                Err(error) if error.code() == ErrorCode::Locked => Ok(None),
                Err(error) if error.code() != ErrorCode::NotFound => Err(error.into()),
                _ => Ok(Some(())),
            }
        })
        .with_context(|| format!("cannot write {}", self.common_dir.join("config").display()))
    }

    /// Whether git tracks `path`, relative to the root, or anything below it.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        Ok(!self.tracked_files(path)?.is_empty())
    }

    /// The files that git tracks at or below `path`, which may be relative to the root. They are absolute.
    pub fn tracked_files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let files: Vec<PathBuf> = match self.raw.index() {
            _ if self.raw.is_bare() => Vec::new(),
            Ok(index) => index.iter().map(|entry| OsString::from_vec(entry.path).into()).collect(),
            // libgit2 reads neither a split nor a sparse index.
            Err(_) => {
                super::run(&self.root, ["ls-files", "-z"])?.split_terminator('\0').map(Into::into).collect()
            }
        };
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        Ok(files.iter().filter(|file| file.starts_with(path)).map(|file| self.root.join(file)).collect())
    }
}

fn explain_unopened(dir: &Path, error: &git2::Error) -> anyhow::Error {
    let (dir, message) = (dir.display(), error.message());
    let mentions = |word: &str| message.to_lowercase().contains(word);
    if error.code() == ErrorCode::Owner {
        anyhow!(
            "{dir} belongs to another user. If you trust it, run: git config --global --add safe.directory {dir}"
        )
    } else if mentions("refstorage") {
        anyhow!(
            "{dir} keeps its refs in the reftable format, which is not supported. \
             Convert it with: git refs migrate --ref-format=files"
        )
    } else if mentions("sha256") || mentions("objectformat") {
        anyhow!("{dir} is a SHA-256 repository, which is not supported. Keep the board in a SHA-1 repository")
    } else {
        anyhow!("cannot open the git repository at {dir}: {message}")
    }
}
