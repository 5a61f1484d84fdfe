//! A small disk that a test can fill: a tmpfs in a mount namespace that nothing else sees.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const INSIDE: &str = "FAULTS_OWN_MOUNTS";
const MEGABYTES: usize = 48;

/// Runs the calling test again in a mount namespace of its own, where this calls `test`.
pub fn with_own_mounts(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
    again.args(["--exact", &name, "--ignored", "--nocapture"]).env(INSIDE, "1");
    assert!(again.status().unwrap().success(), "it failed in its mount namespace, or `unshare` did");
}

pub struct Disk {
    dir: PathBuf,
}

impl Disk {
    pub fn mount(dir: &Path) -> Disk {
        assert!(std::env::var_os(INSIDE).is_some(), "a disk needs `with_own_mounts`");
        fs::create_dir_all(dir).unwrap();
        let options = format!("size={MEGABYTES}m");
        let mounted = Command::new("mount").args(["-t", "tmpfs", "-o", &options, "tmpfs"]).arg(dir).status();
        assert!(mounted.unwrap().success());
        let device = |path: &Path| path.metadata().unwrap().dev();
        assert_ne!(device(dir), device(dir.parent().unwrap()), "this would fill the machine's own disk");
        Disk { dir: dir.to_owned() }
    }

    /// Takes all its room but this many pages.
    pub fn fill(&self, spare_pages: u64) {
        let mut ballast = File::options().append(true).create(true).open(self.ballast()).unwrap();
        let megabyte = vec![0; 1 << 20];
        let refusal = (0..=MEGABYTES).find_map(|_| ballast.write_all(&megabyte).err());
        assert_eq!(refusal.map(|error| error.kind()), Some(ErrorKind::StorageFull));
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(spare_pages * 4096)).unwrap();
    }

    pub fn free(&self) {
        File::create(self.ballast()).unwrap();
    }

    fn ballast(&self) -> PathBuf {
        self.dir.join("ballast")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.dir).status();
    }
}
