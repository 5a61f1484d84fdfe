//! Finding and reading a board's files, for `materialize` and `import`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::files::{self, MEGABYTE};
use crate::board::kanban_md::{CONFIG_FILE, ConfigFile, parse_card};
use crate::board::{BoardConfig, Card};

/// The file's text, and the card in it.
pub fn read_card(path: &Path) -> Result<(String, Card)> {
    let text = files::read(path, MEGABYTE)?.with_context(|| format!("{} leads nowhere", path.display()))?;
    let card = parse_card(&text).with_context(|| path.display().to_string())?;
    Ok((text, card))
}

/// The settings in this directory's `config.yml`, if that is a board's.
pub fn board_config_in(directory: &Path) -> Option<ConfigFile> {
    let text = files::read(&directory.join(CONFIG_FILE), MEGABYTE).ok()??;
    ConfigFile::parse(&text).ok().filter(ConfigFile::describes_a_board)
}

/// The Markdown files, without the hidden ones that editors and macOS leave beside them.
pub fn card_files(directory: &Path) -> Result<Vec<PathBuf>> {
    if !directory.exists() {
        return Ok(Vec::new());
    }
    let entries = directory.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries.with_context(|| format!("cannot list {}", directory.display()))?;
    let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_markdown = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) && !path.is_dir()
    };
    let mut paths: Vec<PathBuf> = visible.map(fs::DirEntry::path).filter(is_markdown).collect();
    paths.sort();
    Ok(paths)
}

/// `tasks_dir` comes from whoever can push to the board, so it may not lead out of the work tree.
pub fn tasks_directory(root: &Path, config: &BoardConfig) -> Result<PathBuf> {
    let mut directory = root.to_owned();
    for component in
        Path::new(&config.tasks_dir).components().filter(|component| *component != Component::CurDir)
    {
        directory.push(component);
        let is_plain = matches!(component, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        ensure!(
            is_plain && !directory.is_symlink() && !config.tasks_dir.contains(char::is_control),
            "tasks_dir {:?} is not a plain directory inside the work tree",
            config.tasks_dir
        );
    }
    Ok(directory)
}
