//! Git's settings as values, and as the text that git prints and reads.

use std::time::SystemTime;

/// What git makes of a key that stands without `=`.
pub(super) const BARE_KEY: &str = "true";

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

/// Reads what `git config --list -z` prints.
pub fn parse_settings(listing: &str) -> Vec<Setting> {
    let pair = |entry| str::split_once(entry, '\n').unwrap_or((entry, BARE_KEY));
    listing.split_terminator('\0').map(pair).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// The settings as a config file has them. We write that ourselves, because libgit2 does not escape the values that it
/// adds, and `git config` would show a token in the list of processes.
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
    pub values: Vec<Setting>,
    /// The inode and time of the clone's own file when it was read. A run lasts long enough for its owner to
    /// change that file.
    pub read_from: Option<(u64, SystemTime)>,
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
