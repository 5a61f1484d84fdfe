//! Moves the base to a commit that has a card's work. It is always a fast-forward from a commit that the caller
//! names, so nothing of anybody else's is overwritten.

use std::fs;

use anyhow::{Context, Result};

use super::base::LAST_FETCHED;
use super::note::own_ref;
use super::{Base, Offer, Workspaces, branch_on_origin};
use crate::base::{files, secrets, text};
use crate::board::Card;
use crate::git::{self, Commit, FLUSHED, NO_HOOKS, ORIGIN, PushError, RefUpdate, Remote, Tree};

pub enum BaseMove {
    Made,
    /// The base, or a ref that was pinned, is no longer where it was.
    Overtaken,
    /// With the reason and what to do about it.
    Refused(String),
}

pub enum PushHook {
    Absent,
    Passed,
    Failed(BaseMove),
}

impl Workspaces<'_> {
    /// The commit that the base is to point at. `merged` is what [`Workspaces::merge_of`] gave.
    pub fn commit_for_landing(&self, card: &Card, offer: &Offer, merged: Tree) -> Result<Commit> {
        let repo = self.repo();
        if repo.leads_to(offer.base.commit, offer.commit) {
            return Ok(offer.commit);
        }
        let message = format!("Merge card {}: {}\n", card.id, text::one_line(&secrets::mask(&card.title)));
        let commit = repo.commit_merge(merged, [offer.base.commit, offer.commit], &message)?;
        repo.set(&own_ref(card.id, "merge"), Some(commit.0)).map(|()| commit)
    }

    /// Runs the owner's `pre-push` hook for the move, if there is one to run.
    pub fn run_push_hook(&self, base: &Base, to: Commit) -> Result<PushHook> {
        let Some(update) = update_on_origin(base, to) else { return Ok(PushHook::Absent) };
        let origin = self.origin_for_code()?;
        if !origin.has_push_hook()? {
            return Ok(PushHook::Absent);
        }
        Ok(match origin.rehearse(&update) {
            Ok(()) => PushHook::Passed,
            // A hook's words can look like any trouble, so only a lost race is told from its refusal.
            Err(error) if error.lost_race() => PushHook::Failed(BaseMove::Overtaken),
            Err(error) => PushHook::Failed(BaseMove::Refused(format!(
                "the push of {} fails in its dry run, which runs your `pre-push` hook; {}",
                base.name,
                error.reason()
            ))),
        })
    }

    /// Call [`Workspaces::run_push_hook`] first. `pins` are refs of the board's remote, which count if the base is there.
    pub fn move_base(&self, base: &Base, to: Commit, pins: &[RefUpdate]) -> Result<BaseMove> {
        let Some(update) = update_on_origin(base, to) else { return self.move_local_base(base, to) };
        let repo = self.repo();
        let has_the_cards = repo.remote()?.is_some_and(|remote| remote.name() == ORIGIN);
        if let Err(error) =
            self.origin_for_code()?.push_rehearsed(&update, if has_the_cards { pins } else { &[] })
        {
            return failed_push(base, error);
        }
        for copy in [&format!("refs/remotes/{}", base.name), LAST_FETCHED] {
            repo.point(copy, Some(base.commit.0), Some(to.0))?;
        }
        Ok(BaseMove::Made)
    }

    fn origin_for_code(&self) -> Result<Remote<'_>> {
        let origin = self.repo().remote_named(ORIGIN)?;
        origin.map(Remote::for_code).with_context(|| format!("this clone has no remote named {ORIGIN}"))
    }

    fn move_local_base(&self, base: &Base, to: Commit) -> Result<BaseMove> {
        let (repo, branch) = (self.repo(), base.name.trim_start_matches("refs/heads/"));
        let name = format!("refs/heads/{branch}");
        let is_overtaken = || repo.commit(&name) != Some(base.commit);
        if repo.commit(&name).is_none() {
            return Ok(BaseMove::Refused(format!(
                "its base, {branch}, is no branch of this clone or of {ORIGIN}. Merge the card yourself"
            )));
        }
        if self.is_being_rebased(&name) {
            return Ok(BaseMove::Refused(format!("{branch} is being rebased. Finish that first")));
        }
        if is_overtaken() {
            return Ok(BaseMove::Overtaken);
        }
        // A hook might run the code that has just come in, with the owner's rights and with nobody watching.
        let settings = ["-c", NO_HOOKS, "-c", FLUSHED].into_iter();
        let (from, to) = (base.commit.to_string(), to.to_string());
        let place = repo.place_of(branch)?;
        let moved = match &place {
            Some(place) => {
                let ours = format!("branch.{branch}.mergeOptions=");
                let merge = ["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", &to];
                git::run(place, settings.chain(["-c", &ours]).chain(merge))
            }
            None => repo
                .git(settings.chain(["update-ref", "-m", "karr-foundation: land", &name, &to, &from]))
                .succeed(),
        };
        match (moved, place) {
            (Ok(_), _) => Ok(BaseMove::Made),
            (Err(_), _) if is_overtaken() => Ok(BaseMove::Overtaken),
            (Err(error), Some(place)) => Ok(BaseMove::Refused(format!(
                "{branch} is checked out in {place}, and cannot move there ({error:#}). Commit or stash what is in the way"
            ))),
            (Err(error), None) => Err(error),
        }
    }

    /// Git detaches `HEAD` for a rebase, and sets the branch at its end.
    fn is_being_rebased(&self, name: &str) -> bool {
        let common = self.repo().common_dir();
        let git_dirs = files::entries(&common.join("worktrees")).chain([common.to_owned()]);
        let mut marks = git_dirs
            .flat_map(|dir| ["rebase-merge", "rebase-apply"].map(|kind| dir.join(kind).join("head-name")));
        marks.any(|mark| fs::read_to_string(mark).is_ok_and(|rebased| rebased.trim_end() == name))
    }
}

/// `None` for a base that is a local branch.
fn update_on_origin(base: &Base, to: Commit) -> Option<RefUpdate> {
    let name = format!("refs/heads/{}", branch_on_origin(&base.name)?);
    Some(RefUpdate { name, expected: Some(base.commit.0), new: Some(to.0) })
}

fn failed_push(base: &Base, error: PushError) -> Result<BaseMove> {
    match error {
        error if error.lost_race() => Ok(BaseMove::Overtaken),
        PushError::Unreachable(_) => Err(error.into()),
        error => Ok(BaseMove::Refused(format!(
            "{} takes no push from here. If it is protected, push the card's branch and merge it through a pull \
             request, and a tick closes the card; {error}",
            base.name
        ))),
    }
}
