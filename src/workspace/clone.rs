//! A clone that borrows the objects of the owner's repository. Every git command in one goes through
//! [`CloneDir::git`], because a run may have written anything there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Workspaces;
use super::home::LINK;
use crate::base::files;
use crate::board::kanban_md::ignore;
use crate::git::{self, Call, Commit, FLUSHED, NO_HOOKS, Refs};

/// The settings that decide who commits, and how files are read and written. None of them leads to a remote.
const SETTINGS_FOR_WORK: [&str; 14] = [
    "user.",
    "author.",
    "committer.",
    "commit.",
    "gpg.",
    "filter.",
    "merge.",
    "diff.",
    "i18n.",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.attributesfile",
    "core.excludesfile",
];

#[derive(Clone, Debug)]
pub(super) struct CloneDir {
    pub dir: PathBuf,
}

impl CloneDir {
    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Call {
        let settings = [NO_HOOKS, "core.fsmonitor=false", "submodule.recurse=false"];
        let options = settings.into_iter().flat_map(|setting| ["-c", setting]).map(Into::into);
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned());
        Call::new(&self.dir, options.chain(arguments))
            // Without its own `.git`, git must not take a repository further up for this one.
            .variable("GIT_CEILING_DIRECTORIES", self.dir.parent().unwrap_or(&self.dir))
            // LFS would ask whichever server the commit names.
            .variable("GIT_LFS_SKIP_SMUDGE", "1")
    }

    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let found =
            self.git(["rev-parse", "--quiet", "--verify", &format!("{revision}^{{commit}}")]).answer()?;
        Ok(found.map(Commit::try_from).transpose()?)
    }

    pub fn git_dir(&self) -> PathBuf {
        self.dir.join(".git")
    }

    /// Whether it is still a repository of its own.
    pub fn is_whole(&self) -> bool {
        self.git_dir().symlink_metadata().is_ok_and(|found| found.is_dir())
            && self.git_dir().join("HEAD").is_file()
    }

    /// A file or directory of ours that belongs to it, but is out of its commands' reach.
    pub fn beside(&self, extension: &str) -> PathBuf {
        self.dir.with_added_extension(extension)
    }

    /// It loses its name first, so that a kill leaves nothing that looks like a clone with files missing.
    pub fn remove(&self) -> Result<()> {
        let gone = self.beside("gone");
        files::remove_tree(&gone)?;
        if self.dir.exists() {
            rename(&self.dir, &gone)?;
        }
        files::remove_tree(&gone)
    }

    /// The settings in force there, in git's order.
    pub fn settings(&self) -> Result<Vec<(String, String)>> {
        Ok(parse_settings(&self.git(["config", "--list", "-z"]).succeed()?))
    }
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot rename {} to {}", from.display(), to.display()))
}

pub(super) fn parse_settings(listing: &str) -> Vec<(String, String)> {
    let pair = |entry| str::split_once(entry, '\n').unwrap_or((entry, "true"));
    listing.split_terminator('\0').map(pair).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

impl Workspaces<'_> {
    /// Makes an empty clone with these refs, in place of whatever is at `dir`.
    pub(super) fn make_clone(&self, dir: PathBuf, refs: &Refs) -> Result<CloneDir> {
        let (clone, owner) = (CloneDir { dir }, self.repo().common_dir());
        self.link_home()?;
        files::remove_tree(&clone.dir)?;
        files::make_dir(&clone.dir)?;
        clone.git(["init", "--quiet", "--template="]).succeed()?;
        let write = |name: &str, content: &[u8]| {
            let path = clone.git_dir().join(name);
            path.parent().map(files::make_dir).transpose()?;
            fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))
        };
        write(
            "objects/info/alternates",
            self.home.join(LINK).join("objects").as_os_str().as_encoded_bytes(),
        )?;
        write("info/exclude", ignore::without_board_lines(&self.repo().exclusions()).as_bytes())?;
        for name in ["shallow", "info/attributes"] {
            if let Ok(content) = fs::read(owner.join(name)) {
                write(name, &content)?;
            }
        }
        self.copy_settings(&clone, |key| SETTINGS_FOR_WORK.iter().any(|start| key.starts_with(start)))?;
        let orders: String = refs.iter().map(|(name, target)| format!("create {name} {target}\n")).collect();
        clone.git(["update-ref", "--stdin"]).input(orders).succeed()?;
        Ok(clone)
    }

    /// Gives the clone those of the owner's settings that it would not get by itself. The owner's may come from the
    /// repository's own file, or from an `includeIf` that names its directory.
    pub(super) fn copy_settings(&self, clone: &CloneDir, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let mut present = clone.settings()?;
        let mut file = git2::Config::open(&clone.git_dir().join("config"))?;
        for setting in parse_settings(&git::run(self.repo().root(), ["config", "--list", "-z"])?) {
            match present.iter().position(|known| *known == setting) {
                Some(found) => drop(present.remove(found)),
                // The pattern matches no value, so this adds one.
                None if is_wanted(&setting.0) => file.set_multivar(&setting.0, "$^.", &setting.1)?,
                None => {}
            }
        }
        Ok(())
    }

    /// The refs that a build may ask for: the tags, and the base under its own name.
    pub(super) fn refs_for_work(&self, base_branch: &str, base: Commit) -> Result<Refs> {
        let mut refs = self.repo().list("refs/tags/")?;
        let names = match super::branch_on_origin(base_branch) {
            Some(branch) => vec![format!("refs/remotes/{base_branch}"), format!("refs/heads/{branch}")],
            None => vec![format!("refs/heads/{base_branch}")],
        };
        let is_branch = |name: &String| git2::Reference::is_valid_name(name) && name != "refs/heads/HEAD";
        refs.extend(names.into_iter().filter(is_branch).map(|name| (name, base.0)));
        Ok(refs)
    }

    /// Checks out `commit` on `branch`, discarding what is there.
    pub(super) fn check_out(&self, clone: &CloneDir, branch: &str, commit: Commit) -> Result<()> {
        self.complete_partial_clone(commit)?;
        clone.git(["checkout", "--quiet", "--force", "-B", branch, &commit.to_string()]).succeed().map(drop)
    }

    /// Copies commits from a clone into the owner's repository, under these names.
    pub(super) fn take_commits(&self, clone: &CloneDir, commits: &[(Commit, String)]) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        self.take_large_files(clone)?;
        let settings =
            [NO_HOOKS, FLUSHED, "fetch.fsckObjects=true", "protocol.version=2", "protocol.file.allow=always"];
        let options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--"];
        let words = settings.into_iter().flat_map(|setting| ["-c", setting]).chain(["fetch"]).chain(options);
        let refspecs = commits.iter().map(|(commit, name)| format!("+{commit}:{name}").into());
        for (_, name) in commits {
            self.repo().remove_abandoned_lock_of(name)?;
        }
        let arguments = words.map(Into::into).chain([clone.git_dir().into_os_string()]).chain(refspecs);
        git::run(self.repo().root(), arguments)
            .map(drop)
            .with_context(|| format!("cannot fetch the commits of {}", clone.dir.display()))
    }
}
