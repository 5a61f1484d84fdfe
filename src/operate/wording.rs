//! How commands, paths and numbers are written for a person.

use std::path::Path;

use crate::base::text;
use crate::config::Config;
pub use crate::config::{below_home, own_command, shell_path};

/// `karr` on this board. It is spelt in full, since only agents are sure to have the short name.
pub fn karr_command(config: &Config, board: &Path, arguments: &str) -> String {
    format!("karr-foundation karr --dir {} {arguments}", shell_path(config, board))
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
