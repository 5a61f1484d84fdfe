//! The hub's repository, the names of its refs and the YAML documents in them. Any peer can write these
//! refs, so one that cannot be read is named once and then counts as absent.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tracing::warn;

use crate::base::yaml::{self, Map, Node};
use crate::config::Config;
use crate::git::{Oid, RefUpdate, Repo};

pub(super) const HEADER: &str = "refs/karr-foundation/chain/meta";
pub(super) const STEPS: &str = "refs/karr-foundation/chain/step/";
pub(super) const LOGS: &str = "refs/karr-foundation/log/";
pub(super) const QUESTIONS: &str = "refs/karr-foundation/questions/";

pub struct Hub {
    pub(super) repo: Repo,
    warned: RefCell<HashSet<String>>,
}

impl Hub {
    /// The config's hub, for a command that cannot do without one.
    pub fn require(config: &Config) -> Result<Hub> {
        let file = config.path.display();
        let Some(dir) = &config.hub else {
            bail!("no hub is configured; add `hub: PATH` to {file}, where PATH is a git repository");
        };
        let repo = Repo::open(dir)?.with_context(|| {
            let fault = if dir.is_dir() { "is no git repository" } else { "does not exist" };
            format!(
                "the hub {} {fault}; create it with `git init`, or correct `hub:` in {file}",
                dir.display()
            )
        })?;
        Ok(Hub { repo, warned: RefCell::default() })
    }

    /// The config's hub, if it names one. One that cannot be opened warns and counts as none.
    pub fn find(config: &Config) -> Option<Hub> {
        config.hub.as_ref()?;
        Hub::require(config).inspect_err(|error| warn!("{error:#}")).ok()
    }

    pub fn root(&self) -> &Path {
        self.repo.root()
    }

    /// Who acts here, as `asked_by` and `answered_by` record it.
    pub(super) fn author(&self) -> Option<String> {
        let identity = self.repo.identity();
        match (identity.name, identity.email) {
            (Some(name), Some(email)) => Some(format!("{name} <{email}>")),
            (name, email) => name.or(email),
        }
    }

    /// What `read` makes of the document at this version of a ref.
    pub(super) fn decode<T>(
        &self,
        name: &str,
        version: Oid,
        read: impl FnOnce(Map) -> Result<T>,
    ) -> Option<T> {
        let skip = |error: &anyhow::Error| self.warn_once(format!("{name} is skipped: {error:#}"));
        document(&self.repo, version).and_then(read).inspect_err(skip).ok()
    }

    pub(super) fn warn_once(&self, warning: String) {
        if !self.warned.borrow().contains(&warning) {
            warn!("{warning}");
            self.warned.borrow_mut().insert(warning);
        }
    }

    /// Stores a document, and gives the change that would put it in place.
    pub(super) fn replacement(&self, name: String, expected: Option<Oid>, fields: Map) -> Result<RefUpdate> {
        let new = Some(self.repo.store(&yaml::emit(&Node::Map(fields))?)?);
        Ok(RefUpdate { name, expected, new })
    }
}

pub(super) fn step_ref(id: &str) -> String {
    format!("{STEPS}{id}")
}

pub(super) fn document(repo: &Repo, version: Oid) -> Result<Map> {
    match yaml::parse(&repo.text(version)?)? {
        Node::Map(fields) => Ok(fields),
        _ => bail!("it holds no YAML mapping"),
    }
}

/// The scalar under `key`, unless it is empty.
pub(super) fn text<'a>(fields: &'a Map, key: &str) -> Option<&'a str> {
    fields.get(key)?.as_str().filter(|text| !text.is_empty())
}

/// A mapping of the keys that have a value.
pub(super) fn mapping<const N: usize>(entries: [(&str, Option<Node>); N]) -> Map {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The six hex digits that keep apart ids made in the same second.
pub(super) fn random_suffix() -> String {
    format!("{:06x}", fastrand::u32(..1 << 24))
}
