//! Setting up and looking in. The ignored tests need other programs; `.ci/operate` installs those and runs them.

mod browser;
mod digest;
mod doctor;
mod help;
mod init;
mod ledger;
mod logs;
mod metrics;
mod screens;
mod status;
mod sync;
mod timer;
mod week;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::world::*;

/// Writes a shell script into the world's `bin`, which [`with_bin`] puts first on the `PATH`.
fn program(w: &World, name: &str, script: &str) -> PathBuf {
    let (source, path) = (w.root.join(format!("{name}.sh")), w.root.join("bin").join(name));
    write(&source, &format!("#!/bin/sh\n{script}\n"));
    fs::create_dir_all(w.root.join("bin")).unwrap();
    // Copied by another process: a file that this one has had open for writing may be "busy" when it is started.
    w.command("cp").args([&source, &path]).run().ok();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// `karr-foundation` with stand-ins for both schedulers, so that no test can reach the real ones. The crontab
/// is `$OUT/crontab`, and the calls of `systemctl` are listed in `$OUT/systemctl`.
fn with_bin(w: &World, args: &[&str]) -> Command {
    let crontab = r#"
        [ "$1" = -l ] || exec cat > "$OUT/crontab"
        [ -e "$OUT/crontab" ] || { echo "no crontab for test" >&2; exit 1; }
        cat "$OUT/crontab""#;
    for (name, script) in [("crontab", crontab), ("systemctl", r#"echo "$*" >> "$OUT/systemctl""#)] {
        if !w.root.join("bin").join(name).exists() {
            program(w, name, script);
        }
    }
    let git = which::which("git").unwrap();
    let mut command = w.foundation(args);
    command
        .env("PATH", format!("{}/bin:{}:/usr/bin:/bin", w.root.display(), git.parent().unwrap().display()));
    command
}

/// Runs a command line as a person would paste it.
#[track_caller]
fn paste(w: &World, line: &str) -> Done {
    let path =
        format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    w.command("sh").args(["-c", line]).env("PATH", path).run().ok()
}

/// Every file of the world with its content, to show that a command changed none.
fn files(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut found = Vec::new();
    for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path))
        } else {
            found.push((path.clone(), fs::read(path).unwrap()))
        }
    }
    found.sort();
    found
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
