//! How a command reaches its supervisor: a directory of FIFOs, which works where sockets are forbidden.
//!
//! The supervisor listens on `door`. A client makes `ID.ask` and `ID.answer`, and writes the line `ID` to the door.
//! On the first it sends its request, after its length, and on the second it reads the answer.

mod client;
mod server;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use client::ask;
pub use server::Server;

use crate::base::files::MEGABYTE;

pub const LARGEST_REQUEST: usize = 2 * MEGABYTE;

/// The directory of the channels, in the state directory.
pub const CHANNELS: &str = "requests";

const DOOR: &str = "door";
const ID_LENGTH: usize = 16;

pub fn is_channel(dir: &Path) -> bool {
    dir.parent().is_some_and(|parent| parent.ends_with(CHANNELS)) && dir.join(DOOR).exists()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Karr,
    Foundation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub tool: Tool,
    pub arguments: Vec<String>,
    pub dir: PathBuf,
    /// The client's `KARR_CLAIM`. Every other variable is the supervisor's to say.
    pub claim: Option<String>,
    /// What the client found when it was asked for a file or its standard input.
    pub input: Option<Input>,
    /// The bytes of that input. They follow the rest of the request as they are.
    #[serde(skip)]
    pub content: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Read,
    Missing,
    Unreadable(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// In the order in which it was printed.
    pub output: Vec<(Stream, String)>,
    pub code: u8,
    /// Nothing was done. The client is to read this with its own rights, and ask again.
    pub wants: Option<Source>,
    /// For the client to write with its own rights.
    pub files: Vec<(PathBuf, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Source {
    StandardInput,
    File(PathBuf),
}

impl Answer {
    pub fn refusal(reason: &str) -> Answer {
        Answer { output: vec![(Stream::Err, format!("karr: {reason}\n"))], code: 1, ..Answer::default() }
    }
}

impl Request {
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([&serde_json::to_vec(self)?[..], b"\n", &self.content].concat())
    }

    fn from_bytes(bytes: &[u8]) -> Result<Request> {
        let end = memchr::memchr(b'\n', bytes).context("it has no end")?;
        Ok(Request { content: bytes[end + 1..].to_owned(), ..serde_json::from_slice(&bytes[..end])? })
    }
}

fn too_large() -> String {
    format!(
        "the request is larger than the limit of {} MB, so nothing was done; make it smaller",
        LARGEST_REQUEST / MEGABYTE
    )
}
