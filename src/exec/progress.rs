//! What a pass tells whoever watches it.

use serde::{Deserialize, Serialize};

/// `pass` tells simultaneous passes apart.
#[derive(Debug, Serialize, Deserialize)]
pub enum Progress {
    /// A line of the command's result.
    Said(String),
    Doing {
        pass: u32,
        board: String,
        what: String,
    },
    Output {
        pass: u32,
        text: String,
    },
    /// The command is over, and with it a last line that has no end.
    OutputEnded {
        pass: u32,
    },
    Ended {
        pass: u32,
        summary: Option<String>,
    },
}
