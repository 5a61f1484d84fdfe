//! A clone's git configuration, with the values that the `git` program itself would use.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{ConfigLevel, ErrorCode};

use super::settings::{BARE_KEY, Identity, Settings};
use super::{Repo, Setting, contend, parse_settings};

/// These add settings that only the `git` program sees.
const VARIABLES: [&str; 4] =
    ["GIT_CONFIG_COUNT", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_SYSTEM"];

impl Repo {
    pub fn identity(&self) -> Identity {
        Identity { name: self.setting("user.name"), email: self.setting("user.email") }
    }

    /// A value that has a harmless default, and so counts as unset if the configuration cannot be read.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.settings().ok()?.get(key).map(str::to_owned)
    }

    /// The last value of each key that has one, by key.
    pub fn last_settings(&self) -> Result<Vec<Setting>> {
        let last = BTreeMap::from_iter(self.settings()?.values.clone());
        Ok(last.into_iter().filter(|(_, value)| !value.is_empty()).collect())
    }

    /// Whether this clone's own file gives the key a value.
    pub fn has_own_setting(&self, key: &str) -> bool {
        let own = self.raw().config().and_then(|config| config.open_level(ConfigLevel::Local));
        own.is_ok_and(|own| own.get_entry(key).is_ok())
    }

    /// Sets or removes a value in this clone's own file.
    pub fn set_setting(&self, key: &str, value: Option<&str>) -> Result<()> {
        let mut config = self.raw().config()?.open_level(ConfigLevel::Local)?;
        if config.get_string(key).ok().as_deref() == value {
            return Ok(());
        }
        let written = contend(key, || {
            let written = match value {
                Some(value) => config.set_str(key, value),
                None => config.remove(key),
            };
            match written {
                Err(error) if error.code() == ErrorCode::Locked => Ok(None),
                Err(error) if error.code() != ErrorCode::NotFound => Err(error.into()),
                _ => Ok(Some(())),
            }
        });
        self.settings.take();
        let path = self.common_dir().join("config");
        written
            .and_then(|()| crate::base::files::flush(&path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub(super) fn settings(&self) -> Result<Arc<Settings>> {
        let file = self.common_dir().join("config").metadata().ok();
        let read_from = file.and_then(|file| Some((file.ino(), file.modified().ok()?)));
        if let Some(known) = self.settings.borrow().as_ref().filter(|known| known.read_from == read_from) {
            return Ok(Arc::clone(known));
        }
        let values = self
            .read_settings()
            .with_context(|| format!("cannot read the git configuration of {}", self.root().display()))?;
        Ok(Arc::clone(self.settings.borrow_mut().insert(Arc::new(Settings { values, read_from }))))
    }

    /// libgit2 skips some conditions of `includeIf` without a word, so git is asked wherever there is one.
    /// Elsewhere the two agree, and an idle tick is spared a process for each board.
    fn read_settings(&self) -> Result<Vec<Setting>> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut values = Vec::new();
        self.raw().config()?.entries(None)?.for_each(|entry| {
            let value = if entry.has_value() { text(entry.value_bytes()) } else { BARE_KEY.to_owned() };
            values.push((text(entry.name_bytes()), value));
        })?;
        let is_conditional = values.iter().any(|(key, _)| key.starts_with("includeif."));
        if !is_conditional && VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
            return Ok(values);
        }
        self.settings_from_git()
    }

    /// Every value in git's order, as the `git` program lists them now.
    pub fn settings_from_git(&self) -> Result<Vec<Setting>> {
        Ok(parse_settings(&self.git(["config", "--list", "-z"]).succeed()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_without_a_value_is_true_whether_git_or_the_library_reads_it() {
        for condition in ["", "[includeIf \"gitdir:/nowhere/\"]\n\tpath = none\n"] {
            let dir = tempfile::tempdir().unwrap();
            git2::Repository::init_bare(dir.path()).unwrap();
            let file = dir.path().join("config");
            let own = std::fs::read_to_string(&file).unwrap();
            std::fs::write(file, format!("{own}[core]\n\tautocrlf\n\teol =\n{condition}")).unwrap();
            let repo = Repo::open(dir.path()).unwrap().unwrap();
            assert_eq!(
                (repo.setting("core.autocrlf").as_deref(), repo.setting("core.eol")),
                (Some("true"), None)
            );
        }
    }
}
