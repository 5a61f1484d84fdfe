//! Moves the base to a commit that has a card's work. It is always a fast-forward from a commit that the caller
//! names, so nothing of anybody else's is overwritten.

use std::fs;

use anyhow::{Result, bail};

use super::base::LAST_FETCHED;
use super::note::own_ref;
use super::{Base, Offer, Workspaces, branch_on_origin};
use crate::base::{files, secrets, text};
use crate::board::Card;
use crate::git::{self, Commit, FLUSHED, NO_HOOKS, ORIGIN, PushError, RefUpdate, Tree};

pub enum BaseMove {
    Made,
    /// The base is no longer where it was.
    Overtaken,
    /// With the reason and what to do about it.
    Refused(String),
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

    pub fn move_base(&self, base: &Base, to: Commit) -> Result<BaseMove> {
        match branch_on_origin(&base.name) {
            Some(branch) => self.push_base(base, branch, to),
            None => self.move_local_base(base, to),
        }
    }

    fn push_base(&self, base: &Base, branch: &str, to: Commit) -> Result<BaseMove> {
        let repo = self.repo();
        let Some(origin) = repo.remote_named(ORIGIN)? else {
            bail!("this clone has no remote named {ORIGIN}")
        };
        let update = RefUpdate {
            name: format!("refs/heads/{branch}"),
            expected: Some(base.commit.0),
            new: Some(to.0),
        };
        match origin.for_code().push_leased(&[update]) {
            Ok(()) => {
                for copy in [&format!("refs/remotes/{}", base.name), LAST_FETCHED] {
                    repo.point(copy, Some(base.commit.0), Some(to.0))?;
                }
                Ok(BaseMove::Made)
            }
            Err(error) if error.lost_race() => Ok(BaseMove::Overtaken),
            Err(error @ PushError::Unreachable(_)) => Err(error.into()),
            Err(error) => Ok(BaseMove::Refused(format!(
                "{} takes no push from here. If it is protected, push the card's branch and merge it through a pull \
                 request, and a tick closes the card; {error}",
                base.name
            ))),
        }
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
