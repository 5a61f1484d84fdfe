//! One board as the sandbox sees it: what its owner has opened, and where its private homes are.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bounds::{Bounds, HOMES};
use super::{Home, Kernel, git_settings, tools};
use crate::config::{Config, Extent, SandboxSettings};
use crate::git::{Repo, Setting};

#[derive(Clone)]
pub struct Site<'a> {
    pub config: &'a Config,
    pub settings: SandboxSettings,
    /// The owner's checkout.
    pub checkout: &'a Path,
    pub repo: Option<&'a Repo>,
    /// A file name for the board.
    pub key: String,
}

/// Whose private home it is. Each board has its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Resident {
    /// The agents, and the `setup` that prepares their worktrees.
    Agents,
    /// The checks, so that nothing in the agents' home can make one pass.
    Checks,
    /// Our own git commands in a worktree, which only read it.
    Git,
    /// The reviewers, so that nothing in the agents' home can instruct one.
    Reviewers,
}

impl Site<'_> {
    pub fn is_off(&self) -> bool {
        self.settings.extent == Extent::Off
    }

    /// The top of the repository, of which the board's directory may be only a part.
    pub fn top(&self) -> &Path {
        self.repo.map_or(self.checkout, Repo::root)
    }

    /// Fails if the settings open more than they say.
    pub fn check_settings(&self) -> Result<()> {
        if self.is_off() || self.settings.openings.is_empty() {
            Ok(())
        } else {
            self.bounds().check_openings()
        }
    }

    /// Fails if no command can be confined here. `checkout` is the directory that it is to have whole, if any.
    pub fn check_confinement(&self, checkout: Option<&Path>) -> Result<()> {
        Kernel::find()?;
        checkout.map_or(Ok(()), |checkout| self.bounds().check_checkout(checkout))
    }

    /// What the owner should know about the openings, each ending in what to do.
    pub fn warnings(&self) -> Vec<String> {
        if self.is_off() || self.settings.openings.is_empty() {
            return Vec::new();
        }
        let bounds = self.bounds();
        bounds.openings.iter().filter_map(|(opening, resolved)| bounds.warning(opening, resolved)).collect()
    }

    /// A private home with git's settings in it, for a command that is not confined.
    pub fn home_without_sandbox(&self, resident: Resident) -> Result<Home> {
        let home = self.home(resident)?;
        home.keep_links(Vec::new())?;
        self.git_files()?.iter().try_for_each(|(place, content)| home.put_file(place, Some(content)))?;
        Ok(home)
    }

    /// The variables by which the owner's toolchains are found from another home.
    pub fn toolchains(&self) -> Vec<(&'static str, PathBuf)> {
        tools::toolchains(&self.config.surroundings)
    }

    /// The private home. It need not exist, since the owner may remove it at any time.
    pub fn home_dir(&self, resident: Resident) -> PathBuf {
        self.homes().join(match resident {
            Resident::Agents => "agents",
            Resident::Checks => "checks",
            Resident::Git => "git",
            Resident::Reviewers => "reviewers",
        })
    }

    pub(super) fn home(&self, resident: Resident) -> Result<Home> {
        Home::open(&self.home_dir(resident))
    }

    pub(super) fn homes(&self) -> PathBuf {
        self.config.state_dir.join(HOMES).join(&self.key)
    }

    pub(super) fn git_files(&self) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        self.repo.map_or(Ok(Vec::new()), |repo| git_settings::files(repo, &self.config.surroundings))
    }

    /// The commands through which git reads and writes the repository's files.
    pub(super) fn git_filters(&self) -> Result<Vec<Setting>> {
        let mut settings = self.repo.map_or(Ok(Vec::new()), Repo::last_settings)?;
        settings.retain(|(key, _)| key.starts_with("filter.") && !key.ends_with(".required"));
        Ok(settings)
    }

    pub(super) fn bounds(&self) -> Bounds {
        Bounds::new(self.config, self.top(), &self.settings.openings)
    }
}
