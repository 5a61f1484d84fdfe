//! Inside a run, `karr` and `karr-foundation` hand their arguments to the supervisor, which carries them out with
//! the same code that a person's command uses. This decides where a command is carried out, and whether.

mod client;
mod needs;
pub mod serving;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

pub use client::{channel, send};
pub use needs::Needs;

use crate::base::secrets;
use crate::exec::Role;
use crate::exec::channel::Tool;

pub enum Routed<T> {
    /// For this process to carry out.
    Here(T),
    Answered(ExitCode),
}

pub fn route<T>(
    tool: Tool,
    arguments: Vec<OsString>,
    parse: impl Fn(Vec<OsString>) -> Result<T>,
    needs: impl Fn(&T) -> Needs,
) -> Result<Routed<T>> {
    let command = parse(arguments.clone())?;
    let needs = needs(&command);
    let Some(asker) = serving::asker() else {
        return match channel() {
            Some(dir) if !matches!(needs, Needs::Nothing | Needs::ToReport) => {
                client::forward(&dir, tool, &arguments, needs).map(Routed::Answered)
            }
            _ => Ok(Routed::Here(command)),
        };
    };
    let words = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy()));
    let why = match needs {
        Needs::ToReport | Needs::ToWriteCards | Needs::ToWrite if asker.role == Role::Reviewer => {
            "a reviewer may only read, and give its `verdict`"
        }
        Needs::ToRead | Needs::ToReport | Needs::ToWriteCards => return Ok(Routed::Here(command)),
        Needs::Reviewer if asker.role != Role::Reviewer => "only a card's reviewer gives a verdict",
        Needs::Coordinator if asker.role != Role::Coordinator => {
            "only the coordination agent or a person may do that"
        }
        Needs::ToWrite | Needs::Coordinator | Needs::Reviewer => {
            // A directory's name may look like a key.
            let mask =
                |word: &str| if Path::new(word).is_dir() { word.into() } else { secrets::mask(word).into() };
            return parse(words.iter().map(|word| mask(word)).collect()).map(Routed::Here);
        }
        Needs::Nothing => "the supervisor starts no program and opens no file for a run",
        Needs::AnotherConfig => "it takes no --config, and has its own config already",
        Needs::Owner => "only a person may do that",
    };
    let name = if tool == Tool::Karr { "karr" } else { "karr-foundation" };
    let place = if asker.role == Role::Reviewer { "in your verdict" } else { "on your card" };
    let advice = format!("If it is needed, say so {place}, and go on without it");
    Err(asker.refuse(
        &format!("{name} {}", words.join(" ")),
        &format!("a run is refused this command, as {why}. {advice}"),
    ))
}
