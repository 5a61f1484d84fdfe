//! A throwaway checkout of exactly one commit, for the checks or for `on_done`. Nothing that a run left lying in
//! its worktree is in it.

use std::path::Path;

use anyhow::Result;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use tracing::warn;

use super::clone::CloneDir;
use super::sources::origin_ref;
use super::{Base, Note, Workspaces, branch};
use crate::base::files;
use crate::board::CardId;
use crate::git::Commit;

/// The settings that describe the owner's directory rather than the owner's wishes.
const LAYOUT: [&str; 11] = [
    "core.bare",
    "core.worktree",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "core.splitindex",
    "core.fsmonitor",
    "extensions.",
    "include",
    "index.",
    "submodule.",
    "karr.",
];

/// Followed by the id of its process, it names the checkout of a `shell`.
const TRIAL: &str = "shell-";

/// It is removed when it is dropped. We run no git in it once a confined command has been there.
pub struct FreshCheckout(CloneDir);

/// The commit changes a submodule to something that the base's URL does not have. That is the commit's fault.
pub struct Unavailable(pub String);

impl FreshCheckout {
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }
}

impl Drop for FreshCheckout {
    fn drop(&mut self) {
        if let Err(error) = self.0.remove() {
            warn!("{error:#}");
        }
    }
}

impl Workspaces<'_> {
    pub(super) fn place_for_fresh(&self, card: CardId) -> CloneDir {
        CloneDir::untouched(self.home.join(format!("{card}.fresh")))
    }

    /// A checkout that leads to no remote.
    pub fn fresh_for_checks(
        &self,
        card: CardId,
        commit: Commit,
        (base_branch, base): (&str, Commit),
    ) -> Result<Result<FreshCheckout, Unavailable>> {
        let refs = self.refs_for_work(base_branch, base)?;
        let fresh = FreshCheckout(self.make_clone(self.place_for_fresh(card).dir, &refs)?);
        self.check_out(&fresh.0, &branch(card), commit)?;
        match self.fill(&fresh.0, commit, base) {
            Ok(()) => Ok(Ok(fresh)),
            Err(error) if self.changes_a_submodule(base, commit)? => {
                Ok(Err(Unavailable(format!("{error:#}"))))
            }
            Err(error) => Err(error),
        }
    }

    /// A checkout of the base for a person's trial. It also removes those that killed trials have left.
    pub fn fresh_for_trial(&self, base: &Base) -> Result<FreshCheckout> {
        let is_abandoned = |dir: &std::path::PathBuf| {
            let pid = dir.file_stem().and_then(|name| name.to_str()?.strip_prefix(TRIAL)?.parse().ok());
            pid.is_some_and(|pid| kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH))
        };
        files::entries(&self.home).filter(is_abandoned).try_for_each(|dir| files::remove_tree(&dir))?;
        let (dir, refs) = (
            self.home.join(format!("{TRIAL}{}", std::process::id())),
            self.refs_for_work(&base.name, base.commit)?,
        );
        let fresh = FreshCheckout(self.make_clone(dir, &refs)?);
        self.check_out(&fresh.0, "karr/shell", base.commit)?;
        self.fill(&fresh.0, base.commit, base.commit).map(|()| fresh)
    }

    /// A checkout with the owner's branches, remotes and settings, and the hooks of the owner's checkout.
    pub fn fresh_for_owner(&self, card: CardId, commit: Commit, base: Commit) -> Result<FreshCheckout> {
        let repo = self.repo();
        let mut refs = repo.list("refs/heads/")?;
        refs.extend(repo.list("refs/remotes/")?.into_iter().chain(repo.list("refs/tags/")?));
        let fresh = FreshCheckout(self.make_clone(self.place_for_fresh(card).dir, &refs)?);
        self.check_out(&fresh.0, &branch(card), commit)?;
        if let Err(error) = self.fill(&fresh.0, commit, base) {
            warn!("the checkout for the `on_done` of card #{card} is incomplete: {error:#}");
        }
        let (mut present, mut wanted) = (fresh.0.settings()?, Vec::new());
        for (key, value) in repo.settings_from_git()? {
            let is_url = key.starts_with("remote.") && (key.ends_with(".url") || key.ends_with(".pushurl"));
            // A key may have several values, and one that is given twice would count twice.
            if let Some(found) = present.iter().position(|known| (&known.0, &known.1) == (&key, &value)) {
                present.remove(found);
            } else if is_url && !value.contains(':') && !value.starts_with(['/', '~']) {
                wanted.push((key, repo.root().join(value).to_string_lossy().into_owned()));
            } else if !LAYOUT.iter().any(|start| key.starts_with(start)) {
                wanted.push((key, value));
            }
        }
        // A relative `core.hooksPath` would name the hooks that the run has committed.
        let hooks = repo.git(["rev-parse", "--git-path", "hooks"]).succeed()?;
        let paths = [
            ("core.hooksPath", repo.root().join(hooks.trim_end())),
            ("lfs.storage", repo.common_dir().join("lfs")),
        ];
        wanted.extend(paths.map(|(key, path)| (key.to_owned(), path.to_string_lossy().into_owned())));
        fresh.0.add_settings(&wanted)?;
        Ok(fresh)
    }

    /// Takes in what the owner's command did there: the commits that it made, and where it pushed the branch.
    pub fn close(&self, card: CardId, fresh: FreshCheckout) -> Result<()> {
        let (tracking, _turn) = (origin_ref(card), self.turn()?);
        let mut note: Note = self.note(card)?.unwrap_or_default();
        self.keep_other_commits(card, &fresh.0, &note)?;
        if let Some(pushed) =
            fresh.0.commit(&tracking)?.filter(|pushed| self.origin_tip(card) != Some(*pushed))
        {
            self.take_commits(&fresh.0, &[(pushed, tracking)])?;
            note.origin_at = Some(pushed);
            self.write_note(card, &note)?;
            self.share_note(card)?;
        }
        Ok(())
    }
}
