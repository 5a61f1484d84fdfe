//! What every layer shares and none owns: time, text, files, locks, HTTP and YAML. Nothing here knows a board.

pub mod clock;
pub mod files;
pub mod host;
pub mod http;
pub mod lock;
pub mod secrets;
pub mod stored;
pub mod text;
pub mod waits;
pub mod yaml;
