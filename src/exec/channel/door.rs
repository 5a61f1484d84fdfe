//! What both ends know of a channel's directory: its door, and the ids by which clients announce themselves there.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use nix::sys::stat::Mode;

use crate::base::files;

/// The directory of the channels, in the state directory.
pub const CHANNELS: &str = "requests";

pub(super) const DOOR: &str = "door";
const ID_LENGTH: usize = 16;

pub fn is_channel(dir: &Path) -> bool {
    dir.parent().is_some_and(|parent| parent.ends_with(CHANNELS)) && dir.join(DOOR).exists()
}

pub(super) fn new_id() -> String {
    format!("{:0ID_LENGTH$x}", fastrand::u64(..))
}

pub(super) fn make_fifo(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
    files::open_own(path, options)
}

/// Finds the ids in what is written to the door. They become file names, and a run can write anything there.
#[derive(Default)]
pub struct Announcements {
    /// The end of a line that is not finished yet.
    pending: Vec<u8>,
}

impl Announcements {
    /// The ids of the lines that these bytes finish.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        let heard = [&self.pending, bytes].concat();
        // Whatever else was written to the door may stand before an id.
        let mut ends =
            heard.split(|byte| *byte == b'\n').map(|line| &line[line.len().saturating_sub(ID_LENGTH)..]);
        self.pending = ends.next_back().unwrap_or_default().to_vec();
        ends.filter(|id| id.len() == ID_LENGTH && id.iter().all(u8::is_ascii_hexdigit))
            .map(|id| String::from_utf8_lossy(id).into_owned())
            .collect()
    }
}
