//! Having a scheduler, cron or systemd, call the tick.

mod call;
pub mod cron;
mod scheduler;
pub mod systemd;

pub use call::{Call, search_path};
pub use scheduler::Installed;

use crate::config::Config;

/// The config's timers.
pub fn installed(config: &Config) -> Vec<Installed> {
    [systemd::installed(config), cron::installed(config)].into_iter().flatten().collect()
}
