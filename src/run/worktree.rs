//! A git worktree for each card, under the state directory. Work is never lost here: a branch is never
//! deleted or moved, and a worktree is removed only if its branch holds everything in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Checkout;
use crate::base::files;
use crate::base::lock::Lock;
use crate::board::CardId;
use crate::board::kanban_md::ignore;
use crate::config::Config;
use crate::git::{self, ORIGIN, Repo};

#[derive(Clone, Debug)]
pub struct Worktree {
    pub card: CardId,
    pub dir: PathBuf,
    pub branch: String,
}

/// Concerns one card only, so the board's other cards can go on.
#[derive(Debug, thiserror::Error)]
#[error(
    "its branch {branch} is checked out in {place}; switch to another branch there, or run `git worktree prune` if that is gone"
)]
pub struct BranchInUse {
    branch: String,
    place: String,
}

/// The board's worktrees that exist, by card.
pub fn list(config: &Config, checkout: &Checkout) -> Vec<Worktree> {
    let entries = home(config, checkout).read_dir().into_iter().flatten().flatten();
    let mut cards: Vec<CardId> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    cards.sort_unstable();
    cards.into_iter().map(|card| Worktree::of(config, checkout, card)).collect()
}

fn home(config: &Config, checkout: &Checkout) -> PathBuf {
    config.state_dir.join("worktrees").join(checkout.key())
}

impl Worktree {
    pub fn of(config: &Config, checkout: &Checkout, card: CardId) -> Worktree {
        Worktree { card, dir: home(config, checkout).join(card.to_string()), branch: format!("karr/{card}") }
    }

    /// Whether it has changes, commits or files that only it holds.
    pub fn has_own_work(&self) -> Result<bool> {
        Ok(!self.changes()?.is_empty()
            || !git::run(&self.dir, ["rev-list", "-1", "HEAD", "--not", "--branches"])?.is_empty()
            || self.has_hidden_work()?)
    }

    /// The lines that hide a board's files from git also hide an agent's files of the same names.
    fn has_hidden_work(&self) -> Result<bool> {
        Repo::open(&self.dir)?.map_or(Ok(false), |repo| ignore::hides_work(&repo))
    }

    pub(super) fn current_branch(&self) -> Option<String> {
        let name = git::run(&self.dir, ["branch", "--show-current"]).ok()?;
        Some(name.trim().to_owned()).filter(|name| !name.is_empty())
    }

    fn changes(&self) -> Result<String> {
        let status = ["--no-optional-locks", "status", "--porcelain"];
        git::run(
            &self.dir,
            status.into_iter().chain(["--untracked-files=normal", "--ignore-submodules=none"]),
        )
    }

    /// Makes sure that it exists, on its branch.
    pub(super) fn check_out(&self, checkout: &Checkout, base: Option<&str>) -> Result<()> {
        let repo = checkout.repo().context("this is no git repository; remove `workspace: worktree`")?;
        let _turn = turn(checkout)?;
        self.remove_debris(repo)?;
        if self.dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return match Repo::open(&self.dir) {
                Ok(Some(found)) if found.common_dir() == repo.common_dir() => Ok(()),
                _ => bail!(
                    "{} is no worktree of this repository any more; save what you need and remove it",
                    self.dir.display()
                ),
            };
        }
        self.forget(repo)?;
        self.ensure_branch_is_free(repo)?;
        let has_branch = repo.target(&format!("refs/heads/{}", self.branch))?.is_some();
        let start = if has_branch { None } else { Some(starting_point(repo, base)?) };
        self.mark(Unfinished::Setup)?;
        self.mark(Unfinished::Checkout)?;
        let (dir, branch) = (self.dir.as_os_str(), OsStr::new(&self.branch));
        let arguments = match &start {
            Some(commit) => vec!["--no-track".as_ref(), "-b".as_ref(), branch, dir, commit.as_ref()],
            None => vec![dir, branch],
        };
        let arguments = ["worktree", "add", "--quiet"].map(OsStr::new).into_iter().chain(arguments);
        git::run(repo.root(), arguments).or_else(|error| self.remove_debris(repo).and(Err(error)))?;
        files::remove(&self.marker(Unfinished::Checkout))
    }

    pub(super) fn needs_setup(&self) -> bool {
        self.marker(Unfinished::Setup).exists()
    }

    pub(super) fn mark_ready(&self) -> Result<()> {
        files::remove(&self.marker(Unfinished::Setup))
    }

    pub(super) fn remove_if_clean(&self, checkout: &Checkout) -> Result<()> {
        let Some(repo) = checkout.repo() else { return Ok(()) };
        let _turn = turn(checkout)?;
        self.remove_debris(repo)?;
        if !self.dir.exists() || self.has_own_work()? {
            return Ok(());
        }
        self.mark(Unfinished::Removal)?;
        // Without `--force` git checks for itself, and also spares a locked worktree and one with submodules.
        let removed = git::run(repo.root(), [OsStr::new("worktree"), "remove".as_ref(), self.dir.as_ref()]);
        self.remove_debris(repo).and(removed.map(drop))
    }

    pub(super) fn clear_debris(&self, checkout: &Checkout) -> Result<()> {
        let Some(repo) = checkout.repo() else { return Ok(()) };
        let _turn = turn(checkout)?;
        self.remove_debris(repo)
    }

    /// Removes a worktree that git was killed while writing or deleting. No command has run in it since, and
    /// half of git's own record of it can make every fetch in the repository fail.
    fn remove_debris(&self, repo: &Repo) -> Result<()> {
        let is_half_written = self.marker(Unfinished::Checkout).exists();
        if is_half_written {
            // If it cannot be removed, git's own complaint says more than ours.
            let _ = fs::remove_file(repo.common_dir().join(format!("refs/heads/{}.lock", self.branch)));
        }
        if is_half_written || (self.marker(Unfinished::Removal).exists() && self.is_half_deleted()?) {
            if self.dir.exists() {
                fs::remove_dir_all(&self.dir)
                    .with_context(|| format!("cannot remove {}", self.dir.display()))?;
            }
            self.forget(repo)?;
            self.mark_ready()?;
        }
        files::remove(&self.marker(Unfinished::Checkout))?;
        files::remove(&self.marker(Unfinished::Removal))
    }

    /// Whether files are missing and nothing else has changed. Otherwise git refused to remove it, or never began.
    fn is_half_deleted(&self) -> Result<bool> {
        if !self.dir.join(".git").exists() {
            return Ok(true);
        }
        let changes = self.changes()?;
        Ok(!changes.is_empty() && changes.lines().all(|change| change.starts_with(" D")))
    }

    /// Clears git's record of this worktree, whose directory is gone or empty. `git worktree remove` cannot read a
    /// half-written one, and `prune` would also forget the owner's worktrees on a disk that is not mounted.
    fn forget(&self, repo: &Repo) -> Result<()> {
        let place = |dir: &Path| Some(dir.parent()?.canonicalize().ok()?.join(dir.file_name()?));
        // Git knows it by its real path, which cannot be told while its parent is missing.
        self.dir.parent().map(files::make_dir).transpose()?;
        for record in repo.common_dir().join("worktrees").read_dir().into_iter().flatten().flatten() {
            let link = fs::read_to_string(record.path().join("gitdir")).unwrap_or_default();
            let known = record.path().join(link.trim_end()).parent().and_then(place);
            if known.is_some() && known == place(&self.dir) {
                fs::remove_dir_all(record.path())
                    .with_context(|| format!("cannot remove {}", record.path().display()))?;
            }
        }
        Ok(())
    }

    fn ensure_branch_is_free(&self, repo: &Repo) -> Result<()> {
        let listing = git::run(repo.root(), ["worktree", "list", "--porcelain"])?;
        let has_branch = |line: &str| line.strip_prefix("branch refs/heads/") == Some(&self.branch);
        let Some(entry) = listing.split("\n\n").find(|entry| entry.lines().any(has_branch)) else {
            return Ok(());
        };
        let place = entry.lines().find_map(|line| line.strip_prefix("worktree ")).unwrap_or_default();
        bail!(BranchInUse { branch: self.branch.clone(), place: place.to_owned() })
    }

    fn mark(&self, stage: Unfinished) -> Result<()> {
        let created = File::create(self.marker(stage));
        created.map(drop).with_context(|| format!("cannot write beside {}", self.dir.display()))
    }

    fn marker(&self, stage: Unfinished) -> PathBuf {
        self.dir.with_extension(match stage {
            Unfinished::Checkout => "checkout-unfinished",
            Unfinished::Setup => "setup-unfinished",
            Unfinished::Removal => "removal-unfinished",
        })
    }
}

/// Marked by a file beside the worktree, so that a kill at any moment is noticed.
#[derive(Clone, Copy)]
enum Unfinished {
    Checkout,
    Setup,
    Removal,
}

/// Git's bookkeeping of worktrees is not safe against two changes at once.
fn turn(checkout: &Checkout) -> Result<Lock> {
    Lock::wait(&checkout.private.join("worktrees.lock"))
}

/// The `main` of `origin/main`. Such a base is fetched before it is used.
pub fn branch_on_origin(base: &str) -> Option<&str> {
    base.strip_prefix(ORIGIN)?.strip_prefix('/')
}

/// The commit that a new branch is cut from. Code comes from `origin`, wherever the cards are shared.
fn starting_point(repo: &Repo, base: Option<&str>) -> Result<String> {
    let origin = repo.remote_named(ORIGIN)?;
    let base = match (base, &origin) {
        (Some(base), _) => Some(base.to_owned()),
        (None, Some(origin)) => origin.default_branch()?.map(|branch| format!("{ORIGIN}/{branch}")),
        (None, None) => None,
    };
    if let Some(branch) = base.as_deref().and_then(branch_on_origin) {
        origin
            .context("there is no such remote")
            .and_then(|origin| origin.fetch(&format!("+refs/heads/{branch}:refs/remotes/{ORIGIN}/{branch}")))
            .with_context(|| format!("base {ORIGIN}/{branch} cannot be fetched; correct `base`"))?;
    }
    let commit = repo
        .raw()
        .revparse_single(base.as_deref().unwrap_or("HEAD"))
        .and_then(|found| found.peel_to_commit());
    match (commit, base) {
        (Ok(commit), _) => Ok(commit.id().to_string()),
        (Err(_), Some(base)) => bail!("base '{base}' names no commit; correct `base`, or create that branch"),
        (Err(_), None) => bail!("the repository has no commit to branch from; make a first commit"),
    }
}
