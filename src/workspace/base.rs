//! The commit that cards start from, and the one fetch that brings it and every card's work up to date.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::share::FETCH_SHARED;
use super::{Workspaces, branch_on_origin};
use crate::git::{Commit, Look, ORIGIN};

/// The default branch of `origin` as it was last fetched, for those who may not use the network.
pub(super) const LAST_FETCHED: &str = "refs/karr-local/base";
const FETCH_BRANCHES: &str = "+refs/heads/karr/*:refs/remotes/origin/karr/*";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// Such as `origin/main` or `main`.
    pub name: String,
    pub commit: Commit,
}

impl Workspaces<'_> {
    /// Fetches the base, the cards' branches and their shared work. `setting` is the board's `base`.
    /// Code comes from `origin`, wherever the cards are shared.
    pub fn fetch(&self, setting: Option<&str>) -> Result<Base> {
        self.fetch_after(None, setting)
    }

    /// [`Workspaces::fetch`], without the network if a `look` that has just been taken shows nothing new.
    pub fn fetch_after(&self, look: Option<&Look>, setting: Option<&str>) -> Result<Base> {
        let (repo, _turn) = (self.repo(), self.turn()?);
        let (origin, shared) = (repo.remote_named(ORIGIN)?, repo.remote()?);
        let own_look = match &origin {
            Some(origin) if setting.is_none() && !look.is_some_and(|look| look.is_at(origin)) => {
                Some(origin.look()?)
            }
            _ => None,
        };
        let at_origin = own_look.as_ref().or(look);
        let name = match (setting, &origin) {
            (Some(name), _) => Some(name.to_owned()),
            (None, Some(_)) => {
                at_origin.and_then(Look::default_branch).map(|branch| format!("{ORIGIN}/{branch}"))
            }
            (None, None) => None,
        };
        let mut refspecs = vec![FETCH_BRANCHES];
        match shared {
            Some(remote) if remote.name() == ORIGIN => refspecs.extend(FETCH_SHARED),
            Some(remote) => remote.fetch_if_changed(look, &FETCH_SHARED)?,
            None => {}
        }
        if let Some(branch) = name.as_deref().and_then(branch_on_origin) {
            let refspec = format!("+refs/heads/{branch}:refs/remotes/{ORIGIN}/{branch}");
            let fetched = match origin {
                Some(origin) => origin.fetch_if_changed(at_origin, &[&refspecs[..], &[&refspec]].concat()),
                None => Err(anyhow::anyhow!("there is no such remote")),
            };
            fetched.with_context(|| format!("base {ORIGIN}/{branch} cannot be fetched; correct `base`"))?;
        } else if let Some(Err(error)) = origin.map(|origin| origin.fetch_if_changed(at_origin, &refspecs)) {
            // A base in this clone needs no network.
            info!("{error:#}");
        }
        let base = self.resolve(name.as_deref())?;
        if setting.is_none() {
            repo.set(LAST_FETCHED, name.map(|_| base.commit.0))?;
        }
        Ok(base)
    }

    /// The base as this clone knows it.
    pub fn known_base(&self, setting: Option<&str>) -> Option<Base> {
        match (setting, self.repo().commit(LAST_FETCHED)) {
            (None, Some(commit)) if matches!(self.repo().remote_named(ORIGIN), Ok(Some(_))) => {
                Some(Base { name: format!("{ORIGIN}/HEAD"), commit })
            }
            _ => self.resolve(setting).ok(),
        }
    }

    /// Without a name, the owner's `HEAD`.
    fn resolve(&self, name: Option<&str>) -> Result<Base> {
        let checked_out = || Some(self.repo().raw().head().ok()?.shorthand().ok()?.to_owned());
        // The owner is only looking at a card's work, which is not to be built on yet.
        let cards_base = || Some(self.note(super::card_of(&checked_out()?)?).ok()??.base_branch);
        let name = name.map(str::to_owned).or_else(cards_base);
        let name = name.as_deref().filter(|name| !name.is_empty());
        match (self.repo().commit(name.unwrap_or("HEAD")), name) {
            (Some(commit), Some(name)) => Ok(Base { name: name.to_owned(), commit }),
            (Some(commit), None) => {
                Ok(Base { name: checked_out().unwrap_or_else(|| "HEAD".to_owned()), commit })
            }
            (None, Some(name)) => {
                bail!("base '{name}' names no commit; correct `base`, or create that branch")
            }
            (None, None) => bail!("the repository has no commit to branch from; make a first commit"),
        }
    }
}
