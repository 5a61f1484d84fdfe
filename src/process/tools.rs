//! What every started command is given: `karr` and `karr-foundation` first on its `PATH`, and our config.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::base::{files, text};
use crate::config::{BASE_VARIABLE, CONFIG_VARIABLE, Config};

/// This binary, as it was named when first asked: after an upgrade the kernel calls it deleted.
pub fn own_binary() -> Result<&'static Path> {
    static BINARY: OnceLock<io::Result<PathBuf>> = OnceLock::new();
    let found = BINARY.get_or_init(env::current_exe).as_deref();
    found.map_err(|error| anyhow::anyhow!("cannot find this program's own file: {error}"))
}

pub fn equip(command: &mut Command, config: &Config) -> Result<()> {
    let links = links(&config.state_dir)?;
    let inherited = (config.surroundings.variable)("PATH").unwrap_or_else(|| "/usr/bin:/bin".to_owned());
    let path = env::join_paths([links.clone()].into_iter().chain(env::split_paths(&inherited)))
        .with_context(|| {
            format!("{} cannot stand in PATH; set a `state_dir` without a colon", links.display())
        })?;
    command
        .env("PATH", path)
        .env(CONFIG_VARIABLE, &config.path)
        .env(BASE_VARIABLE, &config.surroundings.base);
    Ok(())
}

/// A directory of links for each binary, so that two installations never redirect each other's agents.
pub fn links(state_dir: &Path) -> Result<PathBuf> {
    let binary = own_binary()?;
    let dir = state_dir.join("bin").join(text::digest(binary.as_os_str().as_bytes()));
    for link in ["karr", "karr-foundation"].map(|name| dir.join(name)) {
        if fs::read_link(&link).is_err() {
            files::make_dir(&dir)?;
            match std::os::unix::fs::symlink(binary, &link) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && link.is_symlink() => {}
                made => made.with_context(|| format!("cannot create the link {}", link.display()))?,
            }
        }
    }
    Ok(dir)
}
