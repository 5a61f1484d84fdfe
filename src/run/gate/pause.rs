//! The kill switch. A pause is a file in the state directory that holds its reason, so it works even when
//! the ledger does not.

use std::path::PathBuf;

use anyhow::Result;

use crate::base::files;
use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Everything,
    Triage,
}

/// The reason for each pause in force; it may be empty.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    pub everything: Option<String>,
    pub triage: Option<String>,
}

impl Pause {
    pub fn read(config: &Config) -> Pause {
        let read = |scope| {
            let path = path(config, scope);
            // A pause whose reason cannot be read is still a pause.
            path.symlink_metadata().is_ok().then(|| std::fs::read_to_string(&path).unwrap_or_default())
        };
        Pause { everything: read(Scope::Everything), triage: read(Scope::Triage) }
    }

    pub fn reason(&self, for_triage: bool) -> Option<&str> {
        self.everything.as_deref().or(self.triage.as_deref().filter(|_| for_triage))
    }
}

pub fn begin(config: &Config, scope: Scope, reason: &str) -> Result<()> {
    files::make_dir(&config.state_dir)?;
    // On a full disk an empty file can often still be made.
    files::replace(&path(config, scope), reason)
        .or_else(|error| std::fs::File::create_new(path(config, scope)).map(drop).map_err(|_| error))
}

pub fn end(config: &Config, scope: Scope) -> Result<()> {
    files::remove(&path(config, scope))
}

fn path(config: &Config, scope: Scope) -> PathBuf {
    config.state_dir.join(match scope {
        Scope::Everything => "paused",
        Scope::Triage => "paused-triage",
    })
}
