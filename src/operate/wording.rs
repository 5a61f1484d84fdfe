//! How commands, paths and numbers are written for a person.

use std::path::Path;

use crate::base::text;
use crate::config::Config;

/// This program with these arguments, as it can be pasted into a shell.
pub fn own_command(config: &Config, arguments: &str) -> String {
    let named = (!config.is_default()).then(|| format!(" --config {}", shell_path(config, &config.path)));
    format!("karr-foundation{} {arguments}", named.unwrap_or_default()).trim_end().to_owned()
}

/// `karr` on this board. It is spelt in full, since only agents are sure to have the short name.
pub fn karr_command(config: &Config, board: &Path, arguments: &str) -> String {
    format!("karr-foundation karr --dir {} {arguments}", shell_path(config, board))
}

/// A path as one shell word, with `~` for the home directory.
pub fn shell_path(config: &Config, path: &Path) -> String {
    below_home(path, &config.surroundings.home)
        .map_or_else(|| text::quote_path(path), |rest| format!("~/{}", text::quote_path(rest)))
}

pub fn below_home<'a>(path: &'a Path, home: &Path) -> Option<&'a Path> {
    path.strip_prefix(home).ok().filter(|rest| !rest.as_os_str().is_empty())
}

/// `1 run`, `2 runs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn or_no_reason(reason: &str) -> &str {
    if reason.is_empty() { "no reason given" } else { reason }
}

/// A heading with its lines indented below it and a blank line after them; nothing if there are no lines.
pub fn block(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("  {}\n", text::one_line(&line))).collect();
    if lines.is_empty() { lines } else { format!("{}\n{lines}\n", text::one_line(heading)) }
}
