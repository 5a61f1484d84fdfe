//! How a timer calls the tick. A scheduler starts it with next to no environment, so the timer names the binary,
//! the config and the user's `PATH` in full.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::base::text;
use crate::config::{Config, Surroundings};
use crate::process;

/// What cron gives a command that is given nothing else.
pub const BARE_PATH: &str = "/usr/bin:/bin";

pub struct Call {
    /// Of the units, or the mark on the crontab line. Each config has a timer of its own.
    pub(super) name: String,
    pub(super) binary: String,
    pub(super) config: String,
    /// Set if the config has paths that depend on it.
    pub(super) dir: Option<String>,
    pub(super) path: Vec<String>,
}

impl Call {
    pub fn new(config: &Config) -> Result<Call> {
        ensure!(
            config.found,
            "there is no config at {}; run `karr-foundation init` in a repository first",
            config.path.display()
        );
        Ok(Call {
            name: name(config),
            binary: plain(process::own_binary()?)?,
            config: plain(&config.path)?,
            dir: has_relative_paths(config)?.then(|| plain(&config.surroundings.base)).transpose()?,
            path: search_path(config),
        })
    }
}

pub fn name(config: &Config) -> String {
    let digest = text::digest(config.path.as_os_str().as_encoded_bytes());
    if config.is_default() {
        "karr-foundation".to_owned()
    } else {
        format!("karr-foundation-{}", &digest[..8])
    }
}

/// The directories of this `PATH` that mean the same anywhere, each once.
pub fn search_path(config: &Config) -> Vec<String> {
    let path = (config.surroundings.variable)("PATH").unwrap_or_default();
    let mut dirs = Vec::new();
    for dir in env::split_paths(&path).chain(env::split_paths(BARE_PATH)).filter(|dir| dir.is_absolute()) {
        dirs.extend(plain(&dir).ok().filter(|dir| !dirs.contains(dir)));
    }
    dirs
}

fn has_relative_paths(config: &Config) -> Result<bool> {
    let elsewhere = Surroundings { base: "/elsewhere".into(), ..config.surroundings.clone() };
    let paths =
        |config: Config| (config.dirs, config.scan, config.hub, config.triage.map(|triage| triage.owners));
    Ok(paths(Config::load(&config.path, elsewhere)?) != paths(config.clone()))
}

/// Neither scheduler has a way to write these characters that all its versions read alike.
fn plain(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\'));
    text.map(str::to_owned).with_context(|| {
        format!("{path:?} cannot stand in a timer; use a path without backslashes and control characters")
    })
}
