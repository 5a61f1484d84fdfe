//! The supervisor's end. Each request has a thread of its own, and while that thread carries it out, the request
//! stands in for the process: for its environment, its directory, its files and its output.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Cursor, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use tracing::dispatcher::DefaultGuard;

use crate::exec::RUN_VARIABLE;
use crate::exec::channel::{Answer, Input, Request, Source, Stream, Tool};
use crate::run::Asker;

struct Serving {
    asker: Arc<Asker>,
    request: Request,
    answer: Answer,
    /// Keeps this thread's warnings going to the client.
    listener: Option<DefaultGuard>,
}

thread_local! {
    static SERVING: RefCell<Option<Serving>> = const { RefCell::new(None) };
}

/// Ends the serving also after a panic, while the listener can still be taken down.
struct End;

impl Drop for End {
    fn drop(&mut self) {
        SERVING.take();
    }
}

/// Calls `run_tool` with the request's arguments, and answers with what that has printed.
pub fn carry_out(
    request: Request,
    asker: &Arc<Asker>,
    run_tool: fn(Tool, Vec<OsString>) -> ExitCode,
) -> Answer {
    let (tool, arguments) = (request.tool, request.arguments.iter().map(Into::into).collect());
    SERVING.set(Some(Serving { asker: asker.clone(), request, answer: Answer::default(), listener: None }));
    let _end = End;
    let exit = run_tool(tool, arguments);
    let code = (0..=u8::MAX).find(|code| ExitCode::from(*code) == exit).unwrap_or(1);
    match with(|serving| std::mem::take(&mut serving.answer)).unwrap_or_default() {
        Answer { wants: Some(source), .. } => Answer { wants: Some(source), ..Answer::default() },
        answer => Answer { code, ..answer },
    }
}

/// Each of these gives `None` unless this thread is carrying out a request.
fn with<T>(act: impl FnOnce(&mut Serving) -> T) -> Option<T> {
    SERVING.with_borrow_mut(|serving| serving.as_mut().map(act))
}

pub fn asker() -> Option<Arc<Asker>> {
    with(|serving| serving.asker.clone())
}

pub fn current_dir() -> Option<PathBuf> {
    with(|serving| serving.request.dir.clone())
}

/// The variable as the supervisor set it for the command, so that no run can pass for a person or another role.
pub fn variable(name: &str) -> Option<Option<String>> {
    with(|Serving { asker, request, .. }| match name {
        "KARR_CLAIM" => request.claim.clone(),
        "KARR_ROLE" | RUN_VARIABLE => Some(asker.role.name().to_owned()),
        "KARR_REPO" => Some(asker.place.dir.to_string_lossy().into_owned()),
        _ => asker.place.variable(name).map(str::to_owned),
    })
}

pub fn print(stream: Stream, bytes: &[u8]) -> Option<()> {
    with(|serving| {
        let text = String::from_utf8_lossy(bytes);
        match serving.answer.output.last_mut() {
            Some((last, printed)) if *last == stream => printed.push_str(&text),
            _ => serving.answer.output.push((stream, text.into_owned())),
        }
    })
}

pub fn keep_listener(listener: DefaultGuard) {
    with(|serving| serving.listener = Some(listener));
}

/// The client's file, or its standard input. If the client has yet to send it, this fails, and the client is
/// asked for it. So a command must read its input before it writes anything.
pub fn open(path: Option<&Path>) -> Option<io::Result<Cursor<Vec<u8>>>> {
    with(|Serving { request, answer, .. }| match request.input.take() {
        Some(Input::Read) => Ok(Cursor::new(std::mem::take(&mut request.content))),
        Some(Input::Missing) => Err(ErrorKind::NotFound.into()),
        Some(Input::Unreadable(error)) => Err(io::Error::other(error)),
        None => {
            answer.wants = Some(path.map_or(Source::StandardInput, |path| Source::File(path.to_owned())));
            Err(ErrorKind::WouldBlock.into())
        }
    })
}

/// Has the client write the file.
pub fn save(path: &Path, text: &str) -> Option<()> {
    with(|serving| serving.answer.files.push((path.to_owned(), text.to_owned())))
}
