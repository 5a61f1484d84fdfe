//! The one loop that waits for a child process and reads its output.
//!
//! The exit and the end of the output are two events. Something that the child has started can hold a pipe open for
//! ever, so [`Child::wait`] returns at the exit, and [`Child::drain`] takes what is left within a limit of its own.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{self, ChildStdin, Command};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::ending::Ending;
use super::system;

/// How often a silent child is checked.
pub const BEAT: Duration = Duration::from_millis(40);
/// The first wait after a pipe has closed. It is short, as the exit usually follows at once.
const MOMENT: Duration = Duration::from_micros(200);
const CHUNK: usize = 256 << 10;
/// More chunks than the pipes can hold, so whatever follows them was written too late.
const LAST_CHUNKS: u32 = 8;

#[derive(Clone, Copy)]
pub enum Stream {
    /// Also stderr, if the two are merged.
    Stdout,
    Stderr,
}

pub enum Event<'a> {
    /// The child has not exited yet. One of the other two events follows.
    Running,
    Printed(Stream, &'a [u8]),
    /// Nothing was printed, for a [`BEAT`] at most.
    Silent,
}

pub struct Child {
    process: process::Child,
    /// Those that some writer still holds open.
    pipes: Vec<(Stream, File)>,
    buffer: Vec<u8>,
    /// The longest that the next read may wait. It doubles up to [`BEAT`].
    pause: Duration,
}

impl Child {
    /// Starts the command. Those of its outputs that are piped will be read.
    pub fn spawn(command: &mut Command) -> io::Result<Child> {
        let mut process = command.spawn()?;
        let stdout = process.stdout.take().map(|pipe| (Stream::Stdout, pipe.into()));
        let stderr = process.stderr.take().map(|pipe| (Stream::Stderr, pipe.into()));
        Ok(Child::reading(process, stdout.into_iter().chain(stderr)))
    }

    /// Starts the command with one pipe for both outputs, which keeps their order. The command is consumed, because
    /// it holds the pipe's writing end.
    pub fn spawn_merged(mut command: Command) -> io::Result<Child> {
        let (reader, writer) = io::pipe()?;
        system::widen_pipe(&reader);
        let process = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        Ok(Child::reading(process, [(Stream::Stdout, reader.into())]))
    }

    fn reading(process: process::Child, pipes: impl IntoIterator<Item = (Stream, OwnedFd)>) -> Child {
        let pipes = Vec::from_iter(pipes.into_iter().map(|(stream, pipe)| (stream, File::from(pipe))));
        let pause = if pipes.is_empty() { MOMENT } else { BEAT };
        Child { process, pipes, buffer: vec![0; CHUNK], pause }
    }

    pub fn id(&self) -> i32 {
        self.process.id().cast_signed()
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.process.stdin.take()
    }

    /// Waits until the child exits, or until `on_event` names an ending. In that case the child still runs, and the
    /// caller has to end it.
    pub fn wait(&mut self, mut on_event: impl FnMut(Event) -> Option<Ending>) -> io::Result<Ending> {
        loop {
            if let Some(status) = self.process.try_wait()? {
                return Ok(Ending::of(status));
            }
            if let Some(ending) = on_event(Event::Running) {
                return Ok(ending);
            }
            let event =
                self.read(BEAT).map_or(Event::Silent, |(stream, bytes)| Event::Printed(stream, bytes));
            if let Some(ending) = on_event(event) {
                return Ok(ending);
            }
        }
    }

    /// Collects the child if it has exited, so that it stays no zombie. True if it is gone.
    pub fn reap(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    pub fn has_open_pipe(&self) -> bool {
        !self.pipes.is_empty()
    }

    /// The next chunk of output, if one comes soon. It waits for `patience` at most.
    pub fn read(&mut self, patience: Duration) -> Option<(Stream, &[u8])> {
        let mut patience = patience.min(self.pause);
        self.pause = (self.pause * 2).min(BEAT);
        if self.pipes.is_empty() {
            std::thread::sleep(patience);
            return None;
        }
        while let Some(ready) = self.first_ready(patience) {
            let (stream, pipe) = &mut self.pipes[ready];
            match pipe.read(&mut self.buffer) {
                Ok(length @ 1..) => return Some((*stream, &self.buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => {
                    self.pipes.remove(ready);
                    self.pause = MOMENT;
                }
            }
            patience = Duration::ZERO;
        }
        None
    }

    /// Reads until the pipes are closed, or `patience` is over and what they could hold by then is read.
    pub fn drain(&mut self, patience: Duration, mut take: impl FnMut(Stream, &[u8])) {
        let deadline = Instant::now() + patience;
        let mut overdue_chunks = 0;
        while self.has_open_pipe() && overdue_chunks < LAST_CHUNKS {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.read(left) {
                Some((stream, bytes)) => take(stream, bytes),
                None if left.is_zero() => return,
                None => {}
            }
            overdue_chunks += u32::from(left.is_zero());
        }
    }

    /// The place of a pipe that has bytes or has closed. A signal ends the wait early.
    fn first_ready(&self, patience: Duration) -> Option<usize> {
        let mut polled =
            Vec::from_iter(self.pipes.iter().map(|(_, pipe)| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)));
        poll(&mut polled, PollTimeout::try_from(patience).unwrap_or(PollTimeout::ZERO)).ok()?;
        polled.iter().position(|pipe| pipe.any().unwrap_or(true))
    }
}
