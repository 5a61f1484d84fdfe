//! A forge's interface, and the choice of its dialect.

mod access;
mod cache;
mod calls;
pub mod failure;
mod gitea;
mod github;
mod http;
mod items;
mod pause;

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;

pub use access::Access;
pub use cache::Cache;
use calls::encode;
pub use calls::{Api, Dialect, Merging, Right};
pub use failure::{Failure, Fault};
pub use items::{
    Check, CheckState, Comment, Issue, Labelling, Pull, PullState, Remark, Repository, State, Weight,
};
pub use pause::Pause;

use crate::config::{Config, ForgeKind};

/// Fails unless the token may push to the repository.
pub fn open(access: Access, pause: Pause, cache: Cache) -> Result<Api> {
    let dialect: &dyn Dialect = match access.kind {
        ForgeKind::GitHub => &github::GitHub,
        ForgeKind::Gitea => &gitea::Gitea,
    };
    Api::connect(dialect, access, pause, cache)
}

/// Tries all that a board needs of its forge, and changes nothing.
pub fn examine(config: &Config, access: Access) -> Result<()> {
    let pause = Pause::of(config, &access);
    let api = open(access, pause, Cache::default())?;
    api.login()?;
    for list in ["pulls"].into_iter().chain((api.repository.has_issues != Some(false)).then_some("issues")) {
        // A forge looks at the token's rights before it refuses a request that lacks every field.
        Failure::allow(api.send::<serde::de::IgnoredAny>(Method::POST, list, json!({})), &[422])?;
    }
    Ok(())
}
