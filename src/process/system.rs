//! What only Linux offers: the process table and adopting orphans. On another Unix the table is empty,
//! which leaves a command's process group as all that can be ended.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub session: i32,
    /// Tells this process from a later one with its id.
    pub started: u64,
    /// Its own and that of the children that it has waited for.
    pub cpu: Duration,
    pub zombie: bool,
}

pub use platform::{
    adopt_orphans, boot_id, carries, children, fit_address_limit, has_open, newest_ids, processes, widen_pipe,
};

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::AsFd;

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::sys::prctl;
    use nix::unistd::{getpid, gettid};
    use procfs::Current;

    use super::{Duration, Process};

    pub fn processes() -> Vec<Process> {
        let tick = Duration::from_secs(1).div_f64(procfs::ticks_per_second() as f64);
        // The ids are listed first, or a process that keeps forking could keep the listing from ending.
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let stats = ids.into_iter().filter_map(|pid| procfs::process::Process::new(pid).ok()?.stat().ok());
        stats
            .map(|stat| Process {
                pid: stat.pid,
                parent: stat.ppid,
                session: stat.session,
                started: stat.starttime,
                cpu: tick
                    .mul_f64((stat.utime + stat.stime) as f64 + (stat.cutime + stat.cstime).max(0) as f64),
                // A process whose first thread has exited looks like a zombie while the others run on.
                zombie: stat.state == 'Z' && stat.num_threads <= 1,
            })
            .collect()
    }

    /// The children that this thread started and the orphans that this process adopted, oldest first. One that
    /// has exited is listed until it is waited for.
    pub fn children() -> Vec<i32> {
        let me = getpid();
        // The kernel gives orphans to the first thread, whose id is the process's.
        let mut threads = vec![gettid(), me];
        threads.dedup();
        let read = |thread| std::fs::read_to_string(format!("/proc/self/task/{thread}/children"));
        match threads.into_iter().map(read).collect::<Result<String, _>>() {
            Ok(listed) => listed.split_whitespace().filter_map(|pid| pid.parse().ok()).collect(),
            // A kernel can be built without these lists. The table says the same, only more slowly.
            Err(_) => processes().iter().filter(|p| p.parent == me.as_raw()).map(|p| p.pid).collect(),
        }
    }

    /// The process ids that were given out last, newest first. Many are no longer in use.
    pub fn newest_ids() -> impl Iterator<Item = i32> {
        let newest = procfs::LoadAverage::current().map_or(0, |load| load.latest_pid.cast_signed());
        // Without the first, as a signal to its negative would go to every process.
        (2..=newest).rev().take(32)
    }

    /// Whether the process was started with this `NAME=value` in its environment.
    pub fn carries(pid: i32, variable: &str) -> bool {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|pair| pair == variable.as_bytes())
    }

    /// Whether the process has this file open.
    pub fn has_open(pid: u32, file: &std::path::Path) -> bool {
        let (Ok(open), Ok(file)) = (std::fs::read_dir(format!("/proc/{pid}/fd")), file.canonicalize()) else {
            return false;
        };
        open.flatten().any(|entry| entry.path().read_link().is_ok_and(|target| target == file))
    }

    pub fn boot_id() -> String {
        procfs::sys::kernel::random::boot_id().unwrap_or_default()
    }

    /// Runs `work`, during which a descendant whose parent dies becomes our child, so none can slip away.
    pub fn adopt_orphans<T>(work: impl FnOnce() -> T) -> nix::Result<T> {
        prctl::set_child_subreaper(true)?;
        let result = work();
        prctl::set_child_subreaper(false).map(|()| result)
    }

    /// glibc reserves 64 MB of address space for each thread's heap, which soon exhausts a `ulimit -v`.
    pub fn fit_address_limit() {
        #[cfg(target_env = "gnu")]
        if nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_AS)
            .is_ok_and(|(soft, _)| soft != nix::libc::RLIM_INFINITY)
        {
            // SAFETY: mallopt takes two integers, and this runs before any other thread exists.
            unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1) };
        }
    }

    /// Lets a loud command write on while we are busy with its last chunk.
    pub fn widen_pipe(pipe: impl AsFd) {
        let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(1 << 20));
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn processes() -> Vec<super::Process> {
        Vec::new()
    }

    pub fn has_open(_pid: u32, _file: &std::path::Path) -> bool {
        true
    }

    pub fn carries(_pid: i32, _variable: &str) -> bool {
        false
    }

    pub fn boot_id() -> String {
        String::new()
    }

    pub fn children() -> Vec<i32> {
        Vec::new()
    }

    pub fn newest_ids() -> impl Iterator<Item = i32> {
        std::iter::empty()
    }

    pub fn adopt_orphans<T>(work: impl FnOnce() -> T) -> nix::Result<T> {
        Ok(work())
    }

    pub fn fit_address_limit() {}

    pub fn widen_pipe(_pipe: impl std::os::fd::AsFd) {}
}
