//! Runs a job as if we were not there, and keeps the end of its output. The job is the user's, not a
//! supervised run: it keeps our stdin, process group and terminal, and what it leaves running stays.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::base::{secrets, text};
use crate::cli::console::errln;
use crate::triage::{LONGEST_MESSAGE, READ_OF_A_MESSAGE};

const CHUNK: usize = 64 << 10;
/// No pipe holds more, so whatever comes after this much was written after the job's end.
const LARGEST_PIPE: usize = 1 << 20;

pub struct Ended {
    /// As a shell would give it.
    pub code: u8,
    /// What to report, if it failed.
    pub failure: Option<String>,
}

impl Ended {
    /// Fails as the shell or the job would have, had they met this error instead of us.
    fn in_its_place(code: u8, failure: String) -> Ended {
        errln!("karr-foundation: {}", text::one_line(&failure));
        Ended { code, failure: Some(failure) }
    }
}

pub fn run(program: &OsString, arguments: &[OsString]) -> Ended {
    let mut command = Command::new(program);
    command.args(arguments);
    let (status, streams) = match relay(command) {
        Ok(ended) => ended,
        Err(error) => {
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            return Ended::in_its_place(code, format!("cannot start {}: {error}", program.display()));
        }
    };
    let signal = status.signal().unwrap_or_default();
    let code = status.code().unwrap_or(128 + signal) as u8;
    let lost = if code == 0 || signal == SIGPIPE {
        streams.iter().find_map(|stream| stream.lost.as_ref())
    } else {
        None
    };
    match lost {
        // `wrap -- job | head` ends the job, and nothing is wrong with it.
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ended { code, failure: None },
        // `wrap -- dump > file` on a full disk must not look like a success.
        Some(error) => return Ended::in_its_place(1, format!("cannot write the job's output: {error}")),
        None if code == 0 => return Ended { code, failure: None },
        None => {}
    }
    let ending = Signal::try_from(signal)
        .map_or_else(|_| format!("exit code {code}"), |name| format!("killed by {name}"));
    // The order in which two pipes are read is chance, and must not decide the fingerprint.
    let used: Vec<&Stream> = streams.iter().filter(|stream| !stream.tail.is_empty()).collect();
    let tails = used.iter().map(|stream| stream.last_lines((LONGEST_MESSAGE - 64) / used.len()));
    Ended { code, failure: Some(tails.fold(ending, |message, tail| message + "\n" + &tail)) }
}

/// One of the job's outputs on its way to ours.
struct Stream {
    source: Option<PipeReader>,
    sink: File,
    tail: Vec<u8>,
    /// Why our own output takes no more.
    lost: Option<io::Error>,
}

impl Stream {
    /// Passes on one read, and returns its size.
    fn pump(&mut self) -> usize {
        let mut chunk = [0; CHUNK];
        let size = self.source.as_mut().and_then(|source| source.read(&mut chunk).ok()).unwrap_or(0);
        if self.tail.len() > READ_OF_A_MESSAGE {
            self.tail.drain(..self.tail.len() - READ_OF_A_MESSAGE / 2);
        }
        self.tail.extend(&chunk[..size]);
        self.lost = self.pass_on(&chunk[..size]).err();
        // Closing our end gives the job the broken pipe that it would have met without us.
        if size == 0 || self.lost.is_some() {
            self.source = None;
        }
        size
    }

    fn pass_on(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.sink.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let _ =
                        poll(&mut [PollFd::new(self.sink.as_fd(), PollFlags::POLLOUT)], PollTimeout::NONE);
                }
                written => bytes = &bytes[written?..],
            }
        }
        Ok(())
    }

    /// The whole lines among the last `bytes`. Secrets go first, while they can still be recognised.
    fn last_lines(&self, bytes: usize) -> String {
        let masked = secrets::mask(String::from_utf8_lossy(&self.tail).trim_end());
        let end = text::tail(&masked, bytes);
        match end.split_once('\n') {
            Some((_, whole_lines)) if end.len() < masked.len() => whole_lines.to_owned(),
            _ => end.to_owned(),
        }
    }
}

fn relay(mut command: Command) -> io::Result<(ExitStatus, Vec<Stream>)> {
    let mut streams = connect(&mut command)?;
    let mut job = command.spawn()?;
    // The command holds the pipes' writing ends, which would keep them from ever ending.
    drop(command);
    // Only now, so that the job inherits what our caller ignores, as under `nohup`.
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]).ok();
    let status = loop {
        if let Some(status) = job.try_wait()? {
            break status;
        }
        pump_ready(&mut streams, PollTimeout::from(50u8));
        for signal in signals.iter_mut().flat_map(Signals::pending).filter(|signal| is_for_the_job(*signal)) {
            let _ = kill(Pid::from_raw(job.id().cast_signed()), Signal::try_from(signal).ok());
        }
    };
    let mut drained = 0;
    while drained <= 2 * LARGEST_PIPE
        && let Some(size) = pump_ready(&mut streams, PollTimeout::ZERO)
    {
        drained += size;
    }
    // Something that the job left in the background still has its output open. It must neither hold us up
    // nor lose what it writes, so `cat` takes over for as long as it lives.
    for stream in &mut streams {
        if let (Some(source), Ok(sink)) = (stream.source.take(), stream.sink.try_clone()) {
            let _ = Command::new("/bin/cat")
                .stdin(source)
                .stdout(sink)
                .stderr(std::process::Stdio::null())
                .spawn();
        }
    }
    Ok((status, streams))
}

/// Gives the command a pipe for each of our outputs, or one for both if they are one file, so that lines
/// keep their order there.
fn connect(command: &mut Command) -> io::Result<Vec<Stream>> {
    let stream = |sink: File| {
        io::pipe()
            .map(|(source, end)| (Stream { source: Some(source), sink, tail: Vec::new(), lost: None }, end))
    };
    let out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let err = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
    let merged = identity(&out)? == identity(&err)?;
    let (out, out_end) = stream(out)?;
    if merged {
        command.stdout(out_end.try_clone()?).stderr(out_end);
        return Ok(vec![out]);
    }
    let (err, err_end) = stream(err)?;
    command.stdout(out_end).stderr(err_end);
    Ok(vec![out, err])
}

/// Pumps the streams that are ready within `timeout`, and returns how much came; `None` if none was ready.
fn pump_ready(streams: &mut [Stream], timeout: PollTimeout) -> Option<usize> {
    let open = streams.iter().filter_map(|stream| stream.source.as_ref());
    let mut polled: Vec<PollFd> = open.map(|source| PollFd::new(source.as_fd(), PollFlags::POLLIN)).collect();
    if poll(&mut polled, timeout) == Err(nix::Error::EINTR) {
        return Some(0);
    }
    let ready: Vec<bool> = polled.iter().map(|source| source.any().unwrap_or(false)).collect();
    let open = streams.iter_mut().filter(|stream| stream.source.is_some());
    open.zip(ready).filter(|(_, ready)| *ready).map(|(stream, _)| stream.pump()).reduce(|a, b| a + b)
}

/// A terminal sends its signals to the job itself, which must not get them twice.
fn is_for_the_job(signal: i32) -> bool {
    let in_foreground = || File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    signal != SIGCHLD && !(matches!(signal, SIGINT | SIGQUIT) && in_foreground())
}
