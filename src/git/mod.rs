//! Small texts kept in git refs, changed only by compare-and-swap and shared only by leased pushes.
//!
//! Refs and objects go through libgit2. Fetch and push run the `git` program, so that the user's ssh
//! configuration and credential helpers apply.

mod bulk;
mod changes;
mod configuration;
mod history;
mod listing;
mod locks;
mod look;
mod objects;
mod packing;
mod program;
mod push;
mod push_error;
mod push_target;
mod refs;
mod remote;
mod repo;
mod retry;
mod settings;
mod swap;
pub mod sync;
mod transport;

pub use changes::{FileChange, FileKind, Merge, Tree};
pub use git2::Oid;
pub use history::Commit;
pub use listing::Refs;
pub use look::Look;
pub use objects::parse_oid;
pub use program::{Call, FLUSHED, NO_HOOKS, run, without_userinfo};
pub use push_error::PushError;
pub use remote::{ORIGIN, Remote, Sharing};
pub use repo::Repo;
pub use retry::{Tries, contend, race};
pub use settings::{Setting, is_for_work, parse_settings, to_config_text};
pub use swap::RefUpdate;

pub use crate::process::interrupt;
