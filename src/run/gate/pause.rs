//! The kill switch. A pause is a file in the state directory that holds its reason, so it works even when
//! the ledger does not.

use anyhow::Result;

use crate::base::files;
use crate::config::Config;

/// Something that can be paused, by the name of its file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch(pub &'static str);

pub const EVERYTHING: Switch = Switch("paused");

impl Switch {
    /// Why it is paused, if it is. The reason may be empty.
    pub fn reason(self, config: &Config) -> Option<String> {
        let path = config.state_dir.join(self.0);
        // A pause whose reason cannot be read is still a pause.
        path.symlink_metadata().is_ok().then(|| std::fs::read_to_string(&path).unwrap_or_default())
    }

    pub fn pause(self, config: &Config, reason: &str) -> Result<()> {
        let path = config.state_dir.join(self.0);
        files::make_dir(&config.state_dir)?;
        // On a full disk an empty file can often still be made.
        files::replace(&path, reason)
            .or_else(|error| std::fs::File::create_new(&path).map(drop).map_err(|_| error))
    }

    pub fn resume(self, config: &Config) -> Result<()> {
        files::remove(&config.state_dir.join(self.0))
    }
}
