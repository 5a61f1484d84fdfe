//! Ends the process group of each git call in progress if this process dies, even by KILL.
//!
//! The watchdog is a shell that reads the groups' ids from a pipe, and acts when that pipe closes. Calls that overlap
//! share one. It lives no longer than they do, as a supervisor tells by its list of children that nothing is left.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// A line is `+ ID` for a group that begins, and `- ID` for one that has ended.
const SCRIPT: &str = r#"
trap '' TERM
groups=' '
while read -r change id; do
    if [ "$change" = + ]; then groups="$groups-$id "; else groups="${groups%% -$id *} ${groups#* -$id }"; fi
done
[ "$groups" = ' ' ] && exit
kill -s TERM -- $groups; sleep 1; kill -s KILL -- $groups"#;

pub(super) struct Watchdog(Child);

/// A process group, which ends when this is dropped.
pub(super) struct Watched {
    pub group: Pid,
    watchdog: Arc<Watchdog>,
}

impl Watchdog {
    pub fn get() -> Result<Arc<Watchdog>> {
        static RUNNING: Mutex<Weak<Watchdog>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watchdog) = running.upgrade() {
            return Ok(watchdog);
        }
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = Arc::new(Watchdog(shell.process_group(0).spawn().context("cannot run /bin/sh")?));
        *running = Arc::downgrade(&watchdog);
        Ok(watchdog)
    }

    /// `leader` was started in a group of its own.
    pub fn watch(self: Arc<Self>, leader: &Child) -> Watched {
        let group = Pid::from_raw(leader.id().cast_signed());
        self.tell('+', group);
        Watched { group, watchdog: self }
    }

    fn tell(&self, change: char, group: Pid) {
        // If somebody has killed the watchdog, the call still ends as long as this process lives.
        let _ =
            self.0.stdin.as_ref().map(|mut pipe| pipe.write_all(format!("{change} {group}\n").as_bytes()));
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        // This fails only if the group is empty already.
        let _ = killpg(self.group, Signal::SIGKILL);
        self.watchdog.tell('-', self.group);
    }
}
