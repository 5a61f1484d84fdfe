//! The answering end. Whatever a client sends, or fails to send, costs at most that client its answer.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::poll::{PollFd, PollFlags, poll};

use super::door::{Announcements, DOOR, make_fifo, new_id};
use super::message::{Answer, Request, check_length};
use crate::base::clock::{self, MINUTE};
use crate::base::files;

/// How long a client may take to send its request, and again to read its answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Further clients wait for one of these to finish.
const MOST_CLIENTS: usize = 32;
/// How often a wait looks whether the run is over.
const BEAT_MILLISECONDS: u8 = 50;
/// A request runs the code of a person's command, so it gets as much stack as a process's first thread has.
const STACK: usize = 8 << 20;

const OVER: &str = "this run is over, so nothing was done";

pub struct Server {
    dir: PathBuf,
    door: File,
    patience: Duration,
    is_closing: AtomicBool,
    /// Requests are carried out one at a time.
    turn: Mutex<()>,
}

type Handler<'a> = &'a (dyn Fn(Request) -> Answer + Sync);

impl Server {
    /// Opens a channel in a new directory below `parent`.
    pub fn open(parent: &Path) -> Result<Server> {
        remove_abandoned(parent);
        let dir = parent.join(new_id());
        files::make_dir(&dir)?;
        let path = dir.join(DOOR);
        // Being a writer too keeps it from ending when a client leaves.
        let door = make_fifo(&path, File::options().read(true).write(true))
            .with_context(|| format!("cannot make the FIFO {}", path.display()))?;
        Ok(Server {
            dir,
            door,
            patience: PATIENCE,
            is_closing: AtomicBool::new(false),
            turn: Mutex::default(),
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Leaves a file beside the door, where a command finds it even in a container.
    pub fn put(&self, name: &str, text: &str) -> Result<()> {
        let path = self.dir.join(name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Answers requests for as long as `work` takes. One that is being carried out then is finished.
    pub fn serve_during<T>(&self, handle: Handler, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            scope.spawn(|| self.listen(scope, handle));
            let _closing = Closing(self);
            work()
        })
    }

    fn listen<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, handle: Handler<'scope>) {
        let (mut announcements, mut clients) = (Announcements::default(), Vec::<ScopedJoinHandle<()>>::new());
        let mut chunk = [0; 4096];
        while self.wait_for(&self.door, PollFlags::POLLIN, None).is_ok() {
            let length = (&self.door).read(&mut chunk).unwrap_or(0);
            for id in announcements.feed(&chunk[..length]) {
                while clients.len() >= MOST_CLIENTS {
                    clients.retain(|client| !client.is_finished());
                    thread::sleep(Duration::from_millis(1));
                }
                let client = thread::Builder::new().stack_size(STACK);
                clients.extend(client.spawn_scoped(scope, move || self.attend(&id, handle)).ok());
            }
        }
    }

    fn attend(&self, id: &str, handle: Handler) {
        // Without this end there is nobody to tell of any trouble.
        let Ok(outlet) = self.open_fifo(&format!("{id}.answer"), File::options().write(true)) else { return };
        let answer = match self.receive(id) {
            Ok(request) => self.carry_out(request, handle),
            Err(error) => Answer::refusal(&format!("{error:#}")),
        };
        let (bytes, deadline) =
            (serde_json::to_vec(&answer).unwrap_or_default(), Instant::now() + self.patience);
        let mut unsent = &bytes[..];
        while !unsent.is_empty() {
            match (&outlet).write(unsent) {
                Ok(length) => unsent = &unsent[length..],
                Err(error) if error.kind() != ErrorKind::WouldBlock => return,
                Err(_) if self.wait_for(&outlet, PollFlags::POLLOUT, Some(deadline)).is_err() => return,
                Err(_) => {}
            }
        }
    }

    fn carry_out(&self, request: Request, handle: Handler) -> Answer {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_closing.load(Ordering::SeqCst) {
            return Answer::refusal(OVER);
        }
        catch_unwind(AssertUnwindSafe(|| handle(request)))
            .unwrap_or_else(|_| Answer::refusal("the supervisor failed on this request; please report that"))
    }

    fn receive(&self, id: &str) -> Result<Request> {
        let inlet = self.open_fifo(&format!("{id}.ask"), File::options().read(true))?;
        let deadline = Instant::now() + self.patience;
        let mut length = [0; 8];
        self.fill(&inlet, &mut length, deadline)?;
        let length = u64::from_be_bytes(length);
        check_length(length)?;
        let mut bytes = vec![0; length as usize];
        self.fill(&inlet, &mut bytes, deadline)?;
        Request::from_bytes(&bytes)
            .context("the supervisor cannot read this request; use the `karr` on the run's PATH")
    }

    fn fill(&self, mut inlet: &File, mut empty: &mut [u8], deadline: Instant) -> Result<()> {
        while !empty.is_empty() {
            self.wait_for(inlet, PollFlags::POLLIN, Some(deadline))?;
            match inlet.read(empty) {
                Ok(0) => bail!("the request was cut off, so nothing was done"),
                Ok(length) => empty = &mut empty[length..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn wait_for(&self, file: &File, event: PollFlags, deadline: Option<Instant>) -> Result<()> {
        loop {
            ensure!(!self.is_closing.load(Ordering::SeqCst), OVER);
            ensure!(
                deadline.is_none_or(|deadline| Instant::now() < deadline),
                "the request did not arrive within {}, so nothing was done; try again",
                clock::span(self.patience)
            );
            if poll(&mut [PollFd::new(file.as_fd(), event)], BEAT_MILLISECONDS).is_ok_and(|ready| ready > 0) {
                return Ok(());
            }
        }
    }

    /// A client may have put anything under that name, such as a link to a file of the owner's.
    fn open_fifo(&self, name: &str, options: &mut std::fs::OpenOptions) -> Result<File> {
        let file =
            files::open_own(&self.dir.join(name), options).with_context(|| format!("cannot open {name}"))?;
        ensure!(file.metadata()?.file_type().is_fifo(), "{name} is no FIFO");
        Ok(file)
    }
}

/// Ends the listening, also if the work panics.
struct Closing<'a>(&'a Server);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.is_closing.store(true, Ordering::SeqCst);
        // This only wakes the listener sooner than its next beat.
        let _ = (&self.0.door).write(b"\n");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // What stays is removed by a later server.
        let _ = files::remove_tree(&self.dir);
    }
}

/// Removes the channels of supervisors that were killed. A new one may not have opened its door yet.
fn remove_abandoned(parent: &Path) {
    for dir in files::entries(parent) {
        let age = dir.metadata().ok().and_then(|dir| dir.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > MINUTE)
            && files::open_own(&dir.join(DOOR), File::options().write(true)).is_err()
        {
            let _ = files::remove_tree(&dir);
        }
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::Mode;

    use super::super::{Stream, Tool, ask};
    use super::*;

    /// Sends just these bytes in place of a request, and returns the answer.
    fn send_raw(dir: &Path, bytes: &[u8]) -> String {
        let id = new_id();
        let [ask, answer] = ["ask", "answer"].map(|end| dir.join(format!("{id}.{end}")));
        [&ask, &answer].into_iter().for_each(|path| nix::unistd::mkfifo(path, Mode::S_IRWXU).unwrap());
        let mut ask = File::options().read(true).write(true).open(ask).unwrap();
        let mut answer = files::open_own(&answer, File::options().read(true)).unwrap();
        ask.write_all(bytes).unwrap();
        std::fs::write(dir.join(DOOR), format!("noise{id}\n")).unwrap();
        poll(&mut [PollFd::new(answer.as_fd(), PollFlags::POLLIN)], 60_000u16).unwrap();
        let mut told = Vec::new();
        let _ = answer.read_to_end(&mut told);
        String::from_utf8(told).unwrap()
    }

    #[test]
    fn a_bad_large_or_hanging_request_gets_an_error_and_the_next_one_its_answer() {
        let scratch = tempfile::tempdir().unwrap();
        let mut server = Server::open(scratch.path()).unwrap();
        server.patience = Duration::from_millis(500);
        let echo = |request: Request| {
            assert!(!request.arguments.is_empty(), "as a fault of ours would");
            Answer {
                output: vec![(Stream::Out, String::from_utf8(request.content).unwrap())],
                ..Answer::default()
            }
        };
        let request = |arguments, content| Request {
            tool: Tool::Karr,
            arguments,
            dir: PathBuf::new(),
            claim: None,
            input: None,
            content,
        };
        server.serve_during(&echo, || {
            let dir = server.dir();
            assert!(
                send_raw(dir, &[&4u64.to_be_bytes()[..], b"{]}\n"].concat())
                    .contains("cannot read this request")
            );
            assert!(send_raw(dir, &u64::MAX.to_be_bytes()).contains("limit of 2 MB"));
            assert!(send_raw(dir, &9u64.to_be_bytes()).contains("did not arrive"));
            assert_eq!(ask(dir, &request(vec![], vec![])).unwrap().code, 1);
            let answer = ask(dir, &request(vec!["show".into()], vec![b'x'; 200_000])).unwrap();
            assert_eq!(answer.output[0].1.len(), 200_000);
        });
        let dir = server.dir().to_owned();
        drop(server);
        assert!(ask(&dir, &request(vec![], vec![])).unwrap_err().to_string().contains("supervisor is gone"));
    }
}
