//! Who runs a step, and whether that process still lives. A step is taken for dead only on evidence from its
//! own machine: a wrong guess would run a card twice.

use std::path::PathBuf;

use anyhow::Result;
use nix::errno::Errno;
use nix::unistd::{Pid, gethostname};

use crate::base::lock::{self, Access, Lock};
use crate::base::{files, text};
use crate::hub::step::Owner;
use crate::hub::store::Hub;
use crate::process;

/// This process as an owner of steps. It holds a file in the hub's clone for as long as it lives, so a file
/// that nobody holds is proof of a death, also after a reboot.
pub(super) struct Presence {
    pub owner: Owner,
    dir: PathBuf,
    _lock: Lock,
}

impl Presence {
    pub fn announce(hub: &Hub, run: &str) -> Result<Presence> {
        let owner = Owner {
            host: gethostname()?.to_string_lossy().into_owned(),
            pid: Pid::this().as_raw(),
            pid_space: process::pid_space(),
            run: run.to_owned(),
        };
        let dir = hub.repo.private_dir().join("chains");
        files::make_dir(&dir)?;
        Ok(Presence { _lock: Lock::wait(&dir.join(file_name(&owner)))?.transient(), owner, dir })
    }

    pub fn knows_dead(&self, other: &Owner) -> bool {
        let file = self.dir.join(file_name(other));
        if file.exists() {
            return !lock::is_held(&file);
        }
        // It used another clone of the hub on this machine, or left without knowing that its claim had arrived.
        let shares_pids = other.host == self.owner.host && other.pid_space == self.owner.pid_space;
        shares_pids && nix::sys::signal::kill(Pid::from_raw(other.pid), None) == Err(Errno::ESRCH)
    }

    /// Removes the files of the dead, except of those that still own a step.
    pub fn forget_dead_except(&self, owners: &[Owner]) {
        let needed: Vec<PathBuf> = owners.iter().map(|owner| self.dir.join(file_name(owner))).collect();
        let files = self.dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for file in files.filter(|file| !needed.contains(file)) {
            drop(Lock::attempt(&file, Access::Exclusive).ok().flatten().map(Lock::transient));
        }
    }
}

/// A digest, because a peer can put anything into a step.
fn file_name(owner: &Owner) -> String {
    text::digest(format!("{} {} {}", owner.host, owner.pid, owner.run))
}
