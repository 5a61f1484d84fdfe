//! Commands and paths as the user of this config would type them.

use std::path::Path;

use super::{Config, board_name};
use crate::base::text;

/// This program with these arguments, as it can be pasted into a shell.
pub fn own_command(config: &Config, arguments: &str) -> String {
    let named = (!config.is_default()).then(|| format!(" --config {}", shell_path(config, &config.path)));
    format!("karr-foundation{} {arguments}", named.unwrap_or_default()).trim_end().to_owned()
}

/// What goes before the `#` where a command names a card of this board: its name, or its path if that is not enough.
pub fn board_address(config: &Config, board: &Path) -> String {
    let (name, (candidates, _)) = (board_name(board), config.candidates());
    let mut namesakes = candidates.iter().filter(|other| board_name(&other.path) == name);
    match (namesakes.next(), namesakes.next()) {
        (Some(only), None) if only.path == board && !name.starts_with('-') => text::quote(&name),
        _ => shell_path(config, board),
    }
}

/// A path as one shell word, with `~` for the home directory.
pub fn shell_path(config: &Config, path: &Path) -> String {
    below_home(path, &config.surroundings.home)
        .map_or_else(|| text::quote_path(path), |rest| format!("~/{}", text::quote_path(rest)))
}

pub fn below_home<'a>(path: &'a Path, home: &Path) -> Option<&'a Path> {
    path.strip_prefix(home).ok().filter(|rest| !rest.as_os_str().is_empty())
}
