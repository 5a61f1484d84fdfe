//! A clone that borrows the objects of the owner's repository. Every git command in one goes through
//! [`CloneDir::git`], and is confined once a run may have written there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::{Base, Workspaces};
use crate::base::{files, text};
use crate::board::kanban_md::ignore;
use crate::config::Access;
use crate::git::{self, Call, Commit, FLUSHED, NO_HOOKS, Refs, Setting};
use crate::sandbox::Sandbox;

/// The link beside the clones through which they reach the owner's git directory.
pub(super) const LINK: &str = "repository";
/// Git's options for a commit that no person has made.
pub(super) const OUR_NAME: [&str; 4] =
    ["-c", "user.name=karr-foundation", "-c", "user.email=karr-foundation@localhost"];

#[derive(Clone, Debug)]
pub(super) struct CloneDir {
    pub dir: PathBuf,
    pub hands: Hands,
}

/// With whose rights git runs in a clone. A clone's settings can make any git command start a program.
#[derive(Clone, Debug)]
pub(super) enum Hands {
    /// It is ours alone so far, or its agent has the owner's rights too.
    Owners,
    /// A run may have written there. If no sandbox could be made, this holds the reason, and git is not run.
    Confined(Arc<Result<Sandbox, String>>),
}

impl CloneDir {
    /// One that we are making, and that nobody else has written to.
    pub fn untouched(dir: PathBuf) -> CloneDir {
        CloneDir { dir, hands: Hands::Owners }
    }

    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Result<Call> {
        self.git_reading(None, arguments)
    }

    /// A git command that may also read the directory `other`.
    pub fn git_reading<S: AsRef<OsStr>>(
        &self,
        other: Option<&Path>,
        arguments: impl IntoIterator<Item = S>,
    ) -> Result<Call> {
        let git = match self.sandbox()?.cloned() {
            Some(mut sandbox) => {
                sandbox.allow(Access::Write, &self.dir);
                other.iter().for_each(|dir| sandbox.allow(Access::Read, dir));
                sandbox.set("TMPDIR", self.git_dir());
                sandbox.command("git")?
            }
            None => Command::new("git"),
        };
        let settings = [NO_HOOKS, "core.fsmonitor=false", "submodule.recurse=false"];
        let options = settings.into_iter().flat_map(|setting| ["-c", setting]).map(Into::into);
        let arguments = arguments.into_iter().map(|argument| argument.as_ref().to_owned());
        Ok(Call::through(git, &self.dir, options.chain(arguments))
            // Without its own `.git`, git must not take a repository further up for this one.
            .variable("GIT_CEILING_DIRECTORIES", self.dir.parent().unwrap_or(&self.dir))
            // LFS would ask whichever server the commit names.
            .variable("GIT_LFS_SKIP_SMUDGE", "1"))
    }

    fn sandbox(&self) -> Result<Option<&Sandbox>> {
        let Hands::Confined(sandbox) = &self.hands else { return Ok(None) };
        let refusal = |why| anyhow!("git is not run in {}, as {why}", self.dir.display());
        sandbox.as_ref().as_ref().map(Some).map_err(refusal)
    }

    /// Shell text for the other end of a fetch from this clone. Confined, it can send no object of a repository that
    /// the clone was made to point at.
    fn upload_pack(&self) -> Result<String> {
        let Some(mut sandbox) = self.sandbox()?.map(Sandbox::bare) else {
            return Ok("git-upload-pack".to_owned());
        };
        sandbox.allow(Access::Read, &self.dir);
        sandbox.set("GIT_PROTOCOL", "version=2");
        let command = sandbox.command("git")?;
        let variables =
            command.get_envs().filter_map(|(name, value)| Some([name, value?].join("=".as_ref())));
        let words =
            variables.chain([command.get_program()].into_iter().chain(command.get_args()).map(Into::into));
        let words: Vec<String> = words.map(|word| text::quote(&word.to_string_lossy())).collect();
        Ok(format!("env -i {} upload-pack", words.join(" ")))
    }

    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let found =
            self.git(["rev-parse", "--quiet", "--verify", &format!("{revision}^{{commit}}")])?.answer()?;
        found.map(Commit::try_from).transpose()
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn leads_to(&self, commit: Commit, tip: impl ToString) -> Result<bool> {
        Ok(self
            .git(["merge-base", "--is-ancestor", &commit.to_string(), &tip.to_string()])?
            .answer()?
            .is_some())
    }

    /// Makes a commit of just these files, without a parent. The index and all refs stay as they are.
    pub fn commit_apart(&self, paths: &[String], subject: &str) -> Result<Commit> {
        let index = self.git_dir().join("index-apart");
        // A kill may have left both.
        files::remove(&index)?;
        files::remove(&index.with_added_extension("lock"))?;
        let add = self.git(["update-index", "--add", "-z", "--stdin"])?.input(paths.join("\0") + "\0");
        add.variable("GIT_INDEX_FILE", &index).succeed()?;
        let tree = self.git(["write-tree"])?.variable("GIT_INDEX_FILE", &index).succeed()?;
        let commit = self.git([&OUR_NAME[..], &["commit-tree", "-m", subject, tree.trim_end()]].concat())?;
        Commit::try_from(commit.succeed()?.trim_end().to_owned())
    }

    /// The settings in force there.
    pub fn settings(&self) -> Result<Vec<Setting>> {
        Ok(git::parse_settings(&self.git(["config", "--list", "-z"])?.succeed()?))
    }

    pub fn add_settings(&self, settings: &[Setting]) -> Result<()> {
        let file = self.git_dir().join("config");
        let opened = File::options().append(true).open(&file);
        let written =
            opened.and_then(|mut opened| opened.write_all(git::to_config_text(settings).as_bytes()));
        written.with_context(|| format!("cannot write {}", file.display()))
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
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot rename {} to {}", from.display(), to.display()))
}

fn names_of_base(base_branch: &str) -> Vec<String> {
    let mut names = match super::branch_on_origin(base_branch) {
        Some(branch) => vec![format!("refs/remotes/{base_branch}"), format!("refs/heads/{branch}")],
        None => vec![format!("refs/heads/{base_branch}")],
    };
    names.retain(|name| git2::Reference::is_valid_name(name) && name != "refs/heads/HEAD");
    names
}

impl Workspaces<'_> {
    /// Makes an empty clone with these refs, in place of whatever is at `dir`.
    pub(super) fn make_clone(&self, dir: PathBuf, refs: &Refs) -> Result<CloneDir> {
        let (clone, owner) = (CloneDir::untouched(dir), self.repo().common_dir());
        self.link_home()?;
        files::remove_tree(&clone.dir)?;
        files::make_dir(&clone.dir)?;
        // The objects are the owner's, so their format has to be. Refs are kept in files, which every tool can read.
        let objects = format!("--object-format={}", self.repo().raw().object_format().str());
        let init = clone.git(["init", "--quiet", "--template=", &objects])?;
        init.variable("GIT_DEFAULT_REF_FORMAT", "files").succeed()?;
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
        // The owner's global settings are copied too, because the checks run with another home.
        let mut settings = self.repo().settings_from_git()?;
        settings.retain(|(key, _)| git::is_for_work(key));
        clone.add_settings(&settings)?;
        let orders: String = refs.iter().map(|(name, target)| format!("create {name} {target}\n")).collect();
        clone.git(["update-ref", "--stdin"])?.input(orders).succeed()?;
        Ok(clone)
    }

    /// The refs that a build may ask for: the tags, and the base under its own name.
    pub(super) fn refs_for_work(&self, base_branch: &str, base: Commit) -> Result<Refs> {
        let mut refs = self.repo().list("refs/tags/")?;
        refs.extend(names_of_base(base_branch).into_iter().map(|name| (name, base.0)));
        Ok(refs)
    }

    /// Lets an agent see, and merge, what the base has gained. A branch that it has worked on is left alone.
    pub(super) fn show_base(&self, clone: &CloneDir, base: &Base) -> Result<()> {
        let checked_out = clone.git(["symbolic-ref", "--quiet", "HEAD"])?.answer()?.unwrap_or_default();
        for name in names_of_base(&base.name) {
            let found = clone.commit(&name)?;
            let is_the_owners = found.is_none_or(|found| self.repo().commit(&found.to_string()).is_some());
            if found != Some(base.commit) && is_the_owners && name != checked_out.trim_end() {
                clone.git(["update-ref", &name, &base.commit.to_string()])?.succeed()?;
            }
        }
        Ok(())
    }

    /// Checks out `commit` on `branch`, discarding what is there.
    pub(super) fn check_out(&self, clone: &CloneDir, branch: &str, commit: Commit) -> Result<()> {
        self.complete_partial_clone(commit)?;
        clone.git(["checkout", "--quiet", "--force", "-B", branch, &commit.to_string()])?.succeed().map(drop)
    }

    /// Copies commits from a clone into the owner's repository, under these names.
    pub(super) fn take_commits(&self, clone: &CloneDir, commits: &[(Commit, String)]) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        ensure!(clone.is_whole(), "{} is no repository of its own any more", clone.dir.display());
        self.take_large_files(clone)?;
        let upload_pack = format!("--upload-pack={}", clone.upload_pack()?);
        let settings =
            [NO_HOOKS, FLUSHED, "fetch.fsckObjects=true", "protocol.version=2", "protocol.file.allow=always"];
        let options =
            ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", &upload_pack, "--"];
        let words = settings.into_iter().flat_map(|setting| ["-c", setting]).chain(["fetch"]).chain(options);
        let refspecs = commits.iter().map(|(commit, name)| format!("+{commit}:{name}").into());
        for (_, name) in commits {
            self.repo().remove_abandoned_lock_of(name)?;
        }
        let arguments = words.map(Into::into).chain([clone.git_dir().into_os_string()]).chain(refspecs);
        self.repo()
            .git(arguments)
            .succeed()
            .map(drop)
            .with_context(|| format!("cannot fetch the commits of {}", clone.dir.display()))
    }
}
