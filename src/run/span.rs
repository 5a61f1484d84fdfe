//! Says which board the current thread is dealing with. The listener in `cli` puts that before each warning, so
//! the lower layers need not know whose cards or refs they were given.

use std::path::{Path, PathBuf};

use tracing::span::EnteredSpan;

/// Until the result is dropped, this thread's warnings are about the board in this directory.
pub fn enter_board(path: &Path) -> EnteredSpan {
    // Collecting the parts drops a closing slash.
    let path: PathBuf = path.components().collect();
    tracing::warn_span!("board", board = %path.display()).entered()
}
