//! The asking end. It touches no board, so without its supervisor it writes nothing.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::door::{DOOR, make_fifo, new_id};
use super::message::{Answer, Request, check_length};
use crate::base::files;

const GONE: &str = "this command belongs to a run whose supervisor is gone";

/// Sends one request through the channel in `dir`, and waits for its answer.
pub fn ask(dir: &Path, request: &Request) -> Result<Answer> {
    let request = request.to_bytes()?;
    let length = request.len() as u64;
    check_length(length)?;
    let mut door = files::open_own(&dir.join(DOOR), File::options().write(true)).map_err(|error| {
        let is_gone = error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(nix::libc::ENXIO);
        match is_gone {
            true => anyhow!("{GONE}, so nothing was done. Stop here; a later run goes on from your commits"),
            false => anyhow!("cannot reach this run's supervisor through {}: {error}", dir.display()),
        }
    })?;
    let id = new_id();
    // Being a reader too lets us open it before the supervisor does.
    let mut ask = Fifo::make(dir.join(format!("{id}.ask")), File::options().read(true).write(true))?;
    let mut answer = Fifo::make(dir.join(format!("{id}.answer")), File::options().read(true))?;
    door.write_all(format!("{id}\n").as_bytes()).context("this run's supervisor takes no request")?;

    let message = [&length.to_be_bytes()[..], &request].concat();
    let (mut unsent, mut received) = (&message[..], Vec::new());
    loop {
        let wants_to_write = if unsent.is_empty() { PollFlags::empty() } else { PollFlags::POLLOUT };
        let mut polled = [
            PollFd::new(answer.file.as_fd(), PollFlags::POLLIN),
            PollFd::new(door.as_fd(), PollFlags::empty()),
            PollFd::new(ask.file.as_fd(), wants_to_write),
        ];
        match poll(&mut polled, PollTimeout::NONE) {
            Err(nix::Error::EINTR) => continue,
            waited => waited?,
        };
        let [has_news, is_gone, has_room] = polled.map(|file| file.any().unwrap_or(true));
        if has_news {
            match answer.file.read_to_end(&mut received) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => return serde_json::from_slice(&received).map_err(|_| cut_off("its answer was cut off")),
            }
        } else if is_gone {
            bail!(cut_off(GONE));
        } else if has_room {
            unsent = &unsent[ask.file.write(unsent).unwrap_or(0)..];
        }
    }
}

fn cut_off(why: &str) -> anyhow::Error {
    anyhow!("{why}, so it may or may not have been carried out. `karr show` tells, if it still answers")
}

/// It is removed when it is dropped.
struct Fifo {
    file: File,
    path: PathBuf,
}

impl Fifo {
    fn make(path: PathBuf, options: &mut fs::OpenOptions) -> Result<Fifo> {
        let file = make_fifo(&path, options)
            .with_context(|| format!("cannot make {} to reach the supervisor", path.display()))?;
        Ok(Fifo { file, path })
    }
}

impl Drop for Fifo {
    fn drop(&mut self) {
        // The supervisor removes the whole directory in the end.
        let _ = fs::remove_file(&self.path);
    }
}
