//! The run's end: sends the arguments, reads and writes the files that they name, and prints the answer.

use std::ffi::OsString;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::Needs;
use crate::base::secrets;
use crate::cli::{console, environment, user_files};
use crate::exec::SUPERVISOR_VARIABLE;
use crate::exec::channel::{self, Answer, Input, LARGEST_REQUEST, Request, Source, Stream, Tool};

/// The way to the supervisor, if this process is part of a run.
pub fn channel() -> Option<PathBuf> {
    if super::serving::asker().is_some() {
        return None;
    }
    let on_path = || std::env::split_paths(&std::env::var_os("PATH")?).find(|dir| channel::is_channel(dir));
    environment::variable(SUPERVISOR_VARIABLE).map(Into::into).or_else(on_path)
}

pub(super) fn forward(channel: &Path, tool: Tool, arguments: &[OsString], needs: Needs) -> Result<ExitCode> {
    // The run may have secret variables of its own, of which the supervisor knows nothing.
    let mask = |text: &str| {
        if matches!(needs, Needs::ToWrite | Needs::ToWriteCards | Needs::Reviewer) {
            secrets::mask_variables(text)
        } else {
            text.to_owned()
        }
    };
    let mut request = request(tool, arguments.iter().map(|word| mask(&word.to_string_lossy())).collect());
    let mut answer = channel::ask(channel, &request)?;
    if let Some(source) = answer.wants.take() {
        let (input, content) = read(&source);
        request.input = Some(input);
        request.content =
            String::from_utf8(content).map_or_else(|raw| raw.into_bytes(), |text| mask(&text).into_bytes());
        answer = channel::ask(channel, &request)?;
    }
    if answer.wants.is_some() {
        bail!("inside a run, a command can read only one file");
    }
    answer.files.iter().try_for_each(|(path, text)| user_files::save_as_named(path, text))?;
    Ok(print(&answer))
}

/// Has the supervisor carry out a command of `karr-foundation`, with this on its standard input.
pub fn send(channel: &Path, arguments: &[&str], content: Vec<u8>) -> Result<Answer> {
    let request = request(Tool::Foundation, arguments.iter().map(|word| (*word).to_owned()).collect());
    channel::ask(channel, &Request { input: Some(Input::Read), content, ..request })
}

fn request(tool: Tool, arguments: Vec<String>) -> Request {
    let dir = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned().into();
    Request {
        tool,
        arguments,
        dir,
        claim: environment::variable("KARR_CLAIM").map(|claim| secrets::mask_variables(&claim)),
        input: None,
        content: Vec::new(),
    }
}

fn read(source: &Source) -> (Input, Vec<u8>) {
    let path = if let Source::File(path) = source { Some(path.as_path()) } else { None };
    let mut content = Vec::new();
    // One byte more than fits, so that the request is refused and not cut.
    match user_files::open(path)
        .and_then(|file| file.take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut content))
    {
        Ok(_) => (Input::Read, content),
        Err(error) if error.kind() == ErrorKind::NotFound => (Input::Missing, Vec::new()),
        Err(error) => (Input::Unreadable(error.to_string()), Vec::new()),
    }
}

fn print(answer: &Answer) -> ExitCode {
    for (stream, text) in &answer.output {
        if *stream == Stream::Out { console::out(text) } else { console::err(text) }
    }
    ExitCode::from(answer.code)
}
