//! The user's own notifier: a shell command that reads the event as JSON on stdin.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::{Failure, Letter};
use crate::base::{clock, secrets, text};
use crate::config::Config;
use crate::process::{self, Ending, Stop};

/// Holds the event's name while a notifier runs.
pub const EVENT_VARIABLE: &str = "KARR_EVENT";

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) fn send(config: &Config, command: &str, letter: &Letter) -> Result<(), Failure> {
    let Letter { event, board, card, text, time, .. } = letter;
    let input =
        json!({"event": event, "board": board, "card": card, "text": text, "time": clock::utc_stamp(*time)});
    let mut shell = process::shell(command, config.path.parent().unwrap_or(Path::new("/")));
    let (ending, output) = process::equip(shell.env(EVENT_VARIABLE, event), config)
        .and_then(|()| process::run_aside(&shell, &format!("{input}\n"), TIMEOUT, &Stop::default()))
        .map_err(|error| Failure::Down(format!("{error:#}")))?;
    let said = text::one_line(text::tail(secrets::mask(&output).trim(), 300));
    let error =
        format!("the command exited {}{}{said}", ending.exit_code(), if said.is_empty() { "" } else { ": " });
    match ending {
        Ending::Exited(0) => Ok(()),
        Ending::Exited(126 | 127) => Err(Failure::Down(error)),
        Ending::TimedOut => {
            Err(Failure::Down(format!("the command did not end within {}", clock::span(TIMEOUT))))
        }
        _ => Err(Failure::Failed(error)),
    }
}
