//! A clone's git configuration, with the values that the `git` program itself would use.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use git2::{ConfigLevel, ErrorCode};

use super::Repo;
use super::refs::contend;

/// These add settings that only the `git` program sees.
const VARIABLES: [&str; 4] =
    ["GIT_CONFIG_COUNT", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_SYSTEM"];

/// The settings that decide who commits, and how files are read and written. None of them leads to a remote.
const FOR_WORK: [&str; 15] = [
    "user.",
    "author.",
    "committer.",
    "commit.",
    "gpg.",
    "filter.",
    "merge.",
    "diff.",
    "i18n.",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.attributesfile",
    "core.excludesfile",
    "safe.directory",
];

/// A key, as `git config` spells it, and one of its values.
pub type Setting = (String, String);

/// Whether whoever works on a card is to have this setting of the owner's.
pub fn is_for_work(key: &str) -> bool {
    FOR_WORK.iter().any(|start| key.starts_with(start))
}

/// Libgit2 does not escape the values that it adds, and `git config` would show a token in the list of processes.
pub fn to_config_text(settings: &[Setting]) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let entry = |(key, value): &Setting| {
        let (section, name) = key.rsplit_once('.')?;
        let heading = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} \"{}\"", quoted(subsection)),
            None => section.to_owned(),
        };
        Some(format!("[{heading}]\n\t{name} = \"{}\"\n", quoted(value)))
    };
    settings.iter().filter_map(entry).collect()
}

/// Git's `user.name` and `user.email`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub name: Option<String>,
    pub email: Option<String>,
}

pub(super) struct Settings {
    /// In the order in which git reads them.
    values: Vec<Setting>,
    /// The inode and time of the clone's own file when it was read. A run lasts long enough for its owner to
    /// change that file.
    read_from: Option<(u64, SystemTime)>,
}

impl Settings {
    /// The last value. An empty one counts as unset.
    pub fn get(&self, key: &str) -> Option<&str> {
        // Git lists the last part of a key in lowercase.
        let (section, name) = key.rsplit_once('.')?;
        let key = format!("{section}.{}", name.to_lowercase());
        let (_, value) = self.values.iter().rfind(|(known, _)| *known == key)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// Every value of each key that begins with `start`, with the rest of its key.
    pub fn under<'s>(&'s self, start: &'s str) -> impl Iterator<Item = (&'s str, &'s str)> {
        self.values.iter().filter_map(move |(key, value)| Some((key.strip_prefix(start)?, value.as_str())))
    }
}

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
            let value = if entry.has_value() { text(entry.value_bytes()) } else { String::new() };
            values.push((text(entry.name_bytes()), value));
        })?;
        let is_conditional = values.iter().any(|(key, _)| key.starts_with("includeif."));
        if !is_conditional && VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
            return Ok(values);
        }
        let listing = self.git(["config", "--list", "--null"]).succeed()?;
        let entries =
            listing.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "")));
        Ok(entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }
}
