//! How commands, paths, numbers and times are written for a person.

use std::path::Path;

use chrono::Local;

use crate::base::clock::Time;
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

pub fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// `950`, `12k`, `1.2M`.
pub fn rounded(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// `45s`, `12m`, `31h05m`. Hours of work do not add up to days.
pub fn length(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The time in the machine's zone.
pub fn local(time: Time, format: &str) -> String {
    time.with_timezone(&Local).format(format).to_string()
}
