//! How a command reaches its supervisor: a directory of FIFOs, which works where sockets are forbidden.
//!
//! The supervisor listens on `door`. A client makes `ID.ask` and `ID.answer`, and writes the line `ID` to the door.
//! On the first it sends its request, after its length, and on the second it reads the answer.

mod client;
pub mod door;
mod message;
mod server;

pub use client::ask;
pub use door::{CHANNELS, is_channel};
pub use message::{Answer, Input, LARGEST_REQUEST, Request, Source, Stream, Tool};
pub use server::Server;
