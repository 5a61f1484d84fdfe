//! The rights of one confined command, as they travel to the hidden subcommand that takes them on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::Access;

/// The hidden subcommand that restricts itself and then becomes the command.
pub const CONFINE: &str = "confine";

/// Each path is a real one, with no link in it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Rules {
    #[arg(long)]
    pub(super) read: Vec<PathBuf>,
    #[arg(long)]
    pub(super) write: Vec<PathBuf>,
    /// Whether the sockets of other programs may be used.
    #[arg(long)]
    pub(super) unix_sockets: bool,
}

impl Rules {
    pub(super) fn allow(&mut self, access: Access, real: PathBuf) {
        match access {
            Access::Read if self.allows(access, &real) => {}
            Access::Read => self.read.push(real),
            Access::Write => self.write.push(real),
        }
    }

    pub(super) fn allows(&self, access: Access, real: &Path) -> bool {
        let covers = |paths: &[PathBuf]| paths.iter().any(|path| real.starts_with(path));
        covers(&self.write) || (access == Access::Read && covers(&self.read))
    }

    /// The arguments of this program that come before the command.
    pub(super) fn to_arguments(&self) -> Vec<OsString> {
        let mut words = vec![CONFINE.into()];
        for (flag, paths) in [("--read", &self.read), ("--write", &self.write)] {
            words.extend(paths.iter().flat_map(|path| [flag.into(), path.into()]));
        }
        words.extend(self.unix_sockets.then(|| "--unix-sockets".into()));
        words.push("--".into());
        words
    }
}
