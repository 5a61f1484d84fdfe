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
    adopt_orphans, adopts_orphans, boot_id, carries, fit_address_limit, pid_space, processes, widen_pipe,
};

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::AsFd;

    use nix::fcntl::{FcntlArg, fcntl};
    use nix::sys::prctl;

    use super::{Duration, Process};

    pub fn processes() -> Vec<Process> {
        let tick = Duration::from_secs(1).div_f64(procfs::ticks_per_second() as f64);
        let stats = procfs::process::all_processes()
            .into_iter()
            .flatten()
            .filter_map(|process| process.ok()?.stat().ok());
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

    /// Whether the process was started with this `NAME=value` in its environment.
    pub fn carries(pid: i32, variable: &str) -> bool {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|pair| pair == variable.as_bytes())
    }

    pub fn boot_id() -> String {
        procfs::sys::kernel::random::boot_id().unwrap_or_default()
    }

    /// Differs between any two places in which one process id can mean two processes.
    pub fn pid_space() -> String {
        format!("{} {}", boot_id(), std::fs::read_link("/proc/self/ns/pid").unwrap_or_default().display())
    }

    /// From now on a descendant whose parent dies becomes our child, so none can slip away.
    pub fn adopt_orphans() -> nix::Result<()> {
        prctl::set_child_subreaper(true)
    }

    pub fn adopts_orphans() -> bool {
        prctl::get_child_subreaper().unwrap_or(false)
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

    pub fn carries(_pid: i32, _variable: &str) -> bool {
        false
    }

    pub fn boot_id() -> String {
        String::new()
    }

    pub fn pid_space() -> String {
        String::new()
    }

    pub fn adopt_orphans() -> nix::Result<()> {
        Ok(())
    }

    pub fn adopts_orphans() -> bool {
        false
    }

    pub fn fit_address_limit() {}

    pub fn widen_pipe(_pipe: impl std::os::fd::AsFd) {}
}
