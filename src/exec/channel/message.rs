//! What a client asks and what it is answered.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::files::MEGABYTE;

pub const LARGEST_REQUEST: usize = 2 * MEGABYTE;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Karr,
    Foundation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// One line of JSON, and then the content.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([&serde_json::to_vec(self)?[..], b"\n", &self.content].concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Request> {
        let end = memchr::memchr(b'\n', bytes).context("it has no end")?;
        Ok(Request { content: bytes[end + 1..].to_owned(), ..serde_json::from_slice(&bytes[..end])? })
    }
}

pub(super) fn check_length(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= LARGEST_REQUEST as u64,
        "the request is larger than the limit of {} MB, so nothing was done; make it smaller",
        LARGEST_REQUEST / MEGABYTE
    );
    Ok(())
}
