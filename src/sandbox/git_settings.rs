//! What git in a private home knows of the owner's settings: who commits and how files are read, and nothing that
//! leads to a remote.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Home;
use super::bounds::real;
use crate::base::files::{self, MEGABYTE};
use crate::config::Surroundings;
use crate::git::{self, Repo, Setting};

/// The settings that name a file in the owner's home, each with the usual name of that file.
const FILES: [(&str, &str); 2] = [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];
const FILES_DIR: &str = ".config/git";

/// The files to put into a private home. Without the owner's list of ignored files, `git add -A` would commit what
/// that keeps out.
pub(super) fn files(repo: &Repo, around: &Surroundings) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut settings = repo.last_settings()?;
    settings.retain(|(key, _)| {
        git::is_for_work(key) && !overrides(Path::new("")).iter().any(|(own, _)| own == key)
    });
    let mut found = vec![(".gitconfig".into(), git::to_config_text(&settings).into_bytes())];
    for (key, name) in FILES {
        let usual = || match (around.variable)("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => Path::new(&dir).join("git").join(name),
            None => around.home.join(FILES_DIR).join(name),
        };
        let named = repo.setting(key).map(|path| around.expand_from(repo.root(), Path::new(&path)));
        let source =
            named.filter(|path| !repo.has_own_setting(key) || may_copy(path, repo)).unwrap_or_else(usual);
        let text = files::read(&source, MEGABYTE).ok().flatten().unwrap_or_default();
        found.push((Path::new(FILES_DIR).join(name), text.into_bytes()));
    }
    Ok(found)
}

/// A run in the checkout can write the repository's own settings, and must not get the copy of a key by naming it there.
fn may_copy(path: &Path, repo: &Repo) -> bool {
    let path = real(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    path.starts_with(real(repo.root()))
        || ["ignore", "exclude", "attributes"].iter().any(|word| name.contains(word))
}

/// The value of `GIT_CONFIG_PARAMETERS`, which beats the settings of the repository itself.
pub(super) fn parameters(home: &Home, filters: &[Setting]) -> String {
    let quoted = |(key, value): &Setting| format!("'{}'", format!("{key}={value}").replace('\'', r"'\''"));
    overrides(home.dir()).iter().chain(&insist_on(filters)).map(quoted).collect::<Vec<_>>().join(" ")
}

/// Git passes over a filter that fails, as one may in the sandbox, and would commit what that is there to remove.
fn insist_on(filters: &[Setting]) -> Vec<Setting> {
    let mut settings = Vec::new();
    for filter in filters.iter().filter_map(|(key, _)| key.strip_suffix(".clean")) {
        settings.push((format!("{filter}.required"), "true".to_owned()));
        // A filter that is required has to work in both directions.
        let smudge = format!("{filter}.smudge");
        if !filters.iter().any(|(key, _)| *key == smudge) {
            settings.push((smudge, "cat".to_owned()));
        }
    }
    settings
}

/// The owner's values for these name files and keys that are out of reach, and git would fail on them.
fn overrides(home: &Path) -> Vec<Setting> {
    let copies =
        FILES.map(|(key, name)| (key, home.join(FILES_DIR).join(name).to_string_lossy().into_owned()));
    let off = [("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("commit.template", "/dev/null")];
    let all = copies.into_iter().chain(off.map(|(key, value)| (key, value.to_owned())));
    all.map(|(key, value)| (key.to_owned(), value)).collect()
}
